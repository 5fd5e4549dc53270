"""What only folders of formats 1 and 2 need, and models that were adapted from them."""

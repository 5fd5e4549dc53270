"""Training the two papers' recipes on Jigsaw's data, and checking their claims."""

"""The trainable form of each scorer, and its export."""

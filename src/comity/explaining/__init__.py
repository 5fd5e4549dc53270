"""Finding the words that account for a verdict, with any kind of model."""

"""What a model is: its labels, its cascade, and the folder that stores it."""

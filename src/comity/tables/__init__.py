"""Reading and writing files of comments."""

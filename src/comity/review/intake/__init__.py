"""How a comment gets into the queue: from a platform or an export, through its verdict, to its row."""

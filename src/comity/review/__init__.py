"""The review queue and feedback, kept in one SQLite file. Nothing here knows of the server's routes."""

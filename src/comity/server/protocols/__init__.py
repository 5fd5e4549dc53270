"""The routes of each protocol that the server speaks, and the parsing that they share."""

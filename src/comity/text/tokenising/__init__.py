"""From plain text to the words, tokens and characters that scorers read."""

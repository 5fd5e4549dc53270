"""From raw text to words: batching, normalising, splitting and windows."""

"""Learning from decisions and suggested scores, and the models that come of it."""

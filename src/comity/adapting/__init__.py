"""Fitting a model to a community's own decisions, with NumPy alone."""

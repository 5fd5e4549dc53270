"""Comity's own API, which gives calibrated probabilities."""

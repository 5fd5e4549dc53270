"""Measuring a detector: quality, timing and reports."""

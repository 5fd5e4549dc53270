"""A community's own rules: thresholds for each label, and terms that are allowed or blocked."""

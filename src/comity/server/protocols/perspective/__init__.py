"""The Perspective API (`commentanalyzer`, `v1alpha1`), as its clients expect it on the wire."""

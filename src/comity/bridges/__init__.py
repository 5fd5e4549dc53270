"""Watching a live community: a module for each platform, alerts, and the sending that they share."""

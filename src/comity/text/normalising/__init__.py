"""From a comment as it was written to plain text: markup, links and disguises go."""

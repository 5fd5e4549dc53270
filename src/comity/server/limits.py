"""What one request may hold, and how much one worker takes on. docs/server.md states each of these."""

HEAD_BYTES = 1_000_000
JSON_BYTES = 4_000_000
UPLOAD_BYTES = 16_000_000
"""The body of a multipart batch, or a file."""
SCORED_FILE_BYTES = 48_000_000
SECONDS_TO_SEND = 60

JSON_DEPTH = 16
JSON_VALUES = 20_000
TEXTS = 1_000
PARTS = 1_000
ATTRIBUTES = 32
COMMENT_BYTES = 20_480
"""Perspective's limit, which holds on its routes only."""

REQUESTS_IN_FLIGHT = 1_024
BYTES_IN_FLIGHT = 32_000_000
SMALL_BODY_BYTES = 64_000
"""A body up to this size does not count towards `BYTES_IN_FLIGHT`, so uploads cannot crowd out comments."""

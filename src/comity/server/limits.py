"""What one request may hold, and how much one worker takes on. docs/server.md states each of these."""

HEAD_BYTES = 1_000_000
JSON_BYTES = 4_000_000
UPLOAD_BYTES = 16_000_000
"""The body of a multipart batch, or a file."""
BYTES_BEFORE_KEY = 256_000
"""A batch whose key is in its parts, as Google's clients send it, must show a valid one this early."""
WEBHOOK_BYTES = 1_000_000
"""What a platform posts to a bridge. Its signature can be checked only once all of it has been read."""
SCORED_FILE_BYTES = 48_000_000
SECONDS_TO_SEND = 60

JSON_DEPTH = 16
JSON_VALUES = 20_000
TEXTS = 1_000
PARTS = 1_000
ATTRIBUTES = 32
COMMENT_BYTES = 20_480
"""Perspective's limit, which holds on its routes only."""

CONNECTIONS = 65_536
"""The limit on open files is raised this far, where the system allows it."""
REQUESTS_IN_FLIGHT = 1_024
SECONDS_TO_WAIT = 20
"""A costly comment that would wait longer for its turn is refused."""
BYTES_IN_FLIGHT = 32_000_000
SMALL_BODY_BYTES = 64_000
"""A body up to this size does not count towards `BYTES_IN_FLIGHT`, so uploads cannot crowd out comments."""

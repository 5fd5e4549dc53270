"""The JSON of Messenger and Instagram, in which each character of a string stands for a byte of UTF-8."""

import json
from collections.abc import Container
from contextlib import suppress
from typing import Any


def is_export(keys: Container[str]) -> bool:
    """Whether these are the keys of a message, or of a comment on Instagram."""
    return ("sender_name" in keys and "timestamp_ms" in keys) or "string_map_data" in keys


def decoded(value: Any) -> Any:
    """Return a value with its strings as their authors wrote them."""
    if type(value) is dict:
        return {key: decoded(item) for key, item in value.items()}
    if type(value) is list:
        return list(map(decoded, value))
    if type(value) is str and not value.isascii():
        with suppress(UnicodeError):  # Some tools rewrite these exports as ordinary JSON.
            return value.encode("latin-1").decode()
    return value


def spelled(text: str) -> str:
    return json.dumps(text.encode("utf-8", "backslashreplace").decode("latin-1"))

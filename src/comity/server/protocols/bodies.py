"""From a request's bytes to a checked object."""

import json
import re
from itertools import accumulate
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from comity.server import limits
from comity.server.errors import invalid, too_large
from comity.text.batch import MAX_TEXT_BYTES

Schema = TypeVar("Schema", bound=BaseModel)

# These patterns never backtrack, even on an unclosed string, so they take linear time.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STRINGS = re.compile(_STRING, re.DOTALL)
_STRING_OR_WORD = re.compile(_STRING + rb"|([\w@]++)(\s*+:)?", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def parse(body: bytes, schema: type[Schema]) -> Schema:
    """Read JSON, whatever the Content-Type said. An empty body is an empty object."""
    _check_structure(body)
    try:
        try:
            return schema.model_validate_json(body or b"{}")
        except ValidationError as error:
            if error.errors()[0]["type"] != "json_invalid":
                raise
        return schema.model_validate_json(_mended(body))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:100] or "the body"
        field = str(first["loc"][0])[:100] if first["loc"] else None
        raise invalid(f"Invalid value at '{place}': {first['msg']}.", field=field) from None


def check_sizes(texts: list[str]) -> None:
    if len(texts) > limits.TEXTS:
        raise too_large("The request", limits.TEXTS, "texts")
    for index, text in enumerate(texts):
        if len(text.encode()) > MAX_TEXT_BYTES:
            raise too_large(f"The comment at index {index}", MAX_TEXT_BYTES)


def _check_structure(body: bytes) -> None:
    """Refuse JSON whose parsed form would be far larger or deeper than any real request's."""
    if len(body) <= limits.JSON_VALUES and body.count(b"{") + body.count(b"[") <= limits.JSON_DEPTH:
        return
    bare, strings = _STRINGS.subn(b"", body, count=2 * limits.JSON_VALUES)
    brackets = bare.translate(None, _NOT_BRACKETS)
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets[: 2 * limits.JSON_VALUES])
    if max(depths, default=0) > limits.JSON_DEPTH:
        raise too_large("The JSON", limits.JSON_DEPTH, "levels of nesting")
    if strings == 2 * limits.JSON_VALUES or bare.count(b",") + len(brackets) // 2 > limits.JSON_VALUES:
        raise too_large("The JSON", limits.JSON_VALUES, "values")


def _mended(body: bytes) -> str:
    """Allow a byte-order mark, keys without quotes, and half an emoji, as left by a client that cuts text."""
    quoted = _STRING_OR_WORD.sub(
        lambda match: b'"%b":' % match[1] if match[2] else match[0], body, count=3 * limits.JSON_VALUES
    )
    try:
        value = json.loads(quoted.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise invalid("Invalid JSON payload received. It is not UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise invalid(f"Invalid JSON payload received. {error}.") from None
    # Pydantic refuses lone surrogates. The model reads one as a space, so the scores do not change.
    return _SURROGATE.sub(" ", json.dumps(value, ensure_ascii=False))

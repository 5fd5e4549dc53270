"""What a policy holds, however it was given."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field

from comity.errors import InputError
from comity.results import Action

VERSION = 1


@dataclass(frozen=True)
class Policy:
    """A label that is absent from `review` is off, and one that is absent from `block` never blocks."""

    review: dict[str, float]
    block: dict[str, float] = field(default_factory=dict)
    allowed: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()
    source: str | None = None
    """The file's path, the preset's name, or `dict`."""
    named: frozenset[str] = frozenset()
    """The labels that the policy itself switches on. An optional one among them is scored."""
    unless: dict[str, str] = field(default_factory=dict)
    """From a label to another, whose words are not enough to make it apply."""
    ignore_quotes: bool = False
    ignore_code: bool = False
    unmeasured: Action = "allow"
    channels: dict[str, Policy] = field(default_factory=dict)
    """The whole policy of each channel that has settings of its own."""


def policy_error(source: str | None, cause: str) -> InputError:
    return InputError(f"The policy {source}: {cause}")


def dotted(*parts: str) -> str:
    """Write a key as TOML does."""
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else quoted(part) for part in parts)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")

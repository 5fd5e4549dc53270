"""Reading a policy file, with every mistake named by its key."""

from __future__ import annotations

import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from comity.errors import InputError
from comity.results import ACTIONS, Action

VERSION = 1
MAX_BYTES = 4_000_000
MAX_SETTINGS = 10_000
MAX_KEY_PARTS = 8

# A closing quote is optional, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'''
    r"""|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{MAX_KEY_PARTS}}}")


@dataclass(frozen=True)
class Policy:
    """A label that is absent from `review` is off, and one that is absent from `block` never blocks."""

    review: dict[str, float]
    block: dict[str, float] = field(default_factory=dict)
    allowed: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()
    path: str | None = None
    named: frozenset[str] = frozenset()
    """The labels that the file itself switches on. An optional one among them is scored."""
    unless: dict[str, str] = field(default_factory=dict)
    """From a label to another, whose words are not enough to make it apply."""
    ignore_quotes: bool = False
    ignore_code: bool = False
    unmeasured: Action = "allow"


def read_policy(path: str | os.PathLike[str], thresholds: Mapping[str, float]) -> Policy:
    """Read a policy for a model with these thresholds, which hold wherever the file is silent."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"policy must be the path of a TOML file, not {type(path).__name__}.")
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES:,} bytes.")
        return _parse(_toml(content.decode("utf-8-sig")), thresholds, os.fspath(path))
    except OSError as error:
        cause = f"{error.strerror}. `comity policy init` writes a starting file."
    except UnicodeDecodeError:
        cause = "it is not UTF-8 text. Save it as UTF-8."
    except InputError as error:
        cause = str(error)
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid TOML: {error}."
    raise policy_error(os.fspath(path), cause)


def policy_error(path: str | None, cause: str) -> InputError:
    return InputError(f"The policy {path}: {cause}")


def _toml(content: str) -> dict[str, Any]:
    """The parser's time and memory grow with the square of a key's parts, and it has no limits of its own."""
    structure = _STRING_OR_COMMENT.sub("", content)
    if _LONG_KEY.search(structure):
        raise InputError(f"a key has over {MAX_KEY_PARTS} parts. The longest are like labels.toxic.review.")
    if structure.count("=") + structure.count("]") > MAX_SETTINGS:
        raise InputError(f"it is over the limit of {MAX_SETTINGS:,} settings.")
    return tomllib.loads(content)


def _parse(document: dict[str, Any], thresholds: Mapping[str, float], path: str) -> Policy:
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(f"version {version} is newer than this Comity reads ({VERSION}). Upgrade Comity.")
    if type(version) is not int or version < 1:
        raise InputError(f"its first setting must be: version = {VERSION}")
    _table(document, "", ("version", "labels", "terms", "ignore", "languages"))

    review, block, unless = dict(thresholds), {}, {}
    labels = _table(document.get("labels", {}), "labels", thresholds)
    for label, entry in labels.items():
        key = f"labels.{quoted_key(label)}"
        _table(entry, key, ("enabled", "review", "block", "unless"))
        enabled = _switch(entry.get("enabled", True), f"{key}.enabled")
        if "unless" in entry:
            unless[label] = _choice(entry["unless"], f"{key}.unless", [n for n in thresholds if n != label])
        given = {
            name: _threshold(entry[name], f"{key}.{name}") for name in entry if name in ("review", "block")
        }
        highest = given.get("block", 1.0)
        review[label] = given.get("review", min(review[label], highest))
        if review[label] > highest:
            raise InputError(
                f"{key}.review ({review[label]}) is above {key}.block ({highest}). Lower it, or swap the two."
            )
        if not enabled:
            del review[label]
        elif "block" in given:
            block[label] = highest

    terms = _table(document.get("terms", {}), "terms", ("allowed", "blocked"))
    ignore = _table(document.get("ignore", {}), "ignore", ("quotes", "code"))
    languages = _table(document.get("languages", {}), "languages", ("unmeasured",))
    return Policy(
        review,
        block,
        _terms(terms, "allowed"),
        _terms(terms, "blocked"),
        path,
        named=frozenset(labels.keys() & review.keys()),
        unless=unless,
        ignore_quotes=_switch(ignore.get("quotes", False), "ignore.quotes"),
        ignore_code=_switch(ignore.get("code", False), "ignore.code"),
        unmeasured=_choice(languages.get("unmeasured", "allow"), "languages.unmeasured", ACTIONS),
    )


def _table(value: object, key: str, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} must be a table, such as [{key}] with {', '.join(known)} below it.")
    for name in value:
        if name not in known:
            close = difflib.get_close_matches(name[:100].lower(), known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
            kind = "a label of this model" if key == "labels" else "a setting"
            raise InputError(f"{key}{'.' if key else ''}{quoted_key(name[:100])} is not {kind}. {advice}")
    return value


def _switch(value: object, key: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, not {_shown(value)}.")
    return value


def _choice(value: Any, key: str, choices: Sequence[str]) -> Any:
    if value not in choices:
        raise InputError(f"{key} must be one of {', '.join(map(_shown, choices))}, not {_shown(value)}.")
    return value


def _threshold(value: object, key: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"{key} must be a number from 0 to 1, such as 0.8, not {_shown(value)}.")
    return float(value)


def _terms(terms: dict[str, Any], name: str) -> tuple[str, ...]:
    listed = terms.get(name, [])
    if not isinstance(listed, list):
        raise InputError(f'terms.{name} must be a list, such as ["one", "or more"], not {_shown(listed)}.')
    for term in listed:
        if not isinstance(term, str):
            raise InputError(f"terms.{name} holds {_shown(term)}, which is not text. Put quotes around it.")
    return tuple(listed)


def _shown(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)[:60]


def quoted_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else quoted(name)


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")

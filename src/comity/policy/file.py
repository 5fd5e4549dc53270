"""The policy file: reading it, with every mistake named by its key, and writing one."""

from __future__ import annotations

import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from comity.atomic import replacing
from comity.errors import InputError

VERSION = 1
MAX_BYTES = 4_000_000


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


def read_policy(path: str | os.PathLike[str], thresholds: Mapping[str, float]) -> Policy:
    """Read a policy for a model with these thresholds, which hold wherever the file is silent."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"policy must be the path of a TOML file, not {type(path).__name__}.")
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES:,} bytes.")
        return _parse(tomllib.loads(content.decode("utf-8-sig")), thresholds, os.fspath(path))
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


def _parse(document: dict[str, Any], thresholds: Mapping[str, float], path: str) -> Policy:
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(f"version {version} is newer than this Comity reads ({VERSION}). Upgrade Comity.")
    if type(version) is not int or version < 1:
        raise InputError(f"its first setting must be: version = {VERSION}")
    _table(document, "", ("version", "labels", "terms"))

    review, block = dict(thresholds), {}
    labels = _table(document.get("labels", {}), "labels", thresholds)
    for label, entry in labels.items():
        key = f"labels.{_key(label)}"
        enabled = _table(entry, key, ("enabled", "review", "block")).get("enabled", True)
        if not isinstance(enabled, bool):
            raise InputError(f"{key}.enabled must be true or false, not {_shown(enabled)}.")
        given = {name: _threshold(entry[name], f"{key}.{name}") for name in entry if name != "enabled"}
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
    named = frozenset(labels.keys() & review.keys())
    return Policy(review, block, _terms(terms, "allowed"), _terms(terms, "blocked"), path, named)


def _table(value: object, key: str, known: Collection[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} must be a table, such as [{key}] with {', '.join(known)} below it.")
    for name in value:
        if name not in known:
            close = difflib.get_close_matches(name[:100].lower(), known, 1)
            advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
            kind = "a label of this model" if key == "labels" else "a setting"
            raise InputError(f"{key}{'.' if key else ''}{_key(name[:100])} is not {kind}. {advice}")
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


def _key(name: str) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", name):
        return name
    return json.dumps(name, ensure_ascii=False).replace("\x7f", r"\u007f")


def write_policy(
    path: Path, review: Mapping[str, float | None], block: Mapping[str, float] | None = None, note: str = ""
) -> None:
    """Write a commented policy, whole or not at all.

    A label whose `review` is None is turned off. `note` becomes a comment at the top.
    """
    lines = [f"# {line}".rstrip() for line in re.split(r"[\x00-\x1f\x7f]", note) if note]
    lines += [
        "# A Comity policy. Use it with --policy, or with comity.load(policy=...).",
        f"version = {VERSION}",
        "",
        "# Terms are plain words or phrases, never patterns. They match as whole words, in any",
        "# letter case, and through disguises such as n00b, nooooob and n.o.o.b.",
        "[terms]",
        "# These do not count against a comment. The rest of it is still judged.",
        "allowed = []",
        "# A comment that holds one of these is blocked, whatever its scores.",
        "blocked = []",
        "",
        "# Scores are probabilities, from 0 to 1. A comment is held for review when a score reaches",
        "# `review`, and blocked when it reaches `block`. Without `block`, a label never blocks.",
    ]
    for label, threshold in review.items():
        lines += ["", f"[labels.{_key(label)}]", f"enabled = {'false' if threshold is None else 'true'}"]
        if threshold is not None:
            lines.append(f"review = {float(threshold)}")
            chosen = (block or {}).get(label)
            example = f"# block = {max(0.95, float(threshold))}"
            lines.append(example if chosen is None else f"block = {float(chosen)}")
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode(errors="backslashreplace"))

"""The settings of a policy file or dict: checked, with each mistake named by its key, and then applied."""

from __future__ import annotations

import difflib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictStr, ValidationError
from pydantic_core import ErrorDetails

from comity.errors import InputError
from comity.model.labels import Label
from comity.policy.policy import VERSION, Policy, dotted
from comity.policy.presets import Preset, preset_policy
from comity.results import Action

MAX_CHANNELS = 1_000
MAX_CHANNEL_TERMS = 500_000
"""The most terms that channels with terms of their own may have in all, with those that they inherit."""

_Threshold = Annotated[float, Field(strict=True, ge=0, le=1)]
_Off = Annotated[StrictBool, Field(le=False)]
_NUMBER, _SWITCH = "a number from 0 to 1, such as 0.8", "true or false"
_LIST = 'a list, such as ["one", "or more"]'


def _one_of(choices: Collection[str]) -> str:
    return f"one of {', '.join(map(json.dumps, choices))}"


class _Table(BaseModel):
    """A field's description completes "It must be ..." in a message."""

    model_config = ConfigDict(extra="forbid")


class _Label(_Table):
    enabled: StrictBool = Field(default=True, description=_SWITCH)
    review: _Threshold | None = Field(default=None, description=_NUMBER)
    block: _Threshold | _Off | None = Field(default=None, description=_NUMBER)
    unless: StrictStr | _Off | None = Field(default=None, description="the name of another label")


class _Terms(_Table):
    allowed: Annotated[list[StrictStr], Field(fail_fast=True, description=_LIST)] = []
    blocked: Annotated[list[StrictStr], Field(fail_fast=True, description=_LIST)] = []


class _Ignore(_Table):
    quotes: StrictBool | None = Field(default=None, description=_SWITCH)
    code: StrictBool | None = Field(default=None, description=_SWITCH)


class _Languages(_Table):
    unmeasured: Action | None = Field(default=None, description=_one_of(get_args(Action)))


class _Settings(_Table):
    preset: Preset | None = Field(default=None, description=_one_of(list(Preset)))
    labels: dict[StrictStr, _Label] = {}
    terms: _Terms = _Terms()
    ignore: _Ignore = _Ignore()
    languages: _Languages = _Languages()


class _Document(_Settings):
    version: Literal[1]
    channels: dict[StrictStr, _Settings] = {}


def policy_of(document: Mapping[str, Any], labels: Sequence[Label], source: str) -> Policy:
    """Return the policy for a model with these labels, whose thresholds hold wherever it is silent."""
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(f"version {version} is newer than this Comity reads ({VERSION}). Upgrade Comity.")
    if type(version) is not int or version < 1:
        raise InputError(f"its first setting must be: version = {VERSION}")
    try:
        settings = _Document.model_validate(document)
    except ValidationError as error:
        raise InputError(_explained(error.errors()[0])) from None

    own = Policy({label.name: label.threshold for label in labels}, source=source)
    policy = _applied(settings, own, labels, ())
    if len(settings.channels) > MAX_CHANNELS:
        raise InputError(f"it is over the limit of {MAX_CHANNELS:,} channels.")
    with_terms = sum(each.terms != _Terms() for each in settings.channels.values())
    if with_terms * len(policy.allowed + policy.blocked) > MAX_CHANNEL_TERMS:
        raise InputError(
            f"its channels inherit over {MAX_CHANNEL_TERMS:,} terms in all. Give fewer of them their own."
        )
    channels = settings.channels.items()
    return replace(
        policy, channels={name: _applied(each, policy, labels, ("channels", name)) for name, each in channels}
    )


def _applied(settings: _Settings, policy: Policy, labels: Sequence[Label], table: tuple[str, ...]) -> Policy:
    """Return `policy` with the settings of one table laid over it."""
    if settings.preset:
        preset = preset_policy(labels, settings.preset)
        replaced = ("review", "block", "named", "unless", "unmeasured")
        policy = replace(policy, **{name: getattr(preset, name) for name in replaced})
    own = {label.name: label.threshold for label in labels}
    for name, label in settings.labels.items():
        if name not in own:
            raise InputError(_unknown((*table, "labels", name), "a label of this model", own))
        policy = _with_label(policy, name, label, own, dotted(*table, "labels", name))
    terms = settings.terms
    given = {
        "ignore_quotes": settings.ignore.quotes,
        "ignore_code": settings.ignore.code,
        "unmeasured": settings.languages.unmeasured,
        "allowed": _merged(policy.allowed, terms.allowed, but=terms.blocked),
        "blocked": _merged(policy.blocked, terms.blocked, but=terms.allowed),
    }
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    return replace(policy, **changes)


def _with_label(policy: Policy, name: str, label: _Label, own: dict[str, float], key: str) -> Policy:
    review, block, unless = dict(policy.review), dict(policy.block), dict(policy.unless)
    if label.unless is False:
        unless.pop(name, None)
    elif label.unless is not None:
        if label.unless not in (others := [other for other in own if other != name]):
            raise InputError(f"{key}.unless must be {_one_of(others)}, not {_shown(label.unless)}.")
        unless[name] = str(label.unless)

    # An inherited threshold gives way to one that is set here.
    review[name] = review.get(name, own[name]) if label.review is None else label.review
    if label.block is False:
        block.pop(name, None)
    elif label.block is not None:
        if label.review is not None and label.review > label.block:
            raise InputError(
                f"{key}.review ({label.review}) is above {key}.block ({label.block}). "
                "Lower it, or swap the two."
            )
        review[name], block[name] = min(review[name], label.block), label.block
    elif name in block:
        block[name] = max(block[name], review[name])

    if not label.enabled:
        del review[name]
        block.pop(name, None)
    named = (policy.named | {name}) & frozenset(review)
    return replace(policy, review=review, block=block, unless=unless, named=named)


def _merged(inherited: tuple[str, ...], more: list[str], but: list[str]) -> tuple[str, ...]:
    """A channel adds to each list of terms, and takes a term out by putting it in the other list."""
    if not (more or but):
        return inherited
    moved = {term.casefold() for term in but}
    return (*(term for term in inherited if term.casefold() not in moved), *more)


def _explained(error: ErrorDetails) -> str:
    """Follow an error's location through the tables, to say what was expected there."""
    table: Any = _Document
    key: list[str] = []
    given, parts = _shown(error["input"]), iter(error["loc"])
    for part in map(str, parts):
        key.append(part)
        if not hasattr(table, "model_fields"):  # A table of labels or of channels, of which this is one.
            table = get_args(table)[1]
        elif part not in table.model_fields:
            return _unknown(key, "a setting", table.model_fields)
        elif not (expected := table.model_fields[part].description):
            table = table.model_fields[part].annotation
        elif isinstance(next(parts, None), int):
            return f"{dotted(*key)} holds {given}, which is not text. Put quotes around it."
        else:
            return f"{dotted(*key)} must be {expected}, not {given}."
        if error["loc"][len(key) :] == ("[key]",):
            return f"the name of {dotted(*key)} must be text. Put quotes around it."
    below = ", ".join(getattr(table, "model_fields", ["a table for each name"]))
    return f"{dotted(*key)} must be a table, such as [{dotted(*key)}] with {below} below it."


def _unknown(key: Sequence[str], kind: str, known: Collection[str]) -> str:
    name = key[-1][:100]
    close = difflib.get_close_matches(name.lower(), known, 1)
    advice = f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."
    return f"{dotted(*key[:-1], name)} is not {kind}. {advice}"


def _shown(value: object) -> str:
    if isinstance(value, Mapping | list):
        return "a table" if isinstance(value, Mapping) else "a list"
    return json.dumps(value, default=str, ensure_ascii=False)[:60]

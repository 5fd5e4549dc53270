"""From a recipe's name and a user's changes to the settings of everything that is to be trained."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from comity.errors import InputError
from comity.training.recipes import RECIPES
from comity.training.settings import (
    Cascade,
    Embedded,
    Ensemble,
    Fitting,
    Neural,
    Settings,
    Taught,
    changed,
    keys,
)


@dataclass(frozen=True)
class Plan:
    """A recipe with its final settings. A member that is a string names a model that is trained already."""

    name: str
    settings: Settings
    members: tuple[Plan | str, ...] = ()

    @property
    def taught(self) -> bool:
        """Whether its members learn from a large teacher."""
        return isinstance(self.settings, Taught) and bool(self.settings.teacher)

    def walk(self) -> Iterator[Plan]:
        yield self
        for member in self.members:
            if isinstance(member, Plan):
                yield from member.walk()


def make_plan(recipe: str, changes: Mapping[str, object], paper: bool) -> Plan:
    """A change applies to the recipe and to each of its members that has such a setting."""
    if recipe not in RECIPES:
        raise InputError(
            f"There is no recipe {recipe!r}.{_guess(recipe, list(RECIPES))} `comity recipes` lists them all."
        )
    plan = _plan(recipe, {key.strip().lower().replace("-", "_"): v for key, v in changes.items()}, paper)
    known = list(dict.fromkeys(key for each in plan.walk() for key in keys(each.settings)))
    for key in changes:
        if key.strip().lower().replace("-", "_") not in known:
            raise InputError(
                f"The recipe {recipe} has no setting {key!r}.{_guess(key, known)} It has: {', '.join(known)}."
            )
    return plan


def _plan(name: str, changes: Mapping[str, object], paper: bool) -> Plan:
    recipe = RECIPES[name]
    settings = changed(changed(recipe.settings, recipe.paper if paper else {}), changes)
    _check(name, settings)
    if not isinstance(settings, Ensemble | Cascade):
        return Plan(name, settings)
    members = (_member(member, recipe.members.get(member, {}), changes, paper) for member in settings.members)
    return Plan(name, settings, tuple(members))


def _member(name: str, own: Mapping[str, object], changes: Mapping[str, object], paper: bool) -> Plan | str:
    if name not in RECIPES:
        return name
    if Path(name).is_dir():
        raise InputError(f"The member {name} is both a recipe and a folder. For the folder, write ./{name}.")
    # Which members use pretrained vectors is part of what makes them differ.
    defaults = changed(RECIPES[name].settings, own)
    kept = {"members", *(key for key in ("vectors", "pretrained") if not getattr(defaults, key, ""))}
    return _plan(name, {**own, **{key: value for key, value in changes.items() if key not in kept}}, paper)


def _check(name: str, settings: Settings) -> None:
    if isinstance(settings, Ensemble | Cascade) and not 2 <= len(settings.members) <= 100:
        raise InputError(f"{name} needs 2 to 100 members: recipes or model folders, separated by commas.")
    if isinstance(settings, Cascade) and settings.low > settings.high:
        raise InputError(f"The band's low end, {settings.low}, is above its high end, {settings.high}.")
    if isinstance(settings, Cascade) and len(settings.budgets) not in (0, len(settings.members) - 1):
        raise InputError(
            f"{name} has {len(settings.members)} members and {len(settings.budgets)} budgets. "
            "Give --set budgets one share for each member after the first, or none to use a band."
        )
    if isinstance(settings, Fitting) and settings.task == "classes" and settings.loss == "hinge":
        raise InputError(f"{name} uses the hinge loss, which has no softmax. Add --set loss=log.")
    if isinstance(settings, Embedded) and settings.width > 4096:
        raise InputError(f"The setting width must be at most 4,096, not {settings.width:,}.")
    if isinstance(settings, Neural) and settings.reads != "words" and settings.vectors:
        raise InputError(f"{name} reads {settings.reads}, so it cannot use word vectors. Set vectors to ''.")


def _guess(given: str, choices: list[str]) -> str:
    close = get_close_matches(given.lower(), choices, n=1)
    return f" Did you mean {close[0]}?" if close else ""

"""A list of sources: several sets of comments, each with its own labels, weight and line.

docs/training.md describes the TOML file.
"""

import re
import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    TypeAdapter,
    ValidationError,
    with_config,
)

from comity.errors import InputError
from comity.tables.labelled import Labelled, read_labelled, read_texts
from comity.tables.labelled.sheet import Sheet
from comity.tables.options import ReadOptions
from comity.training.data.groups import Groups

FORMAT = 1

# What anonymising and tokenising left in public sets. It would tell a model which set it is reading.
_PLACEHOLDERS = re.compile(
    r"^(?:\s*(?:RT\b|@\w+:?|<user>))+|@USER\b|<user>|<number>| (?=n't\b|'(?:s|re|m|ve|ll|d)\b)"
)

Threshold = Annotated[float, Field(gt=0, le=1)]
Share = Annotated[float, Field(ge=0, le=1)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Source:
    path: str
    name: str = ""  # The default is the file's stem.
    language: str = "en"
    labels: list[str] = field(default_factory=list)  # The columns to read. Other labels are unknown.
    assume: dict[str, NonNegativeFloat] = field(default_factory=dict)  # What an unknown label is taken to be.
    scale: NonNegativeFloat = 1.0  # Multiplies the labels, for a set in which any rater's vote counts.
    line: str = ""  # Sources that name the same line share a learned offset. With none, there is no offset.
    head: str = ""  # Sources that name the same head share one more output layer in the teacher.
    split: Literal["column", "train", "dev"] = "column"  # For the whole file, or by its column `split`.
    rounds: list[NonNegativeInt] = field(default_factory=list)  # For the teacher, or else the judge.
    weight: NonNegativeFloat = 1.0  # Of each row, for the teacher, or else for the cheaper stages.
    distil: NonNegativeInt = 0  # How many rows the teacher, or else the judge, labels.
    student_weight: NonNegativeFloat = 1.0  # Of each row that the teacher labelled.
    strata: str = ""  # A column. Those rows are drawn evenly among its values.
    renamed: NonNegativeFloat = 0.0  # How many copies each clean row gets that name another of the `groups`.
    router_rows: NonNegativeInt = 0  # How many training rows the routers get in place of those stages.
    dev_rows: NonNegativeInt = 500  # The most rows that are held out.
    dev_weight: NonNegativeFloat = 1.0  # Of each of those, in calibration and thresholds.
    credit: str = ""
    licence: str = ""


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Floor:
    """The mean AUC that a teacher must reach on the dev rows of some sources."""

    sources: list[str]
    auc: Share


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Sources:
    source: list[Source]
    labels: list[str]
    optional: list[str] = field(default_factory=list)  # The labels that are off by default.
    languages: list[str] = field(default_factory=lambda: ["en"])
    subtypes: dict[str, list[str]] = field(default_factory=dict)  # Labels that each imply the key.
    rare: list[str] = field(default_factory=list)  # Labels that a clean comment may be assumed to lack.
    groups: str = ""  # A text file with names of groups, for `renamed`.
    dialect: str = ""  # A text file with plain words, and a dialect's words for them.
    budget_source: str | list[str] = ""  # The sources on whose held-out rows routing budgets are counted.
    teacher_floors: list[Floor] = field(default_factory=list)
    thresholds: dict[str, Threshold] = field(default_factory=dict)  # In place of those with the best F1.
    card: str = ""  # A Markdown file with the part of the model card that people write.

    @property
    def lines(self) -> list[str]:
        return list(dict.fromkeys(each.line for each in self.source if each.line))

    @property
    def heads(self) -> list[str]:
        return list(dict.fromkeys(each.head for each in self.source if each.head))

    @property
    def budget_sources(self) -> list[str]:
        named = self.budget_source
        return list(filter(None, [named] if isinstance(named, str) else named))


def read_sources(path: Path) -> Sources:
    """Read the list. Its paths are relative to its own folder, and come back absolute."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if content.pop("format", FORMAT) != FORMAT:
            raise ValueError(f"this version of Comity reads format {FORMAT}")
        listed = TypeAdapter(Sources).validate_python(content)
        sources = listed.source
        named = [*listed.optional, *listed.rare, *listed.subtypes, *listed.thresholds]
        named += [label for each in sources for label in (*each.labels, *each.assume)]
        named += [label for subtypes in listed.subtypes.values() for label in subtypes]
        if unknown := [label for label in named if label not in listed.labels]:
            raise ValueError(f"{unknown[0]!r} is not among its labels")
        checked = [name for floor in listed.teacher_floors for name in floor.sources]
        if unknown := [
            name for name in checked if name not in (s.name or Path(s.path).stem for s in sources)
        ]:
            raise ValueError(f"{unknown[0]!r} is not among its sources")
        if not listed.groups and any(each.renamed for each in sources):
            raise ValueError("a source has `renamed`, which needs a file of `groups`")
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"Cannot use the list of sources {path}. At {place}: {first['msg']}.") from error
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot use the list of sources {path}: {error}.") from error

    for name in (listed.card, listed.groups, listed.dialect, *(source.path for source in sources)):
        if name and not (path.parent / name).is_file():
            raise InputError(f"Cannot use the list of sources {path}: there is no file {name} beside it.")

    def beside(name: str) -> str:
        return str(path.parent / name) if name else ""

    return replace(
        listed,
        source=[replace(s, path=beside(s.path), name=s.name or Path(s.path).stem) for s in sources],
        groups=beside(listed.groups),
        dialect=beside(listed.dialect),
        card=beside(listed.card),
    )


def read_groups(path: str) -> Groups:
    """Each line lists, between commas, names that can take one another's place."""
    kinds = list(map(_listed, _lines(path, "groups")))
    if not any(kinds):
        raise InputError(f"{path} names no group.")
    return Groups(kinds)


def read_dialect(path: str) -> dict[str, list[str]]:
    """Each line lists plain words, and after a colon the words that may take their place."""
    dialect: dict[str, list[str]] = {}
    for number, line in enumerate(_lines(path, "dialect"), 1):
        plain, _, others = line.partition(":")
        if line.strip() and not (_listed(plain) and _listed(others)):
            raise InputError(f"Line {number} of {path} needs words before and after a colon.")
        for word in _listed(plain):
            dialect.setdefault(word, []).extend(_listed(others))
    if not dialect:
        raise InputError(f"{path} names no word.")
    return dialect


def _lines(path: str, what: str) -> list[str]:
    try:
        return Path(path).read_text(encoding="utf-8-sig").lower().splitlines()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the {what} in {path}: {error}.") from error


def _listed(names: str) -> list[str]:
    return [" ".join(name.split()) for name in names.split(",") if name.strip()]


def read_source(source: Source, labels: list[str]) -> Labelled:
    """Return a source's rows with a column for every label. Each row's group is its split."""
    if source.labels:
        own = read_labelled(
            source.path, labels=source.labels, group_column="split" if source.split == "column" else None
        )
    else:
        texts = read_texts(source.path)
        own = Labelled(texts, (), np.empty((len(texts), 0), np.float32), None)
    targets = np.full((len(own.texts), len(labels)), np.nan, np.float32)
    targets[:, list(map(labels.index, source.labels))] = np.minimum(own.targets * source.scale, 1)
    for label, value in source.assume.items():
        column = targets[:, labels.index(label)]
        column[np.isnan(column)] = value
    texts = [_PLACEHOLDERS.sub("", text) for text in own.texts]
    splits = own.groups or ["dev" if source.split == "dev" else "train"] * len(own.texts)
    return Labelled(texts, tuple(labels), targets, None, [split.strip().lower() for split in splits])


def read_strata(source: Source) -> NDArray[np.intp]:
    """Return a number for each row, which is the same for rows with the same value in the column `strata`."""
    sheet = Sheet.read(source.path, ReadOptions())
    return np.asarray(sheet.column(sheet.find(source.strata), "text").dictionary_encode().indices, np.intp)

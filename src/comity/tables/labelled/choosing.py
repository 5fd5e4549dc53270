"""Which of a file's columns are its labels."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from comity.errors import InputError
from comity.tables.columns import listed, matching, plain
from comity.tables.labelled.classes import CLEAN_NAMES, classes_in, implied_clean_class
from comity.tables.labelled.sheet import Sheet
from comity.tables.labelled.values import INVALID, LABEL_ADVICE, class_key, label, number

_NEVER_LABELS = re.compile(
    r"|(.*[\s_.-])?(id|index|split|fold|weight)|unnamed: \d+|__index_level_\d+__", re.I
)
# These three match plain names.
_METADATA = re.compile(
    r"(author|user)?(is|has|was)?(a|an)?(admin|anonymous|attachments?|bot|edited|english|images?|links?|media"
    r"|mod|moderator|new|op|pinned|premium|reply|retweet|stickied|subscriber|toplevel|urls?|verified)"
)
_CLASSES = re.compile(r"class|classname|label|labelname|labels|target")
_VERDICT = re.compile(
    r"(is|was)?(abus(e|ive)|banned|class|deleted|flag(ged)?|harmful|hate(ful|speech)?|hidden|labels?|moderated"
    r"|offensive|rejected|removed|reported|rude|target|toxic(ity)?|unsafe|verdict|y)"
)
_FULL_SET = 6  # With as many known labels as Jigsaw's data has, a file's other columns are extras.

Columns = dict[str, int]


class NoLabelsError(InputError):
    """The file lacks the label columns, or does not show which they are."""

    def __init__(self, message: str, candidates: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.candidates = list(candidates)


def names_a_verdict(column: str) -> bool:
    """Whether a column's name says that it holds moderators' decisions, as `removed` and `label` do."""
    return bool(_VERDICT.fullmatch(plain(column)))


def named_columns(sheet: Sheet, labels: Sequence[str]) -> Columns:
    if isinstance(labels, str) or not labels:
        raise InputError(f"labels must be a list of one or more column names, not {labels!r}.")
    if missing := [name for name in labels if not matching(sheet.names, name)]:
        raise NoLabelsError(
            f"{sheet.table.name} has no column {missing[0]!r}. Its columns are {listed(sheet.names)}."
        )
    columns = {name.strip(): sheet.find(name) for name in labels}
    if len(set(columns.values())) < len(labels):
        raise InputError(f"A label is named twice in {listed(labels)}.")
    return columns


def found_columns(
    sheet: Sheet, known: Collection[str], new_labels: bool, clean_class: str | None, reserved: Collection[str]
) -> tuple[Columns, list[str]]:
    """Return the label columns, and the names of any others that might be. `LabelledFile` has the rules."""
    names = sheet.names
    taken = {index for name in reserved for index in matching(names, name)}
    free = {
        name.strip(): index
        for index, name in enumerate(names)
        if index not in taken and sheet.columns[index] is not None
    }
    chosen = {name: sheet.find(name) for name in known if matching(list(free), name)}
    free = {name: index for name, index in free.items() if not _NEVER_LABELS.fullmatch(name)}
    if clean_class is not None and not matching(names, clean_class):
        holding = [name for name, index in free.items() if class_key(clean_class) in classes_in(sheet, index)]
        holding = [name for name in holding if _CLASSES.fullmatch(plain(name))] or holding
        if len(holding) != 1:
            raise _cannot_tell(sheet, holding, f"no column with the class {clean_class!r}.")
        return {holding[0]: sheet.find(holding[0])}, []

    free = {name: index for name, index in free.items() if index not in chosen.values()}
    others = [name for name, index in free.items() if holds_labels(sheet, index)]
    clean = [
        n for n in others if (plain(n) == plain(clean_class) if clean_class else plain(n) in CLEAN_NAMES)
    ]
    doubtful = [name for name in others if _METADATA.fullmatch(plain(name))]
    if not chosen:
        classes = [name for name in free if name not in others]
        if not new_labels and (own := [n for n in classes if implied_clean_class(sheet, free[n], known)]):
            return {own[0]: sheet.find(own[0])}, others
        classes = [name for name in classes if _CLASSES.fullmatch(plain(name))]
        if not others or doubtful or classes or (len(others) > 1 and not (new_labels or clean)):
            raise _cannot_tell(sheet, others + classes, "no column of labels.")
    elif len(chosen) >= _FULL_SET or not (new_labels or clean):
        doubtful = [name for name in others if name not in clean]
    return chosen | {name: sheet.find(name) for name in others if name not in doubtful}, doubtful


def holds_labels(sheet: Sheet, index: int) -> bool:
    """Whether a column is one of labels. One with a few stray words counts, so that they get reported."""
    values = sheet.parsed(index, label)
    wrong = values == INVALID
    if np.isfinite(values).sum() <= wrong.sum():
        return False
    # Other numbers, though, make it a count or a rating.
    return not any(math.isfinite(number(value)) for value in sheet.column(index).filter(wrong).to_pylist())


def _cannot_tell(sheet: Sheet, candidates: Sequence[str], lacking: str) -> NoLabelsError:
    file = sheet.table.name
    if not candidates:
        return NoLabelsError(
            f"{file} has {lacking} Its columns are {listed(sheet.names)}. {LABEL_ADVICE} "
            "Name the label columns with --labels to see which value is in the way."
        )
    return NoLabelsError(
        f"Cannot tell which columns of {file} are labels. It may be {listed(candidates)}. Name them with "
        "--labels. For a column of class names or numbers, also name the clean class with --clean-class.",
        candidates,
    )

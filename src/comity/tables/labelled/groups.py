"""Columns that put comments in groups: by a name in each cell, or by a 0/1 column for each group."""

from collections.abc import Mapping, Sequence

import numpy as np

from comity.tables.columns import matching
from comity.tables.labelled import values
from comity.tables.labelled.choosing import holds_labels
from comity.tables.labelled.sheet import Sheet, holder


def group_columns(by: Sequence[str], sheets: Sequence[Sheet]) -> dict[str, bool]:
    """Return each column that `by` names, and whether it marks one group, as opposed to naming several.

    A lone column of 0 and 1 names two groups. One with fractions, as raters' shares are, marks one.
    """
    present = [name for sheet in sheets for name in sheet.names]
    columns = [
        part.strip() for name in by for part in ([name] if matching(present, name) else name.split(","))
    ]
    marks = {}
    for name in columns:
        sheet, index = holder(name, sheets)
        sheet.column(index, "the names of groups")
        parsed = sheet.parsed(index, values.label)
        has_fractions = bool(((parsed > 0) & (parsed < 1)).any())
        is_yes_or_no = holds_labels(sheet, index) or bool(np.isnan(parsed).all())
        marks[name] = is_yes_or_no and (len(set(columns)) > 1 or has_fractions)
    return marks


def read_groups(columns: Mapping[str, bool], sheets: Sequence[Sheet]) -> dict[str, list[str]]:
    """Return the name of each row's group in each of `group_columns`, which is "" for none."""
    groups = {}
    for name, marks in columns.items():
        sheet, index = holder(name, sheets)
        if marks:
            inside = sheet.numbers(index, values.label, values.GROUP_ADVICE) >= 0.5
            groups[name] = np.where(inside, np.array(name, object), "").tolist()
        else:
            prefix = f"{name}: " * (len(columns) > 1)
            groups[name] = [value and prefix + value for value in names_in(sheet, index)]
    return groups


def names_in(sheet: Sheet, index: int) -> list[str]:
    return list(sheet.column(index, "the names of groups").to_pylist())

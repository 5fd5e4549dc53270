"""Changed verdicts as JSON, as sentences and tables, and as a page with charts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any
from xml.etree.ElementTree import SubElement

from comity.evaluation.charts import opposed_bars
from comity.evaluation.diff.changes import DIRECTIONS, Answer, Changes, Counts, Example, Side
from comity.evaluation.report import add_grid, begin_page
from comity.evaluation.summary import Cell, Grid
from comity.html_page import add_text, page_bytes

FORMAT = 1
_TITLES = {"newly_flagged": "Newly flagged", "no_longer_flagged": "No longer flagged"}
_RIGHTNESS = {True: ", right", False: ", wrong", None: ""}
_CHARACTERS_ON_A_TERMINAL = 160


def as_json(changes: Changes, source: str, notes: Sequence[str]) -> dict[str, Any]:
    def counts(each: Counts) -> dict[str, int | None]:
        judged = {"right": each.right, "wrong": each.wrong}
        known = asdict(each) | judged
        return {key: n if changes.labelled_rows or key in DIRECTIONS else None for key, n in known.items()}

    def side(each: Side) -> dict[str, Any]:
        model = {"model": each.name, "model_id": each.detector.model_id}
        return model | {"policy": each.policy, "flagged": each.flagged}

    sections = _sections(changes)
    return {
        "format": FORMAT,
        "data": source,
        "notes": list(notes),
        "rows": changes.rows,
        "labelled_rows": changes.labelled_rows,
        "old": side(changes.old),
        "new": side(changes.new),
        "changed": changes.overall.changed,
        "changed_share": changes.changed_share,
        **counts(changes.overall),
        "newly_blocked": changes.blocked.newly_flagged,
        "no_longer_blocked": changes.blocked.no_longer_flagged,
        "labels": {name: counts(each) for name, each in sections["label"].items()},
        "languages": {name: counts(each) for name, each in sections["language"].items()},
        "groups": {
            name: {"rows": changes.group_rows[name], **counts(each)}
            for name, each in sections["group"].items()
        },
        "examples": {way: [asdict(each) for each in changes.examples(way)] for way in DIRECTIONS},
    }


def items(changes: Changes, source: str, notes: Sequence[str]) -> list[str | Grid]:
    """Return what a terminal shows."""
    shown: list[str | Grid] = [*_introduction(changes, source, notes), _overall(changes)]
    shown += [_grid(changes, kind, rows) for kind, rows in _changed_sections(changes).items()]
    for direction in DIRECTIONS:
        if examples := changes.examples(direction):
            shown += ["", f"{_TITLES[direction]}, for example:"]
            shown += [line for example in examples for line in _example_lines(example)]
    return shown


def render(changes: Changes, source: str, notes: Sequence[str]) -> bytes:
    warning = "The examples quote comments in the data, which may be abusive."
    opening: list[str | Grid] = [*_introduction(changes, source, notes), warning, _overall(changes)]
    page, body = begin_page("Comity diff", source, opening)
    sides = _TITLES["no_longer_flagged"], _TITLES["newly_flagged"]
    for kind, rows in _changed_sections(changes).items():
        grid = _grid(changes, kind, rows)
        add_text(body, "h2", grid.title)
        bars = {name: (each.no_longer_flagged, each.newly_flagged) for name, each in rows.items()}
        body.append(opposed_bars(grid.title, sides, bars))
        add_grid(body, grid)
    for direction in DIRECTIONS:
        if examples := changes.examples(direction):
            section = SubElement(body, "section", {"class": "errors"})
            add_text(section, "h2", f"{_TITLES[direction]}, for example")
            cells = [[_heading(each), _said(each.old), _said(each.new), each.text] for each in examples]
            add_grid(
                section, Grid("", ["Number", "Old", "New", "Comment"], [[*map(Cell, row)] for row in cells])
            )
    return page_bytes(page)


def _introduction(changes: Changes, source: str, notes: Sequence[str]) -> list[str]:
    lines = [f"Comments of {source}: {changes.rows:,}.", *notes]
    for title, side in (("Old", changes.old), ("New", changes.new)):
        policy = f" under the policy {side.policy}" if side.policy else ""
        lines.append(f"{title}: {side.name} ({side.detector.model_id}){policy} flags {side.flagged:,}.")
    overall = changes.overall
    weighted = "" if changes.weight == changes.rows else " by weight"
    lines.append(f"Changed verdicts: {overall.changed:,}, or {changes.changed_share:.2%}{weighted}.")
    if changes.labelled_rows:
        lines.append(f"Right by the file's labels: {overall.right:,}. Wrong: {overall.wrong:,}.")
    if (blocked := changes.blocked).changed:
        lines.append(
            f"Newly blocked: {blocked.newly_flagged:,}. No longer blocked: {blocked.no_longer_flagged:,}."
        )
    return lines


def _sections(changes: Changes) -> dict[str, dict[str, Counts]]:
    def most_first(rows: Mapping[str, Counts]) -> dict[str, Counts]:
        return dict(sorted(rows.items(), key=lambda item: (-item[1].changed, item[0])))

    return {
        "label": dict(changes.labels),
        "language": most_first(changes.languages),
        "group": most_first(changes.groups),
    }


def _changed_sections(changes: Changes) -> dict[str, dict[str, Counts]]:
    sections = _sections(changes).items()
    return {kind: rows for kind, rows in sections if any(each.changed for each in rows.values())}


def _overall(changes: Changes) -> Grid:
    grid = _grid(changes, "", {"All": changes.overall})
    return Grid("Verdicts", grid.header, grid.rows)


def _grid(changes: Changes, kind: str, rows: Mapping[str, Counts]) -> Grid:
    columns: dict[str, str] = {}
    for direction in DIRECTIONS:
        columns[direction] = _TITLES[direction]
        if changes.labelled_rows:
            columns |= {f"{direction}_right": "Rightly", f"{direction}_wrong": "Wrongly"}
    grouped = kind == "group"
    cells = [
        [name, *([f"{changes.group_rows[name]:,}"] if grouped else [])]
        + [_count(each, column) for column in columns]
        for name, each in rows.items()
    ]
    header = ["", *["Rows"] * grouped, *columns.values()]
    return Grid(f"By {kind}", header, [[*map(Cell, row)] for row in cells])


def _count(counts: Counts, column: str) -> str:
    """Nothing is shown as right or wrong where no change has a label."""
    return f"{getattr(counts, column):,}" if column in DIRECTIONS or counts.right or counts.wrong else ""


def _example_lines(example: Example) -> list[str]:
    text = example.text[:_CHARACTERS_ON_A_TERMINAL] + "…" * (len(example.text) > _CHARACTERS_ON_A_TERMINAL)
    return [
        f"  Comment {_heading(example)}: from {_said(example.old)} to {_said(example.new)}",
        f"    {text}",
    ]


def _heading(example: Example) -> str:
    return f"{example.number:,}{_RIGHTNESS[example.right]}"


def _said(answer: Answer) -> str:
    return f"{answer.score:.3f}" + f" ({', '.join(answer.labels)})" * bool(answer.labels)

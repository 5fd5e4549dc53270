"""The report of a job, as JSON or as one HTML page that needs no other file."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from comity.corpus.reporting.summary import Read, Summary
from comity.corpus.reporting.tallies import SIDES, Group, Tallies
from comity.errors import InputError
from comity.html_page import add_text, new_page, page_bytes
from comity.tables.columns import listed
from comity.tables.formats import TITLES
from comity.tables.table import encodable

FORMAT = 1
SHOWN_SHARDS = 200

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"kept": "#0072b2", "removed": "#d55e00"}
_BAR_WIDTH = 160
_STYLE = """
td:has(svg) { text-align: left }
.legend svg { margin: 0 .3rem 0 0 }
blockquote { margin: .5rem 0; padding-left: .8rem; border-left: 3px solid #8884; white-space: pre-wrap;
  overflow-wrap: anywhere; overflow: hidden; unicode-bidi: plaintext }
"""

Renderer = Callable[[Summary, str, str], bytes]
"""From a summary with tallies, the input's name and the model's."""


def renderer(path: Path) -> Renderer:
    if (extension := path.suffix.lower()) not in (".json", ".html", ".htm") or path.is_dir():
        raise InputError(f"The name of a report ends in .json or .html, and {path} is not such a file.")
    render = _as_json if extension == ".json" else _as_page
    return lambda summary, name, model: render(contents(summary, name, model))


def contents(summary: Summary, name: str, model: str) -> dict[str, Any]:
    tallies = summary.tallies or Tallies()
    languages = sorted(
        tallies.names("language"),
        key=lambda code: (-sum(tallies.get(side, "language", code).rows for side in SIDES), code),
    )
    return {
        "format": FORMAT,
        "input": name,
        "model": model,
        "read": list(map(_described, summary.read)),
        **_totals(summary, samples=True),
        "shards": {shard: _totals(own) for shard, own in (summary.shards or {name: summary}).items()},
        "labels": {label: _sides(tallies, "label", label) for label in summary.by_label},
        "languages": {code: _sides(tallies, "language", code) for code in languages},
        "unmeasured_languages": dict(sorted(summary.unmeasured.items())),
        "passed_over": summary.passed_over,
        "rows_with_unread_parts": summary.unread,
        "earlier_outputs": summary.earlier_outputs,
        "warnings": [notice.message for notice in summary.notices],
        "failures": summary.failures,
    }


def _described(read: Read) -> dict[str, Any]:
    more = {"more_columns": read.more_columns} if read.more_columns else {}
    return {"format": read.format, "column": read.column, "sheet": read.sheet, **more}


def _totals(summary: Summary, samples: bool = False) -> dict[str, Any]:
    counts = {"rows": summary.rows, "flagged": summary.flagged, "set_aside": summary.set_aside}
    return counts | _sides(summary.tallies or Tallies(), "all", "", samples)


def _sides(tallies: Tallies, group: Group, name: str, samples: bool = True) -> dict[str, Any]:
    sides: dict[str, Any] = {}
    for side in SIDES:
        tally = tallies.get(side, group, name)
        sides[side] = {"rows": tally.rows, "flagged": tally.flagged, "bytes": tally.bytes}
        if samples:
            sides[side]["samples"] = [
                {"file": s.file, "position": s.place, "text": s.text} for s in tally.samples
            ]
    return sides


def _as_json(report: dict[str, Any]) -> bytes:
    return encodable(json.dumps(report, indent=1, ensure_ascii=False) + "\n").encode()


def _as_page(report: dict[str, Any]) -> bytes:
    page, body = new_page(f"Comity report: {report['input']}", _STYLE)
    add_text(body, "h1", "Comity report")
    read = "; ".join(
        f"{listed([each['column'], *each.get('more_columns', ())])} of {TITLES[each['format']]}"
        + f", in the sheet {each['sheet']!r}" * bool(each["sheet"])
        for each in report["read"]
        if each["column"]
    )
    unread = report["rows_with_unread_parts"]
    for line in (
        f"{report['input']}, scored with the model {report['model']}. Comments: {read or 'none'}.",
        f"Rows: {report['rows']:,} scored, {report['flagged']:,} flagged, {report['set_aside']:,} "
        "set aside as unreadable. Bytes are those of the comments, in UTF-8.",
        "The samples quote comments in the data, which may be abusive.",
        *[f"{unread:,} rows have parts that are not text, which were not read."] * bool(unread),
        *report["warnings"][:SHOWN_SHARDS],
        *(f"Left out: {failure}" for failure in report["failures"]),
    ):
        add_text(body, "p", line)
    _add_files(body, "Passed over, with no comments", report["passed_over"])
    _add_files(body, "Passed over, as outputs of an earlier job", report["earlier_outputs"])
    legend = SubElement(body, "p", {"class": "legend"})
    for side in SIDES:
        _add_bar(legend, {side: 1}, _BAR_WIDTH / 10, side)
        add_text(legend, "span", side.capitalize())

    unmeasured = report["unmeasured_languages"]
    languages = {
        code + " (not measured)" * (code in unmeasured): own for code, own in report["languages"].items()
    }
    _add_section(body, "All rows", "", {"All": report})
    _add_section(body, "By label", "A row counts under every label that applies to it.", report["labels"])
    _add_section(body, "By language", "The language of a short comment is often unknown.", languages)
    shards, note = report["shards"], ""
    if len(shards) > SHOWN_SHARDS:
        note = f"The {SHOWN_SHARDS} of {len(shards):,} with the most rows removed. A JSON report has all."
        shards = dict(sorted(shards.items(), key=lambda item: -item[1]["removed"]["rows"])[:SHOWN_SHARDS])
    _add_section(body, "By shard", note, shards)
    return page_bytes(page)


def _add_files(body: Element, title: str, names: list[str]) -> None:
    if names:
        rest = len(names) - SHOWN_SHARDS
        more = f" and {rest:,} more, which a JSON report names" * (rest > 0)
        add_text(body, "p", f"{title}: {', '.join(names[:SHOWN_SHARDS])}{more}.")


def _add_section(body: Element, title: str, note: str, groups: Mapping[str, Any]) -> None:
    add_text(body, "h2", title)
    add_text(body, "p", note)
    table = SubElement(SubElement(body, "div", {"class": "wide"}), "table")
    header = SubElement(table, "tr")
    for heading in ("", "Flagged", "Rows kept", "Rows removed", "", "Bytes kept", "Bytes removed", ""):
        add_text(header, "th", heading)
    largest = {
        unit: max((sum(sides[side][unit] for side in SIDES) for sides in groups.values()), default=0)
        for unit in ("rows", "bytes")
    }
    for name, sides in groups.items():
        row = SubElement(table, "tr")
        add_text(row, "th", name)
        add_text(row, "td", f"{sum(sides[side]['flagged'] for side in SIDES):,}")
        for unit, most in largest.items():
            amounts: dict[str, int] = {side: sides[side][unit] for side in SIDES}
            for amount in amounts.values():
                add_text(row, "td", f"{amount:,}")
            removed = amounts["removed"] / max(sum(amounts.values()), 1)
            _add_bar(
                SubElement(row, "td"), amounts, _BAR_WIDTH / max(most, 1), f"{removed:.1%} of {unit} removed"
            )
    for name, sides in groups.items():
        for side in SIDES:
            _add_samples(body, f"{name}: samples of {side} rows", sides[side].get("samples", []))


def _add_bar(parent: Element, amounts: Mapping[str, int], scale: float, title: str) -> None:
    width = f"{sum(amounts.values()) * scale:.1f}"
    svg = SubElement(parent, "svg", {"role": "img", "aria-label": title}, width=width, height="12")
    add_text(svg, "title", title)
    left = 0.0
    for side, amount in amounts.items():
        SubElement(
            svg, "rect", x=f"{left:.1f}", width=f"{amount * scale:.1f}", height="12", fill=_COLOURS[side]
        )
        left += amount * scale


def _add_samples(body: Element, title: str, samples: list[dict[str, Any]]) -> None:
    if samples:
        details = SubElement(body, "details")
        add_text(details, "summary", title)
        for sample in samples:
            quote = add_text(details, "blockquote", sample["text"])
            add_text(quote, "small", f"{sample['file']}:{sample['position']}")

"""A comparison as one HTML page that needs no other file.

The page is built as a tree and never from strings of markup, so comments and names can only be text in it.
"""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from comity.evaluation import summary
from comity.evaluation.charts import chart, swatch
from comity.evaluation.comparison import Comparison
from comity.evaluation.metrics import Answers, LabelQuality, curves
from comity.tables.labelled import ANY

WORST = 10
SHOWN_CHARACTERS = 1_000

# What HTML forbids or UTF-8 cannot encode, and the marks that would show a comment in another order.
_UNSHOWABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem;
  overflow-wrap: break-word }
h2 { margin-top: 2.5rem }
p { margin: .3rem 0 }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #8884; text-align: right; vertical-align: top }
th:first-child, .errors :is(th, td):last-child { text-align: left }
th:first-child { min-width: 7rem; overflow-wrap: anywhere }
small { display: block; opacity: .7; white-space: nowrap }
.chart { width: 20rem; max-width: 100%; margin-top: 1rem; font-size: 12px; fill: currentColor }
.legend span { margin-right: 1.2rem }
summary { cursor: pointer; margin: .4rem 0 }
.errors table { width: 100% }
.errors td:last-child { width: 100%; white-space: pre-wrap; overflow-wrap: anywhere; overflow: hidden;
  unicode-bidi: plaintext }
"""

_Question = dict[int, tuple[Answers, LabelQuality]]  # By the model's place in the comparison.


def render(comparison: Comparison, source: str) -> bytes:
    """Return the page, in UTF-8."""
    page = Element("html", lang="en")
    head, body = SubElement(page, "head"), SubElement(page, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", f"Comity evaluation: {source}")
    _add(head, "style", _STYLE)
    _add(body, "h1", "Comity evaluation")
    for line in summary.introduction(comparison, source):
        _add(body, "p", line)
    _add(body, "p", "The lists of worst errors quote comments in the data, which may be abusive.")
    for grid in (
        summary.side_by_side(comparison) + summary.confusions(comparison) + summary.by_group(comparison)
    ):
        _add(body, "h2", grid.title)
        _add_grid(body, grid)
    for title, question in _questions(comparison):
        _add_question(SubElement(body, "section"), title, question, comparison)
    return b"<!DOCTYPE html>\n" + tostring(page, "unicode", "html").encode()


def _questions(comparison: Comparison) -> list[tuple[str, _Question]]:
    union: _Question = {}
    labels: dict[str, _Question] = {label: {} for label in comparison.data.labels}
    for place, model in enumerate(comparison.models):
        union[place] = model.toxic_or_clean, model.quality.toxic_or_clean
        for label in model.labels if list(model.labels) != [ANY] else ():
            labels[label][place] = model.labels[label], model.quality.labels[label]
    return [(summary.TOXIC_OR_CLEAN, union), *((label, asked) for label, asked in labels.items() if asked)]


def _add_question(section: Element, title: str, question: _Question, comparison: Comparison) -> None:
    names = {place: comparison.models[place].name for place in question}
    _add(section, "h2", title)
    _add_grid(section, summary.by_label(title, {names[place]: q for place, (_, q) in question.items()}))
    drawn = {
        place: found
        for place, (answers, _) in question.items()
        if (found := curves(answers.targets[:, None], answers.scores[:, None], comparison.data.weights)[0])
    }
    if drawn:
        roc = {place: (c.false_positive_rate, c.recall) for place, c in drawn.items()}
        # Precision is undefined before anything is flagged, and by convention is drawn from 1.
        precision = {place: (c.recall, np.nan_to_num(c.precision, nan=1)) for place, c in drawn.items()}
        bins = {place: (c.bin_score, c.bin_rate) for place, c in drawn.items()}
        section.append(chart("ROC", ("False positive rate", "Recall"), roc, diagonal=True))
        section.append(chart("Precision and recall", ("Recall", "Precision"), precision))
        section.append(chart("Calibration", ("Score", "Share of positives"), bins, diagonal=True, dots=True))
        legend = SubElement(section, "p", {"class": "legend"})
        for place in drawn:
            legend.append(swatch(place))
            _add(legend, "span", names[place])
    for place, (answers, _) in question.items():
        _add_errors(section, names[place], answers, comparison)


def _add_errors(section: Element, name: str, answers: Answers, comparison: Comparison) -> None:
    details = SubElement(section, "details", {"class": "errors"})
    _add(details, "summary", f"Worst errors of {name}")
    for kind, wrong, sign in (
        ("Misses", (answers.targets >= 0.5) & ~answers.flagged, 1),
        ("False alarms", (answers.targets < 0.5) & answers.flagged, -1),
    ):
        rows = np.flatnonzero(wrong)
        worst = rows[np.argsort(sign * answers.scores[rows], kind="stable")[:WORST]]
        _add(details, "h3", f"{kind}: {len(rows):,}" + f", the worst {WORST} shown" * (len(rows) > WORST))
        cells = [
            [f"{comparison.numbers[row]:,}", f"{answers.scores[row]:.4f}", _cut(comparison.data.texts[row])]
            for row in worst
        ]
        if cells:
            shown = [list(map(summary.Cell, row)) for row in cells]
            _add_grid(details, summary.Grid(kind, ["Number", "Score", "Comment"], shown))


def _cut(text: str) -> str:
    more = len(text) - SHOWN_CHARACTERS
    return text if more <= 0 else f"{text[:SHOWN_CHARACTERS]}… ({more:,} more characters)"


def _add_grid(parent: Element, grid: summary.Grid) -> None:
    table = SubElement(SubElement(parent, "div", {"class": "wide"}), "table")
    header = SubElement(table, "tr")
    for title in grid.header:
        _add(header, "th", title)
    for name, *cells in grid.rows:
        row = SubElement(table, "tr")
        _add(row, "th", name.text)
        for cell in cells:
            element = _add(row, "td", cell.text)
            if cell.interval:
                _add(element, "small", cell.interval)


def _add(parent: Element, tag: str, text: str) -> Element:
    element = SubElement(parent, tag)
    element.text = _UNSHOWABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return element

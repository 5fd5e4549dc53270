"""A comparison as one HTML page that needs no other file."""

from __future__ import annotations

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from comity.evaluation import summary
from comity.evaluation.charts import chart, swatch
from comity.evaluation.comparison import Comparison
from comity.evaluation.metrics import Answers, LabelQuality, curves
from comity.html_page import add_text, new_page, page_bytes
from comity.tables.labelled import ANY

WORST = 10
SHOWN_CHARACTERS = 1_000

_STYLE = """
.errors :is(th, td):last-child { text-align: left }
.chart { width: 20rem; max-width: 100%; margin-top: 1rem; font-size: 12px; fill: currentColor }
.bars { width: 42rem; display: block }
.errors table { width: 100% }
.errors td:last-child { width: 100%; white-space: pre-wrap; overflow-wrap: anywhere; overflow: hidden;
  unicode-bidi: plaintext }
"""

_Question = dict[int, tuple[Answers, LabelQuality]]  # By the model's place in the comparison.


def render(comparison: Comparison, source: str) -> bytes:
    """Return the page, in UTF-8."""
    items: list[str | summary.Grid] = [
        *summary.introduction(comparison, source),
        "The lists of worst errors quote comments in the data, which may be abusive.",
        *summary.side_by_side(comparison),
        *summary.confusions(comparison),
        *summary.by_group(comparison),
    ]
    page, body = begin_page("Comity evaluation", source, items)
    for title, question in _questions(comparison):
        _add_question(SubElement(body, "section"), title, question, comparison)
    return page_bytes(page)


def begin_page(heading: str, source: str, items: Iterable[str | summary.Grid]) -> tuple[Element, Element]:
    """Return a page and its body, which holds these sentences and tables."""
    page, body = new_page(f"{heading}: {source}", _STYLE)
    add_text(body, "h1", heading)
    for item in items:
        if isinstance(item, str):
            add_text(body, "p", item)
        else:
            add_text(body, "h2", item.title)
            add_grid(body, item)
    return page, body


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
    add_text(section, "h2", title)
    add_grid(section, summary.by_label(title, {names[place]: q for place, (_, q) in question.items()}))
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
            add_text(legend, "span", names[place])
    for place, (answers, _) in question.items():
        _add_errors(section, names[place], answers, comparison)


def _add_errors(section: Element, name: str, answers: Answers, comparison: Comparison) -> None:
    details = SubElement(section, "details", {"class": "errors"})
    add_text(details, "summary", f"Worst errors of {name}")
    for kind, wrong, sign in (
        ("Misses", (answers.targets >= 0.5) & ~answers.flagged, 1),
        ("False alarms", (answers.targets < 0.5) & answers.flagged, -1),
    ):
        rows = np.flatnonzero(wrong)
        worst = rows[np.argsort(sign * answers.scores[rows], kind="stable")[:WORST]]
        add_text(details, "h3", f"{kind}: {len(rows):,}" + f", the worst {WORST} shown" * (len(rows) > WORST))
        cells = [
            [f"{comparison.numbers[row]:,}", f"{answers.scores[row]:.4f}", cut(comparison.data.texts[row])]
            for row in worst
        ]
        if cells:
            shown = [list(map(summary.Cell, row)) for row in cells]
            add_grid(details, summary.Grid(kind, ["Number", "Score", "Comment"], shown))


def cut(text: str) -> str:
    more = len(text) - SHOWN_CHARACTERS
    return text if more <= 0 else f"{text[:SHOWN_CHARACTERS]}… ({more:,} more characters)"


def add_grid(parent: Element, grid: summary.Grid) -> None:
    table = SubElement(SubElement(parent, "div", {"class": "wide"}), "table")
    header = SubElement(table, "tr")
    for title in grid.header:
        add_text(header, "th", title)
    for name, *cells in grid.rows:
        row = SubElement(table, "tr")
        add_text(row, "th", name.text)
        for cell in cells:
            element = add_text(row, "td", cell.text)
            if cell.interval:
                add_text(element, "small", cell.interval)

"""From comments to the columns that are added to them, and to which rows are kept. Spark shares this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from comity.corpus.options import ScoreOptions
from comity.corpus.texts import RowTexts
from comity.detector import Detector
from comity.errors import InputError
from comity.results import Verdicts
from comity.scorers import threads
from comity.tables.fields import Field
from comity.tables.table import encodable, strings
from comity.text.language import unmeasured_language

T = TypeVar("T")

_SPAN = {
    "start": pa.int32(),
    "end": pa.int32(),
    "label": pa.string(),
    "score": pa.float64(),
    "text": pa.string(),
}


@dataclass(frozen=True)
class Judgement:
    verdicts: Verdicts
    """For each row, those of its worst text."""
    worst: NDArray[np.intp]
    """The index of each row's worst text."""
    kept: NDArray[np.bool_]
    added: pa.RecordBatch
    """The columns of `added_schema`."""
    masked: dict[int, str]
    """The texts that a mask changes, by their index."""
    unmeasured: list[str | None] | None
    """The first unmeasured language in each row, if that column was asked for."""


def added_schema(
    detector: Detector, options: ScoreOptions, text_fields: Sequence[Field], nested: bool = False
) -> pa.Schema:
    """The new columns for rows with these fields of text: a score for each label, and then the verdict."""
    messages = any(field.holds_messages for field in text_fields)
    several = messages or nested or len(text_fields) > 1
    verdict = {"flagged": pa.bool_()}
    if detector.policy is not None:
        verdict |= {"action": pa.string(), "rule": pa.string()}
    if several:
        verdict["worst_field"] = pa.string()
    if messages:
        verdict["unread_parts"] = pa.string()
    if options.has_share:
        verdict["flagged_share"] = pa.float32()
    if options.unmeasured_language:
        verdict["unmeasured_language"] = pa.string()
    if options.explain:
        verdict["spans"] = pa.list_(pa.struct(_SPAN | ({"field": pa.string()} if several else {})))
    if not options.kaggle and (taken := [label for label in detector.labels if label in verdict]):
        raise InputError(
            f"This model has a label called {taken[0]!r}, as a column of the verdict is. "
            "Train it under another."
        )
    columns = [*((label, pa.float32()) for label in detector.labels), *verdict.items()]
    return pa.schema([(options.prefix + name, type) for name, type in columns])


def judge(
    detector: Detector,
    texts: RowTexts,
    options: ScoreOptions,
    schema: pa.Schema,
    writes_removed: bool = False,
) -> Judgement:
    """Explanations and masks are slow, so rows that are not kept get them only if `writes_removed`."""
    values, rows = texts.values, texts.rows
    each = detector.verdicts(values)
    worst = texts.highest(each.scores.max(axis=1) + 2.0 * each.flagged + 2.0 * (each.actions == "block"))
    verdicts = Verdicts(*(getattr(each, column.name)[worst] for column in fields(Verdicts)))
    unwanted = verdicts.flagged
    if options.has_share:
        shares = _shares(detector, texts)
        if options.max_flagged_share is not None:
            unwanted = shares > np.float32(options.max_flagged_share)
    kept = unwanted if options.only == "flagged" else ~unwanted | (not options.filters)
    written = np.flatnonzero(each.flagged & (kept | writes_removed)[rows]).tolist()
    masked = _each_text(_lone(detector).mask, texts, written, detector.threads) if options.mask else {}
    unmeasured = _unmeasured(detector, texts, len(worst)) if options.unmeasured_language else None

    makers: dict[str, Callable[[], Any]] = {
        "flagged": lambda: verdicts.flagged,
        "action": lambda: verdicts.actions,
        "rule": lambda: verdicts.rules,
        "worst_field": lambda: strings([texts.name(i) if values[i] else None for i in worst.tolist()]),
        "unread_parts": lambda: strings([texts.unread.get(row) for row in range(len(worst))]),
        "flagged_share": lambda: shares,
        "unmeasured_language": lambda: unmeasured,
        "spans": lambda: _spans(detector, texts, written, len(worst)),
    }
    names = schema.names[len(detector.labels) :]
    columns = [*verdicts.scores.T, *(makers[name.removeprefix(options.prefix)]() for name in names)]
    arrays = [pa.array(column, type) for column, type in zip(columns, schema.types, strict=True)]
    return Judgement(verdicts, worst, kept, pa.record_batch(arrays, schema=schema), masked, unmeasured)


def _lone(detector: Detector) -> Detector:
    """One text has too little work to share out, so each thread takes texts of its own."""
    if detector.threads > 1:
        detector = copy(detector)
        detector.threads = 1
    return detector


def _each_text(work: Callable[[str], T], texts: RowTexts, wanted: list[int], cores: int) -> dict[int, T]:
    found = threads.each(work, [str(texts.values[index]) for index in wanted], cores)
    return dict(zip(wanted, found, strict=True))


def _shares(detector: Detector, texts: RowTexts) -> NDArray[np.float32]:
    shares = detector.flagged_share(texts.values)
    if texts.starts is None:
        return shares
    lengths = np.fromiter(map(len, texts.values), np.int64)
    return np.asarray(texts.sums(shares * lengths) / np.maximum(texts.sums(lengths), 1), np.float32)


def _unmeasured(detector: Detector, texts: RowTexts, rows: int) -> list[str | None]:
    languages: list[str | None] = [None] * rows
    for row, text in zip(texts.rows.tolist(), texts.values, strict=True):
        languages[row] = languages[row] or unmeasured_language(str(text), detector.languages)
    return languages


def _spans(
    detector: Detector, texts: RowTexts, wanted: list[int], rows: int
) -> list[list[dict[str, object]]]:
    spans: list[list[dict[str, object]]] = [[] for _ in range(rows)]
    for index, found in _each_text(_lone(detector).explain, texts, wanted, detector.threads).items():
        text, field = str(texts.values[index]), encodable(texts.name(index))
        for span in found:
            quote = encodable(text[span.start : span.end])
            details = {"score": round(span.score, 6), "text": quote, "field": field}
            spans[texts.rows[index]].append(asdict(span) | details)
    return spans

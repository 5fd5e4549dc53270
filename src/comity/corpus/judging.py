"""From comments to the columns that are added to them, and to which rows are kept. Spark shares this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from comity.corpus.options import ScoreOptions
from comity.detector import Detector
from comity.errors import InputError
from comity.results import Verdicts
from comity.tables.table import encodable
from comity.text.language import unmeasured_language

_SPANS = pa.list_(
    pa.struct(
        {
            "start": pa.int32(),
            "end": pa.int32(),
            "label": pa.string(),
            "score": pa.float64(),
            "text": pa.string(),
        }
    )
)


@dataclass(frozen=True)
class Judgement:
    verdicts: Verdicts
    kept: NDArray[np.bool_]
    added: pa.RecordBatch
    """The columns of `added_schema`."""
    masked: dict[int, str]
    """The comments that a mask changes, by their index."""
    unmeasured: list[str | None] | None
    """Each comment's unmeasured language, if that column was asked for."""


def added_schema(detector: Detector, options: ScoreOptions) -> pa.Schema:
    """The new columns: a score for each label, and then the verdict."""
    verdict = {"flagged": pa.bool_()}
    if detector.policy is not None:
        verdict |= {"action": pa.string(), "rule": pa.string()}
    if options.has_share:
        verdict["flagged_share"] = pa.float32()
    if options.unmeasured_language:
        verdict["unmeasured_language"] = pa.string()
    if options.explain:
        verdict["spans"] = _SPANS
    if not options.kaggle and (taken := [label for label in detector.labels if label in verdict]):
        raise InputError(
            f"This model has a label called {taken[0]!r}, as a column of the verdict is. "
            "Train it under another."
        )
    columns = [*((label, pa.float32()) for label in detector.labels), *verdict.items()]
    return pa.schema([(options.prefix + name, type) for name, type in columns])


def judge(
    detector: Detector, texts: Sequence[str] | pa.Array, options: ScoreOptions, writes_removed: bool = False
) -> Judgement:
    """Explanations and masks are slow, so rows that are not kept get them only if `writes_removed`."""
    verdicts = detector.verdicts(texts)
    columns = [*verdicts.scores.T, verdicts.flagged]
    if detector.policy is not None:
        columns += [verdicts.actions, verdicts.rules]

    unwanted = verdicts.flagged
    if options.has_share:
        columns.append(shares := detector.flagged_share(texts))
        if options.max_flagged_share is not None:
            unwanted = shares > np.float32(options.max_flagged_share)
    kept = unwanted if options.only == "flagged" else ~unwanted | (not options.filters)

    unmeasured = None
    if options.unmeasured_language:
        unmeasured = [unmeasured_language(str(text), detector.languages) for text in texts]
        columns.append(unmeasured)
    written = np.flatnonzero(verdicts.flagged & (kept | writes_removed)).tolist()
    if options.explain:
        spans = {row: _spans(detector, str(texts[row])) for row in written}
        columns.append([spans.get(row, []) for row in range(len(texts))])
    masked = {row: detector.mask(str(texts[row])) for row in written} if options.mask else {}

    schema = added_schema(detector, options)
    arrays = [pa.array(column, type) for column, type in zip(columns, schema.types, strict=True)]
    return Judgement(verdicts, kept, pa.record_batch(arrays, schema=schema), masked, unmeasured)


def _spans(detector: Detector, text: str) -> list[dict[str, object]]:
    return [
        asdict(span) | {"score": round(span.score, 6), "text": encodable(text[span.start : span.end])}
        for span in detector.explain(text)
    ]

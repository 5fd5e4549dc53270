"""Explanations in a scored file: as a column of spans, or as stars in the comments."""

from collections.abc import Sequence
from dataclasses import asdict

import pyarrow as pa

from comity.spans import Span, masked
from comity.tables.jsonl import with_value
from comity.tables.table import Rows, encodable, strings

SPANS = pa.list_(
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


def spans_column(texts: Sequence[str], explanations: Sequence[Sequence[Span]]) -> pa.Array:
    cells = [
        [
            asdict(span) | {"score": round(span.score, 6), "text": encodable(text[span.start : span.end])}
            for span in spans
        ]
        for text, spans in zip(texts, explanations, strict=True)
    ]
    return pa.array(cells, SPANS)


def masked_cells(
    rows: Rows, text_index: int | None, explanations: Sequence[Sequence[Span]]
) -> list[pa.Array]:
    """Return the columns of `rows`, with the spans starred out of the comments. Nothing else changes."""
    columns: list[pa.Array] = rows.cells.columns
    if any(explanations):
        index = text_index or 0
        values = columns[index].cast(pa.large_string()).to_pylist()
        for row, spans in enumerate(explanations):
            if spans:
                text = masked(rows.texts[row], spans)
                values[row] = text if rows.text_key is None else with_value(values[row], rows.text_key, text)
        columns[index] = strings(values).cast(columns[index].type)
    return columns

"""Feedback as a labelled file."""

from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from comity.server import feedback
from comity.tables.formats import Format
from comity.tables.writing import writer

_ROWS_AT_A_TIME = 1_000


def export(database: Path, out: IO[bytes], format: Format) -> int:
    """Write a `text` column and one for each label, blank where it is unknown. Return the row count."""
    count = 0
    with feedback.labelled(database) as (labels, comments):
        schema = pa.schema([("text", pa.string()), *((label, pa.float64()) for label in labels)])
        with writer(out, format, schema, text_index=0, exact=False) as write:
            while rows := [{"text": text, **values} for text, values in islice(comments, _ROWS_AT_A_TIME)]:
                write(pa.RecordBatch.from_pylist(rows, schema))
                count += len(rows)
    return count

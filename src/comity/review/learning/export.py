"""Feedback and decisions as a labelled file."""

import re
import sqlite3
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import pyarrow as pa

from comity.review import store
from comity.review.learning import feedback
from comity.tables.formats import Format
from comity.tables.writing import writer

_ROWS_AT_A_TIME = 1_000
# What a spreadsheet could run. A mention such as @bob cannot call a function or a program.
_FORMULA = re.compile(r"\s*(?:[=+-]|@.*[(|])", re.DOTALL)


def export(database: Path, out: IO[bytes], format: Format) -> int:
    """Write a `text` column and one for each label, blank where it is unknown. Return the row count.

    `weight` is added if there are decisions, and `language` if a comment is not in English.
    """
    count, guarded = 0, format in (Format.CSV, Format.TSV)
    with store.reading(database) as db:
        schema = _schema(db)
        rows = (_row(example, guarded) for example in _examples(db))
        with writer(out, format, schema, text_index=0, exact=True) as write:
            while chunk := list(islice(rows, _ROWS_AT_A_TIME)):
                write(pa.RecordBatch.from_pylist(chunk, schema))
                count += len(chunk)
    return count


def _row(example: feedback.Example, guarded: bool) -> dict[str, object]:
    text = f"'{example.text}" if guarded and _FORMULA.match(example.text) else example.text
    return {**example.targets, "text": text, "weight": example.weight, "language": example.language}


def _examples(db: sqlite3.Connection) -> Iterator[feedback.Example]:
    return chain(feedback.suggested(db), feedback.decided(db))


def _schema(db: sqlite3.Connection) -> pa.Schema:
    labels = dict.fromkeys(
        row[0] for row in db.execute("SELECT label FROM score GROUP BY 1 ORDER BY min(rowid)")
    )
    languages = set()
    for example in _examples(db):
        labels |= dict.fromkeys(example.targets)
        languages.add(example.language)
    fields = [("text", pa.string()), *((label, pa.float64()) for label in labels)]
    if any(feedback.decided(db)):
        fields.append(("weight", pa.float64()))
    if languages - {None, "en"}:
        fields.append(("language", pa.string()))
    return pa.schema(fields)

"""Scoring a file of comments into another, in bounded memory."""

from __future__ import annotations

import gzip
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from comity.atomic import replacing
from comity.corpus.explained import SPANS, masked_cells, spans_column
from comity.corpus.options import ScoreOptions
from comity.detector import Detector, Verdicts
from comity.errors import InputError
from comity.model.labels import JIGSAW_LABELS
from comity.spans import Span
from comity.tables.columns import find, listed, plain
from comity.tables.errors import Notice, OptionError
from comity.tables.formats import Format, format_of
from comity.tables.reading import open_source, read_table
from comity.tables.table import Rows, Table
from comity.tables.writing import writer

# Written as text, a score has six places and no exponent, so that it lines up and sorts.
_SPELLED_SCORE = pa.decimal32(7, 6)


@dataclass
class Summary:
    """What has been scored so far."""

    format: Format
    """The format of the output."""
    title_lines: int
    """How many lines above the input's header were passed over."""
    by_label: dict[str, int]
    """How many comments reached each label's threshold."""
    notices: list[Notice] = field(default_factory=list)
    rows: int = 0
    flagged: int = 0
    written: int = 0
    share_read: float | None = None
    """From 0 to 1, where the size of the input is known."""


def score_file(
    detector: Detector,
    file: str | os.PathLike[str] | IO[bytes],
    out: str | os.PathLike[str] | IO[bytes],
    options: ScoreOptions | None = None,
    *,
    name: str | None = None,
    progress: Callable[[Summary], None] | None = None,
) -> Summary:
    """Copy the rows of `file` to `out`, adding a column for each label and one called `flagged`.

    A detector with a policy also adds `action` and `rule`, and `explain` adds `spans`.

    Each is a path or an open binary file, which stays open. `name` stands for `file` in messages, and its
    extension gives the format. A path is written whole or not at all, in the format of its extension. An
    open file gets TSV or JSON Lines if that is what was read, and otherwise CSV. `progress` is called after
    each chunk of rows.
    """
    options = options or ScoreOptions()
    prefix, only, explain, mask = options.prefix, options.only, options.explain, options.mask
    exact, kaggle = options.exact, options.kaggle
    output_format = options.output_format or _named_format(out)
    _check_request(detector, output_format, prefix, only, explain, mask, kaggle)
    added = [prefix + column for column in (*detector.labels, *_verdict_types(detector, explain))]
    with open_source(file, options.reading, name) as source:
        if source.is_same_file(out):
            raise InputError(f"The output would overwrite {source.name}. Give it another name.")
        input_format = source.format()
        kept_as_read = input_format in (Format.TSV, Format.JSONL) and not kaggle
        format = output_format or (input_format if kept_as_read else Format.CSV)
        table = read_table(source, bound_for=format)
        adds_beside_input = not kaggle and format is not Format.TEXT
        if adds_beside_input:
            _check_clash(table.schema.names, added, table.name)
        score_type = pa.float32() if format is Format.PARQUET else _SPELLED_SCORE
        types = [*(score_type for _ in detector.labels), *_verdict_types(detector, explain).values()]
        schema = _kaggle_schema(table) if kaggle else _extended(table, added, types)
        picks = _kaggle_picks(table, detector.labels) if kaggle else range(len(schema))

        # A fault in the first rows is then reported before anything is written.
        chunks = iter(table)
        chunks = chain(iter(list(islice(chunks, 1))), chunks)
        summary = Summary(format, table.title_lines, dict.fromkeys(detector.labels, 0))
        with (
            _opened(out) as stream,
            writer(stream, format, schema, table.text_index, exact or kaggle) as write,
        ):
            for rows in chunks:
                if adds_beside_input:
                    _check_clash(rows.keys, added, table.name)
                verdicts = detector.verdicts(rows.texts)
                flagged = verdicts.flagged
                spans = _explanations(detector, rows, flagged, only) if explain or mask else []
                columns = masked_cells(rows, table.text_index, spans) if mask else rows.cells.columns
                columns += _verdict_columns(detector, verdicts, score_type)
                if explain:
                    columns.append(spans_column(rows.texts, spans))
                scored = pa.record_batch([columns[index] for index in picks], schema=schema)
                if only is not None:
                    scored = _kept(scored, flagged if only == "flagged" else ~flagged)
                if len(scored):
                    write(scored)
                _count(summary, verdicts, len(scored), rows.share_read)
                if progress is not None:
                    progress(summary)
    return summary


def _verdict_types(detector: Detector, explain: bool) -> dict[str, pa.DataType]:
    """The columns that follow the scores."""
    by_policy = {} if detector.policy is None else {"action": pa.string(), "rule": pa.string()}
    return {"flagged": pa.bool_(), **by_policy, **({"spans": SPANS} if explain else {})}


def _verdict_columns(detector: Detector, verdicts: Verdicts, score_type: pa.DataType) -> list[pa.Array]:
    by_policy = () if detector.policy is None else (verdicts.actions, verdicts.rules)
    return [
        *(_score_column(column, score_type) for column in verdicts.scores.T),
        pa.array(verdicts.flagged),
        *(pa.array(column, pa.string()) for column in by_policy),
    ]


def _explanations(
    detector: Detector, rows: Rows, flagged: NDArray[np.bool_], only: str | None
) -> list[list[Span]]:
    """Explain the flagged comments, unless they are to be left out."""
    wanted = flagged & (only != "clean")
    return [detector.explain(text) if asked else [] for text, asked in zip(rows.texts, wanted, strict=True)]


def _count(summary: Summary, verdicts: Verdicts, written: int, share_read: float | None) -> None:
    for label, count in zip(summary.by_label, verdicts.labels.sum(axis=0).tolist(), strict=True):
        summary.by_label[label] += count
    summary.rows += len(verdicts.flagged)
    summary.flagged += int(verdicts.flagged.sum())
    summary.written += written
    summary.share_read = share_read


def _named_format(out: str | os.PathLike[str] | IO[bytes]) -> Format | None:
    if not isinstance(out, str | os.PathLike):
        return None
    path = Path(out)
    if (format := format_of(path.name)) is None and path.suffix:
        raise InputError(
            f"The extension of {path} names no format. "
            f"Use one of .{', .'.join(Format)}, or choose with --output-format."
        )
    return format


def _check_request(
    detector: Detector,
    format: Format | None,
    prefix: str,
    only: str | None,
    explain: bool,
    mask: bool,
    kaggle: bool,
) -> None:
    taken = [label for label in detector.labels if label in _verdict_types(detector, explain)]
    if taken and not kaggle:
        raise InputError(
            f"This model has a label called {taken[0]!r}, as a column of the verdict is. "
            "Train it under another."
        )
    if format is Format.TEXT and explain:
        raise InputError("Plain text has no room for spans. Write another format, or use --mask.")
    if format is Format.TEXT and only is None and not mask:
        raise InputError(
            "Plain text has no room for scores. Write another format, such as .csv, "
            "or change the comments with --only-flagged, --only-clean or --mask."
        )
    if kaggle and (only or prefix or explain or mask or format not in (None, Format.CSV)):
        raise InputError(
            "A Kaggle submission is a CSV file with every row and fixed column names. "
            "Write a .csv file, without --only-flagged, --only-clean, --prefix, --explain or --mask."
        )
    if kaggle and (missing := [label for label in JIGSAW_LABELS if label not in detector.labels]):
        raise InputError(f"A Kaggle submission needs {listed(missing)}, which this model does not score.")


def _check_clash(names: Sequence[str], added: Sequence[str], file: str) -> None:
    # Databases and Spark ignore letter case, so `Toxic` is in the way of `toxic`.
    taken = set(map(plain, added))
    if clashes := [name for name in names if plain(name) in taken]:
        prefix = "score_"
        while any(plain(name).startswith(plain(prefix)) for name in names):
            prefix = f"new_{prefix}"
        raise OptionError(
            f"{file} already has {'columns' if len(clashes) > 1 else 'a column'} called {listed(clashes)}. "
            f"Give the new columns other names, for example with --prefix {prefix}",
            "prefix",
            [prefix],
        )


def _extended(table: Table, added: Sequence[str], types: Sequence[pa.DataType]) -> pa.Schema:
    return pa.schema([*table.schema, *map(pa.field, added, types)], table.schema.metadata)


def _score_column(scores: NDArray[np.float32], type: pa.DataType) -> pa.Array:
    if type == pa.float32():
        return pa.array(scores)
    return pa.array(np.rint(scores.astype(np.float64) * 10**type.scale).astype(np.int32)).view(type)


def _kept(rows: pa.RecordBatch, wanted: NDArray[np.bool_]) -> pa.RecordBatch:
    try:
        return rows.filter(wanted)
    except pa.ArrowNotImplementedError:  # Arrow cannot filter string views, but it can slice anything.
        return pa.concat_batches([rows[:0], *(rows.slice(row, 1) for row in np.flatnonzero(wanted))])


def _kaggle_schema(table: Table) -> pa.Schema:
    id_type = table.schema.field(find(table.schema.names, "id", table.name)).type
    return pa.schema([("id", id_type), *((label, _SPELLED_SCORE) for label in JIGSAW_LABELS)])


def _kaggle_picks(table: Table, labels: Sequence[str]) -> list[int]:
    """Where a submission's columns are among the input's, followed by the scores."""
    names = table.schema.names
    return [find(names, "id", table.name), *(len(names) + labels.index(label) for label in JIGSAW_LABELS)]


@contextmanager
def _opened(out: str | os.PathLike[str] | IO[bytes]) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        if isinstance(out, str | os.PathLike):
            path = Path(out)
            out = stack.enter_context(replacing(path))
            if path.suffix.lower() == ".gz":
                # The quickest level: the default takes several times as long as the scoring.
                out = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 1, out, mtime=0)))
        yield out

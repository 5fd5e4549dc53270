"""Where scored rows go, and in what format."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa

from comity.atomic import replacing
from comity.corpus.options import ScoreOptions
from comity.errors import InputError
from comity.model.labels import JIGSAW_LABELS
from comity.tables.columns import find, listed, plain
from comity.tables.compression import CODECS, split_suffix
from comity.tables.errors import OptionError
from comity.tables.formats import JSON_FORMATS, TITLES, Format, format_of
from comity.tables.source import BadRow, File
from comity.tables.table import Rows, Table, encodable
from comity.tables.writing import Extend, copying, extending, writer

REJECTS_SUFFIX = ".rejects"
"""No shard's name ends so, and a later job over the output folder passes these files over."""

# Written as text, a score has six places and no exponent, so that it lines up and sorts.
_SPELLED_SCORE = pa.decimal32(7, 6)


def rejects_beside(output: Path, in_dataset: bool) -> Path:
    """Name the file of bad rows. In a dataset, Arrow and Spark pass over a name that begins with `_`."""
    in_dataset = in_dataset or format_of(output.name) is Format.PARQUET
    return output.with_name("_" * in_dataset + output.name + REJECTS_SUFFIX)


class Output(NamedTuple):
    file: File
    format: Format
    unchanged: bool = False

    @property
    def adds_columns(self) -> bool:
        return not self.unchanged and self.format is not Format.TEXT


def named_output(file: File, name: str, read_as: Format, options: ScoreOptions, unchanged: bool) -> Output:
    """Choose an output's format by the options, by its extension, or by the input, which is `name`."""
    format = options.output_format
    if format is None and isinstance(file, str | os.PathLike):
        path = Path(file)
        format = format_of(path.name)
        if format is None and Path(split_suffix(path.name)[0]).suffix:
            raise InputError(
                f"The extension of {path} names no format. "
                f"Use one of .{', .'.join(Format)}, or choose with --output-format."
            )
        # JSON Lines that came in a `.json` file go back into one, as a table in a `.txt` file does.
        if format is format_of(name) and (unchanged or format is Format.JSON):
            format = read_as
    kept_as_read = unchanged or (read_as in (Format.TSV, *JSON_FORMATS) and not options.kaggle)
    return Output(file, format or (read_as if kept_as_read else Format.CSV), unchanged)


def check_output(output: Output, read_as: Format, labels: Sequence[str], options: ScoreOptions) -> None:
    if output.unchanged and output.format is not read_as:
        raise InputError(
            f"--unchanged writes {TITLES[read_as]}, as the input is, and not {TITLES[output.format]}. "
            f"Name a .{read_as} file."
        )
    if output.format is Format.TEXT and options.explain:
        raise InputError("Plain text has no room for spans. Write another format, or use --mask.")
    if output.format is Format.TEXT and not options.changes_comments:
        raise InputError(
            "Plain text has no room for scores. Write another format, such as .csv, "
            "or change the comments with --only-flagged, --only-clean or --mask."
        )
    if options.kaggle and output.format is not Format.CSV:
        raise InputError("A Kaggle submission is a CSV file. Name a .csv file.")
    if options.kaggle and (missing := [label for label in JIGSAW_LABELS if label not in labels]):
        raise InputError(f"A Kaggle submission needs {listed(missing)}, which this model does not score.")


def check_clash(names: Sequence[str], added: Sequence[str], file: str) -> None:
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


@contextmanager
def writing(output: Output, table: Table, added: pa.Schema, options: ScoreOptions) -> Iterator[Extend]:
    """Yield a function that writes rows and their new columns. A path is written whole or not at all."""
    with _opened(output.file) as out:
        if output.unchanged:
            with copying(out, table) as write:
                yield write
        elif options.kaggle:
            with _submission(out, table) as write:
                yield write
        else:
            spell = partial(_spelled, format=output.format)
            schema = spell(pa.RecordBatch.from_pylist([], added)).schema
            with extending(out, output.format, table, schema, options.exact, options.keep_dialect) as write:
                yield lambda rows, new: write(rows, spell(new))


class Rejects:
    """Takes the rows that are set aside, and writes them as JSON Lines to `path`, if there is one.

    The file is there only if a row was set aside.
    """

    def __init__(self, path: Path | None) -> None:
        self.count = 0
        self._path = path
        self._files = ExitStack()
        self._file: IO[bytes] | None = None

    def __call__(self, row: BadRow) -> None:
        self.count += 1
        if self._path is not None:
            self._file = self._file or self._files.enter_context(replacing(self._path))
            entry = {"file": row.file, row.unit: row.place, "reason": row.reason, "content": row.content}
            self._file.write(encodable(json.dumps(entry, ensure_ascii=False) + "\n").encode())

    @contextmanager
    def opened(self, skip: bool) -> Iterator[Rejects | None]:
        with self._files:
            yield self if skip else None
        if self._path is not None and not self.count:
            self._path.unlink(missing_ok=True)


def compressing(file: IO[bytes], path: Path) -> AbstractContextManager[IO[bytes]]:
    """Compress what is written to `file`, if the extension of `path` asks for that."""
    codec = CODECS.get(path.suffix.lower())
    return nullcontext(file) if codec is None else codec.writer(file)


@contextmanager
def _opened(file: File) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            path = Path(file)
            file = stack.enter_context(compressing(stack.enter_context(replacing(path)), path))
        yield file


@contextmanager
def _submission(out: IO[bytes], table: Table) -> Iterator[Extend]:
    index = find(table.schema.names, "id", table.name)
    columns = [("id", table.schema.field(index).type), *((label, _SPELLED_SCORE) for label in JIGSAW_LABELS)]
    schema = pa.schema(columns)

    def write(rows: Rows, new: pa.RecordBatch) -> None:
        scores = _spelled(new.select(JIGSAW_LABELS), Format.CSV).columns
        write_rows(pa.record_batch([rows.cells.column(index), *scores], schema=schema))

    with writer(out, Format.CSV, schema, None, exact=True) as write_rows:
        yield write


def _spelled(columns: pa.RecordBatch, format: Format) -> pa.RecordBatch:
    if format is Format.PARQUET:
        return columns

    def rounded(scores: pa.Array) -> pa.Array:
        units = np.rint(np.asarray(scores, np.float64) * 10**_SPELLED_SCORE.scale)
        return pa.array(units.astype(np.int32)).view(_SPELLED_SCORE)

    spelled = [rounded(column) if column.type == pa.float32() else column for column in columns.columns]
    return pa.record_batch(spelled, names=columns.schema.names)

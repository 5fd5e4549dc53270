"""Reading the shards of a corpus as one table, for an output that is one file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from comity.atomic import temporary_file
from comity.corpus.options import ScoreOptions
from comity.corpus.outputs import check_clash
from comity.corpus.reporting.summary import Read, Summary
from comity.corpus.shards import Corpus
from comity.errors import InputError
from comity.tables.columns import listed
from comity.tables.compression import check_unpacked
from comity.tables.errors import NoCommentsError
from comity.tables.formats import Format
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.tables.source import BadRow, Source, open_source
from comity.tables.table import Table, strings
from comity.tables.writing import extending

_FILE_COLUMN = "source_file"


@contextmanager
def merged(
    corpus: Corpus,
    options: ScoreOptions,
    set_aside: Callable[[BadRow], None] | None,
    summary: Summary,
    progress: Callable[[Summary], None],
) -> Iterator[Source]:
    """Yield the rows of all shards, each with its shard's name. What was read is noted in `summary`.

    They go through a temporary file of JSON Lines, whose rows need not agree on their columns.
    """
    summary.passed_over += corpus.passed_over
    summary.earlier_outputs += corpus.earlier_outputs
    if len(corpus.shards) == 1:
        with corpus.shards[0].source(options.reading, set_aside) as source:
            yield source
        return
    if options.unchanged:
        raise InputError("--unchanged keeps each file as it came, so it needs a folder: use -o FOLDER.")
    with temporary_file() as file:
        refusals = []

        def advance() -> None:
            check_unpacked(corpus.name, file.tell(), file.tell(), options.reading.max_bytes)
            progress(summary)

        for shard in corpus.shards:
            with shard.source(options.reading, set_aside) as source:
                try:
                    table = read_table(source, messages=True, bound_for=[Format.JSONL])
                except NoCommentsError as error:
                    if not shard.may_lack_comments:
                        raise
                    refusals.append(error)
                    summary.passed_over.append(shard.origin)
                    continue
                _check_alike(table, summary)
                _append(table, shard.name.as_posix(), options.prefix, file, advance)
                summary.notices += table.notices
                summary.title_lines += table.title_lines
        if refusals and not summary.read:
            raise refusals[0]
        file.seek(0)
        first = summary.read[0] if summary.read else Read(Format.JSONL, None)
        reading = ReadOptions(
            Format.JSONL, first.column, more_columns=first.more_columns, roles=options.reading.roles
        )
        with open_source(file, reading, corpus.name, set_aside) as source:
            yield source


def _check_alike(table: Table, summary: Summary) -> None:
    if table.text_name is None:  # It has no rows.
        return
    read = Read.of(table)
    if summary.read and read.columns != summary.read[0].columns:
        raise InputError(
            f"{table.name} has its comments in {listed(read.columns)}, and an earlier file in "
            f"{listed(summary.read[0].columns)}, so they do not make one table. Score them one at a time. "
            "With -o FOLDER, each gets an output of its own."
        )
    if read not in summary.read:
        summary.read.append(read)


def _append(table: Table, name: str, prefix: str, file: IO[bytes], progress: Callable[[], None]) -> None:
    added = pa.schema({prefix + _FILE_COLUMN: pa.string()})
    check_clash(table.schema.names, added.names, table.name)
    start = file.tell()
    with extending(file, Format.JSONL, table, added, exact=True) as write:
        for rows in table:
            check_clash(rows.keys, added.names, table.name)
            write(rows, pa.record_batch([strings([name] * len(rows.texts))], schema=added))
            progress()
    if file.tell() == start:
        table.source.check_none_set_aside()

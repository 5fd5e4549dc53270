"""Scoring a file of comments into another, in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from comity.corpus.judging import added_schema, judge
from comity.corpus.merging import merged
from comity.corpus.options import ScoreOptions
from comity.corpus.outputs import Output, Rejects, check_clash, check_output, named_output, writing
from comity.corpus.reporting.summary import Read, Summary
from comity.corpus.reporting.tallies import Tallies
from comity.corpus.shards import Corpus, corpus_in
from comity.corpus.texts import RowTexts
from comity.detector import Detector
from comity.errors import InputError
from comity.tables.fields import Field, other_fields
from comity.tables.formats import Format
from comity.tables.reader import find_format, is_archive, read_table
from comity.tables.source import File, Source, open_source
from comity.tables.table import Rows, Table, filtered, unit_of

Progress = Callable[[Summary], None]
"""Called after each chunk of rows. It may raise an exception to stop the job."""


def score_file(
    detector: Detector,
    file: File | Corpus,
    out: File,
    options: ScoreOptions | None = None,
    *,
    name: str | None = None,
    removed: File | None = None,
    rejects: Path | None = None,
    progress: Progress = lambda summary: None,
) -> Summary:
    """Copy the rows of `file` to `out`, adding a column for each label and one called `flagged`.

    Each is a path or an open binary file, which stays open. `name` stands for `file` in messages, and its
    extension gives the format. The files of a zip or a corpus become one table.

    A path is written whole or not at all, in the format of its extension. An open file gets TSV, JSON or JSON
    Lines if that is what was read, and otherwise CSV. `removed` takes the rows that a filter leaves out, and
    `rejects` those that cannot be read, if they are to be skipped.
    """
    options = options or ScoreOptions()
    notes, bad_rows = Summary(), Rejects(rejects)
    live = not isinstance(out, str | os.PathLike)  # Nobody sees a file before it is whole.
    with ExitStack() as stack:
        set_aside = stack.enter_context(bad_rows.opened(options.skip_bad_rows))
        if not isinstance(file, Corpus):
            source = stack.enter_context(open_source(file, options.reading, name, set_aside, live))
            if any(source.is_same_file(other) for other in (out, removed, rejects) if other is not None):
                raise InputError(f"The output would overwrite {source.name}. Give it another name.")
            if is_archive(source):
                file = corpus_in(source)
        if isinstance(file, Corpus):
            source = stack.enter_context(merged(file, options, set_aside, notes, progress))
        read_as = find_format(source)
        # Shards become a table, unless they are conversations, which a table would hold as JSON text.
        like = Format.CSV if notes.read and not notes.read[0].holds_messages else read_as
        outputs = [named_output(out, source.name, like, options, options.unchanged)]
        if removed is not None:
            outputs.append(named_output(removed, source.name, like, options, unchanged=False))
        summary = score_source(detector, source, outputs, options, progress)
    return replace(
        summary,
        read=notes.read or summary.read,
        notices=notes.notices + summary.notices,
        title_lines=notes.title_lines + summary.title_lines,
        passed_over=notes.passed_over,
        earlier_outputs=notes.earlier_outputs,
        set_aside=bad_rows.count,
    )


def score_source(
    detector: Detector,
    source: Source,
    outputs: Sequence[Output],
    options: ScoreOptions,
    progress: Progress,
    shards: int = 1,
) -> Summary:
    """Write the kept rows to the first of `outputs`, and the removed ones to the second, if there is one.

    `shards` is the number of files in the job that this one is part of.
    """
    for output in outputs:
        check_output(output, find_format(source), detector.labels, options)
    table = read_table(source, messages=True, bound_for=[output.format for output in outputs])
    if other_fields(table.text_fields) and any(output.format is Format.TEXT for output in outputs):
        raise InputError(
            "Plain text has room for only one text in a row. Write another format, such as .jsonl."
        )

    # A fault in the first rows is then reported before anything is written.
    chunks = _with_texts(table)
    first = list(islice(chunks, 1))
    added = added_schema(detector, options, table.text_fields, nested=any(rows.others for rows, _ in first))
    new_names = added.names if not options.kaggle and any(output.adds_columns for output in outputs) else []
    check_clash(table.schema.names, new_names, table.name)
    chunks = chain(iter(first), chunks)
    del first

    summary = Summary(outputs[0].format, [Read.of(table)], table.notices, title_lines=table.title_lines)
    summary.columns, summary.sheets = (
        table.schema.names if table.fields is None else table.fields,
        source.sheets,
    )
    summary.tallies = Tallies() if options.tally else None
    with ExitStack() as stack:
        writers = [stack.enter_context(writing(output, table, added, options)) for output in outputs]
        for rows, texts in chunks:
            check_clash(rows.keys, new_names, table.name)
            judgement = judge(detector, texts, options, added, writes_removed=len(outputs) > 1)
            masked = table.with_texts(rows, texts.edits(judgement.masked))
            for write, wanted in zip(writers, (judgement.kept, ~judgement.kept), strict=False):
                write(masked.kept(wanted), filtered(judgement.added, wanted))
            if source.is_live and not isinstance(out := outputs[0].file, str | os.PathLike):
                out.flush()
            summary.count(detector, rows, texts, judgement, table.name)
            summary.hear(texts.speakers, options.reading.roles)
            if judgement.unmeasured is None:
                summary.count_languages(detector, [texts.values[i] for i in judgement.worst.tolist()], shards)
            else:
                summary.unmeasured.update(filter(None, judgement.unmeasured))
            progress(summary)
        if not summary.rows:
            source.check_none_set_aside()
        if shards == 1:
            summary.check_roles(options.reading.roles)
    return summary


def _with_texts(table: Table) -> Iterator[tuple[Rows, RowTexts]]:
    """Yield the rows whose texts can all be read, and those texts."""
    comment, roles = (table.text_fields or [Field(())])[0], table.source.options.roles
    for rows in table:
        texts = RowTexts.of(rows.texts, comment, rows.others, roles)
        if texts.faults:
            for row, reason in texts.faults.items():
                content = (
                    rows.originals[row] if rows.originals else str(rows.cells.slice(row, 1).to_pylist()[0])
                )
                table.source.reject(rows.places[row], reason, content, unit=unit_of(table.format))
            rows = rows.kept(~np.isin(range(len(rows.places)), list(texts.faults)))
            texts = RowTexts.of(rows.texts, comment, rows.others, roles)
        yield rows, texts

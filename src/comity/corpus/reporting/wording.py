"""A job's summary in sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from comity.corpus.job import Job
from comity.corpus.outputs import REJECTS_SUFFIX
from comity.corpus.reporting.summary import Read, Summary
from comity.tables.columns import listed, quoted
from comity.tables.formats import TITLES, Format

_LISTED = 5


def summary(job: Job, done: Summary, seconds: float) -> Iterator[str]:
    name = _count(len(done.shards), "shard") if done.shards else job.name
    if done.read:
        yield f"Read {name} as {_read(done.read)}."
    if done.reused:
        yield f"Skipped {_count(done.reused, 'shard')} that an earlier run finished. They are counted here."
    if done.title_lines:
        yield f"Passed over {_count(done.title_lines, 'line')} above the header."
    if done.passed_over:
        files = _count(len(done.passed_over), "file")
        yield f"Passed over {files} with no comments: {_some(done.passed_over)}."
    if done.earlier_outputs:
        files = _count(len(done.earlier_outputs), "file")
        yield f"Passed over {files} that an earlier job wrote: {_some(done.earlier_outputs)}."
    share = f" ({done.flagged / done.rows:.1%})" if done.rows else ""
    scored = _count(done.rows, "comment")
    if done.texts > done.rows or any(read.holds_messages for read in done.read):
        scored = f"{_count(done.rows, 'row')}, with {_count(done.texts, 'text')},"
    yield f"Scored {scored} in {seconds:.1f} s: {done.flagged:,} flagged{share}."
    if done.flagged:
        yield "  " + ", ".join(f"{label} {count:,}" for label, count in done.by_label.items() if count)
    if done.unmeasured:
        yield _unmeasured(job, done)
    if isinstance(job.output, str):
        yield f"Wrote {_count(done.written, 'row')} to {job.output}."
    if job.removed is not None:
        yield f"Wrote {_count(done.removed, 'removed row')} to {job.removed}."
    if job.report is not None:
        yield f"Wrote the report to {job.report}."


def warnings(job: Job, done: Summary) -> Iterator[str]:
    """What even a quiet job says."""
    for notice in done.notices[:_LISTED]:
        yield f"Warning: {notice.message}"
    if len(done.notices) > _LISTED:
        yield f"Left out {_count(len(done.notices) - _LISTED, 'more warning')}."
    if done.rows > 1 and done.empty == done.rows:
        yield "Warning: every comment was empty. If they are in another column, name it with --text-column."
    if done.rows and (silent := done.silent(job.options.reading.roles)):
        yield f"Warning: no message has the role {listed(silent)}."
    if done.unread:
        advice = "" if job.options.unchanged else f" The column {job.options.prefix}unread_parts names them."
        rows = _count(done.unread, "row")
        yield f"Warning: images, tool calls or other parts that are not text were not read in {rows}.{advice}"
    if done.set_aside:
        place = f"the {REJECTS_SUFFIX} files in {job.output}" if done.shards else job.rejects
        yield f"Set aside {_count(done.set_aside, 'bad row')}. See {place} for the reasons."


def failures(done: Summary) -> str:
    return "\n".join([f"{_count(len(done.failures), 'shard')} could not be read:", *done.failures])


def _read(reads: Sequence[Read]) -> str:
    words = _some(list(dict.fromkeys(TITLES[read.format] for read in reads)))
    if all(read.format is Format.TEXT for read in reads):
        return f"{words}, with a comment on each line"
    columns = {quoted(column) for read in reads for column in read.columns}
    sheets = {quoted(read.sheet) for read in reads if read.sheet is not None}
    for lead, names in ((", with the comments in the column", columns), (" of the sheet", sheets)):
        words += f"{lead}{'s' * (len(names) > 1)} {_some(sorted(names))}" * bool(names)
    return words


def _unmeasured(job: Job, done: Summary) -> str:
    total, about = done.unmeasured.total(), "About " * done.estimated
    languages = _some([f"{code} {count:,}" for code, count in done.unmeasured.most_common()])
    advice = "" if job.options.unmeasured_language else " --unmeasured-language marks them in a column."
    return (
        f"{about}{_count(total, 'comment')} {'is' if total == 1 else 'are'} in a language that the "
        f"model was not measured on ({languages}), so abuse there may pass as clean.{advice}"
    )


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""Scoring the shards of a corpus into a folder, several at a time.

Shards are scored on threads. The model, compression and Arrow all work without the GIL, so threads share one
copy of the model, start at once, and cannot outlive a job that is killed.
"""

from __future__ import annotations

import os
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import BinaryIO

from comity.atomic import find_partials, replacing
from comity.corpus.ledger import Entry, Place
from comity.corpus.locking import locked
from comity.corpus.options import ScoreOptions
from comity.corpus.outputs import Output, Rejects, compressing, rejects_beside
from comity.corpus.reporting.summary import Summary
from comity.corpus.reporting.tallies import Tallies
from comity.corpus.scoring import Progress, score_source
from comity.corpus.shards import Corpus, Shard
from comity.detector import Detector
from comity.errors import InputError
from comity.tables.compression import split_suffix
from comity.tables.errors import NoCommentsError
from comity.tables.formats import Format, format_of
from comity.tables.reader import find_format

MOST_WORKERS = 4
"""Each shard in hand takes memory, and more threads would only wait for the GIL to parse their rows."""

_COMPARED_BYTES = 1 << 16


@dataclass(frozen=True)
class Plan:
    """Where a shard's rows go."""

    shard: Shard
    format: Format | None
    """None for the format that it is read in."""
    places: tuple[Place, ...]
    """For the kept rows, and for the removed ones if they are written."""

    @property
    def outputs(self) -> list[Path]:
        return [place.output for place in self.places]

    @property
    def rejects(self) -> Path:
        return rejects_beside(self.outputs[0], in_dataset=True)

    @property
    def files(self) -> list[Path]:
        return [*self.outputs, self.rejects, *(place.entry for place in self.places)]


def plan_outputs(corpus: Corpus, folder: Path, removed: Path | None, options: ScoreOptions) -> list[Plan]:
    """Name each shard's outputs, and check that none is another's."""
    plans, owners = [], dict[str, Shard]()
    for shard in corpus.shards:
        name, format = _output_name(shard.name, options)
        places = tuple(Place(root, root / name) for root in (folder, removed) if root is not None)
        for _, output in places:
            if (other := owners.setdefault(os.path.normcase(os.path.realpath(output)), shard)) is not shard:
                raise InputError(
                    f"{other.origin} and {shard.origin} would both be written to {output}. Rename one."
                )
        plans.append(Plan(shard, format, places))
    return plans


class FolderJob:
    """Scores the shards that an earlier run with the same `settings` did not finish."""

    def __init__(self, detector: Detector, options: ScoreOptions, settings: str, progress: Progress) -> None:
        self._detector, self._options, self._settings, self._progress = detector, options, settings, progress
        self._total = Summary(tallies=Tallies() if options.tally else None)
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._running: dict[Plan, Summary] = {}
        self._refusal: NoCommentsError | None = None
        self._partials: dict[Path, list[Path]] = {}
        self._shards = self._bytes = self._bytes_done = 0

    def run(self, plans: list[Plan], workers: int) -> Summary:
        self._partials = find_partials(file for plan in plans for file in plan.files)
        self._shards, self._bytes = len(plans), sum(plan.shard.size for plan in plans)
        # A shard whose output may be a user's own file is likely to stop the job, so it goes first.
        doubtful = {
            plan for plan in plans if any(p.output.exists() and not p.entry.exists() for p in plan.places)
        }
        for group in (doubtful, set(plans) - doubtful):
            self._run_all([plan for plan in plans if plan in group], workers)
        if self._refusal is not None and not (self._total.rows or self._total.failures):
            raise self._refusal
        total = self._total
        total.check_roles(self._options.reading.roles)
        total.shards = dict(sorted(total.shards.items()))
        for notes in (total.notices, total.passed_over, total.failures):
            notes.sort(key=str)
        total.read.sort(key=str)
        return total

    def _run_all(self, plans: list[Plan], workers: int) -> None:
        # The largest go first, so that no worker is left with one at the end.
        waiting = iter(sorted(plans, key=lambda plan: -plan.shard.size))

        def work() -> None:
            while not self._stopped.is_set() and (plan := next(waiting, None)):
                self._attempt(plan)

        with ThreadPoolExecutor(workers) as pool:
            try:
                for worker in as_completed([pool.submit(work) for _ in range(workers)]):
                    worker.result()
            except BaseException:
                self._stopped.set()
                raise

    def _attempt(self, plan: Plan) -> None:
        """Score a shard. Where bad rows are skipped, a shard that cannot be read does not stop the others."""
        for output in plan.outputs:
            output.parent.mkdir(parents=True, exist_ok=True)
        try:
            with locked(plan.outputs, lambda output: self._stop_if_asked()):
                summary, reused = self._bring_up_to_date(plan)
        except InputError as error:
            if isinstance(error, NoCommentsError) and plan.shard.may_lack_comments:
                self._refusal = self._refusal or error
                self._total.passed_over.append(plan.shard.origin)
            elif self._options.skip_bad_rows:
                self._total.failures.append(str(error))
            else:
                raise
            self._finish(plan, None, reused=False)
        else:
            self._finish(plan, summary, reused)

    def _bring_up_to_date(self, plan: Plan) -> tuple[Summary, bool]:
        """Return the shard's summary, and whether an earlier run had finished it."""
        for file in plan.files:
            for partial in self._partials.get(file, []):  # Its writer held the lock, and so has ended.
                partial.unlink(missing_ok=True)
        entry = Entry(plan.places, plan.rejects, plan.shard, self._settings)
        earlier = entry.finished(self._options.tally)
        try:
            summary = earlier or self._score(plan, entry)
        except NoCommentsError:
            if plan.shard.may_lack_comments:
                entry.discard()
            raise
        entry.finish(summary)
        return summary, earlier is not None

    def _score(self, plan: Plan, entry: Entry) -> Summary:
        options, rejects = self._options, Rejects(plan.rejects)
        with ExitStack() as renaming:
            drafts = {output: renaming.enter_context(replacing(output)) for output in plan.outputs}
            foreign = [output for output in drafts if output.is_file() and not entry.wrote(output)]

            def advance(done: Summary) -> None:
                for output in foreign:
                    _check_nothing_lost(output, drafts[output], whole=False)
                self._advance(plan, done)

            with ExitStack() as stack:
                set_aside = stack.enter_context(rejects.opened(options.skip_bad_rows))
                source = stack.enter_context(plan.shard.source(options.reading, set_aside))
                format = plan.format or find_format(source)
                kept, *removed = (
                    Output(stack.enter_context(compressing(draft, output)), format)
                    for output, draft in drafts.items()
                )
                outputs = [kept._replace(unchanged=options.unchanged), *removed]
                summary = score_source(self._detector, source, outputs, options, advance, self._shards)
            summary = replace(summary, set_aside=rejects.count)
            for output, draft in drafts.items():
                draft.flush()
                if output in foreign:
                    _check_nothing_lost(output, draft, whole=True)
            entry.prepare(summary, [Path(draft.name) for draft in drafts.values()])
        return summary

    def _stop_if_asked(self) -> None:
        if self._stopped.is_set():
            raise CancelledError

    def _advance(self, plan: Plan, done: Summary) -> None:
        self._stop_if_asked()
        with self._lock:
            self._running[plan] = done
            self._show()

    def _finish(self, plan: Plan, summary: Summary | None, reused: bool) -> None:
        with self._lock:
            self._running.pop(plan, None)
            self._bytes_done += plan.shard.size
            if summary is not None:
                self._total.add(plan.shard.name.as_posix(), summary)
                self._total.reused += reused
            self._show()

    def _show(self) -> None:
        parts = [self._total, *self._running.values()]
        read = sum(plan.shard.size * (done.share_read or 0) for plan, done in self._running.items())
        self._progress(
            Summary(
                rows=sum(part.rows for part in parts),
                flagged=sum(part.flagged for part in parts),
                share_read=(self._bytes_done + read) / max(self._bytes, 1),
            )
        )


def _check_nothing_lost(output: Path, draft: BinaryIO, whole: bool) -> None:
    """Refuse to replace a file that the ledger does not know, unless `draft` begins with all of its bytes.

    It does if the ledger was deleted, or the output cut short. Until it is `whole`, its start is compared.
    """
    with output.open("rb") as old, Path(draft.name).open("rb") as new:
        while theirs := old.read(_COMPARED_BYTES):
            ours = new.read(len(theirs))
            if ours != (theirs if whole else theirs[: len(ours)]):
                raise InputError(
                    f"The output would overwrite {output}, which no job wrote as it is now. "
                    "Move or delete that file, or write to another folder."
                )
            if not whole:
                return


def _output_name(name: PurePath, options: ScoreOptions) -> tuple[PurePath, Format | None]:
    """An output has its shard's name and format, unless another is asked for, or text must hold scores."""
    format, named = options.output_format, format_of(name.name)
    plain_text = (options.reading.format or named) is Format.TEXT
    if format is None and (options.kaggle or (plain_text and not options.changes_comments)):
        format = Format.CSV
    if format is None or format is named:
        return name, format
    stem, compression = split_suffix(name.name)
    if format in (Format.PARQUET, Format.XLSX):  # They compress themselves.
        compression = ""
    return name.with_name(f"{PurePath(stem).stem if named else stem}.{format}{compression}"), format

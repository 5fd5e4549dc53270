"""A whole run of `comity score`: files, folders and globs in, and a file or a folder out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from comity.atomic import find_partials, replacing
from comity.corpus.earlier import record_within, without_outputs
from comity.corpus.folder import MOST_WORKERS, FolderJob, plan_outputs
from comity.corpus.ledger import settings_digest
from comity.corpus.locking import locked
from comity.corpus.options import ScoreOptions
from comity.corpus.outputs import REJECTS_SUFFIX, rejects_beside
from comity.corpus.reporting import report
from comity.corpus.reporting.summary import Summary
from comity.corpus.scoring import Progress, score_file
from comity.corpus.shards import Corpus, find_corpus, is_corpus, name_of
from comity.detector import Detector, load
from comity.errors import InputError
from comity.tables.compression import split_suffix
from comity.tables.formats import format_of
from comity.text.language import language_of


@dataclass(frozen=True)
class Job:
    inputs: Sequence[str] | IO[bytes]
    output: str | IO[bytes]
    options: ScoreOptions
    removed: Path | None = None
    """A file or a folder, as `output` is, for the rows that a filter leaves out."""
    report: Path | None = None
    model: str = "balanced"
    policy: Path | None = None
    all_labels: bool = False
    threads: int | None = None

    def run(self, progress: Progress) -> Summary:
        render = None if self.report is None else report.renderer(self.report)
        if self.report is not None:
            self.report.parent.mkdir(parents=True, exist_ok=True)
        if (
            isinstance(self.inputs, Sequence)
            and isinstance(self.output, str)
            and _is_folder(self.output, self.inputs)
        ):
            summary = self._into_folder(self.inputs, Path(self.output), progress)
        else:
            summary = self._into_file(progress)
        if self.report is not None and render is not None:
            # Jobs on different shards may share the report's name, and then the last to end has it.
            with _claimed([self.report], lambda path: None), replacing(self.report) as file:
                file.write(render(summary, self.name, self.model))
        return summary

    @property
    def name(self) -> str:
        return "standard input" if not isinstance(self.inputs, Sequence) else name_of(self.inputs)

    @property
    def rejects(self) -> Path | None:
        """Where the bad rows of a job with one output go: beside it, or in this folder if it is a stream."""
        if not self.options.skip_bad_rows:
            return None
        if isinstance(self.output, str) and (Path(self.output).is_file() or not Path(self.output).exists()):
            return rejects_beside(Path(self.output), in_dataset=False)
        return Path(f"comity{REJECTS_SUFFIX}")

    def _into_file(self, progress: Progress) -> Summary:
        output = Path(self.output) if isinstance(self.output, str) else None
        written = [path for path in (output, self.removed, self.report, self.rejects) if path is not None]
        file: Corpus | str | IO[bytes]
        if not isinstance(self.inputs, Sequence):
            file, read = self.inputs, []
        elif is_corpus(self.inputs):
            file = without_outputs(find_corpus(self.inputs, written), self.inputs)
            read = file.files
        else:
            file, read = self.inputs[0], [Path(self.inputs[0])]
        self._check_apart(read, written)
        outputs = [path for path in (output, self.removed) if path is not None]
        with _claimed(outputs + ([self.rejects] if output and self.rejects else []), _refuse):
            summary = score_file(
                self._detector(),
                file,
                self.output,
                self.options,
                removed=self.removed,
                rejects=self.rejects,
                progress=progress,
            )
        if isinstance(file, Corpus) and isinstance(self.inputs, Sequence):
            record_within(file, self.inputs, outputs)
        return summary

    def _into_folder(self, inputs: Sequence[str], folder: Path, progress: Progress) -> Summary:
        reports = [] if self.report is None else [self.report]
        folders = [path for path in (folder, self.removed) if path is not None]
        corpus = without_outputs(find_corpus(inputs, folders + reports), inputs)
        plans = plan_outputs(corpus, folder, self.removed, self.options)
        self._check_apart(corpus.files, [*(output for plan in plans for output in plan.outputs), *reports])
        with ThreadPoolExecutor(1) as pool:
            # The language identifier needs more memory while it loads, so it loads before any rows do.
            pool.submit(language_of, "Reliable sources required")
            detector = self._detector()
        workers = min(detector.threads, len(plans), MOST_WORKERS)
        detector.threads //= workers
        settings = settings_digest(self.model, self.policy, self.all_labels, self.options)
        summary = FolderJob(detector, self.options, settings, progress).run(plans, workers)
        summary.passed_over = sorted({*summary.passed_over, *corpus.passed_over})
        summary.earlier_outputs = corpus.earlier_outputs
        return summary

    def _detector(self) -> Detector:
        return load(self.model, threads=self.threads, policy=self.policy, all_labels=self.all_labels)

    def _check_apart(self, read: Iterable[Path], written: Iterable[Path]) -> None:
        """Refuse, before any work, an output that is an input or another output."""
        taken = {os.path.realpath(path): path for path in (*read, self.policy) if path and path.is_file()}
        for path in written:
            if (real := os.path.realpath(path)) in taken:
                raise InputError(f"The output would overwrite {taken[real]}. Give it another name.")
            if path.is_file() or not path.exists():
                taken[real] = path


@contextmanager
def _claimed(files: Sequence[Path], when_taken: Callable[[Path], None]) -> Iterator[None]:
    """Lock the files, and remove what a job that was killed left of them."""
    with locked(files, when_taken):
        for partial in chain.from_iterable(find_partials(files).values()):
            partial.unlink(missing_ok=True)
        yield


def _refuse(output: Path) -> None:
    raise InputError(f"Another job is writing {output}. Wait for it to end, or give the output another name.")


def _is_folder(output: str, inputs: Sequence[str]) -> bool:
    """One file goes to one file, and a corpus to a folder, unless the output's name says otherwise."""
    path = Path(output)
    if path.is_dir() or output.endswith(("/", os.sep)):
        return True
    names_a_file = path.exists() or format_of(path.name) or split_suffix(path.name)[1]
    return not names_a_file and is_corpus(inputs)

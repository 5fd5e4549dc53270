"""The record of what jobs wrote. It lets a job resume, and tell its own outputs from a user's files.

An entry has the digests of a shard's outputs. It is written before they take their names, and counts only
while they match, so a run may be killed at any moment.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from comity.atomic import replacing
from comity.corpus.options import ScoreOptions
from comity.corpus.outputs import REJECTS_SUFFIX
from comity.corpus.reporting.summary import Summary
from comity.corpus.shards import Shard
from comity.model import storage

FOLDER = ".comity"
_FORMAT = 2
_DAMAGE = (ValueError, LookupError, TypeError)


def settings_digest(model: str, policy: Path | None, all_labels: bool, options: ScoreOptions) -> str:
    """A digest of everything but the input that decides the output. A manifest has its weights' checksums."""
    from comity.policy.file import preset_named  # It brings in Numba.

    folder, mode = storage.locate(model)
    contents = [file_digest(folder / storage.MANIFEST)]
    if policy is not None:
        contents.append(preset_named(policy) or hashlib.sha256(policy.read_bytes()).hexdigest())
    # The options that take a list are newer than some ledgers, and so count only where they are used.
    given = asdict(
        replace(options, tally=False), dict_factory=lambda pairs: {k: v for k, v in pairs if v != ()}
    )
    return _digest(json.dumps([contents, mode, all_labels, given]))


class Place(NamedTuple):
    """An output, and the folder whose ledger records it."""

    folder: Path
    output: Path

    @property
    def entry(self) -> Path:
        return self.folder / FOLDER / _digest(self.output.relative_to(self.folder).as_posix())[:24]


@dataclass(frozen=True)
class Record:
    """What an entry holds."""

    shard: str
    input: str = ""
    settings: str = ""
    files: list[str | None] = field(default_factory=list)
    """The digests of the outputs, and last of the file of bad rows."""
    replaced: list[str] = field(default_factory=list)
    """Those of the earlier outputs, until the new ones have taken their names."""
    summary: dict[str, Any] | None = None

    def write(self, place: Place) -> None:
        place.entry.parent.mkdir(exist_ok=True)
        with replacing(place.entry) as file:
            file.write(json.dumps({"format": _FORMAT, **vars(self)}).encode())


def shard_behind(place: Place) -> str | None:
    """The name of the shard that a file was written from, if it is an output."""
    with suppress(OSError, *_DAMAGE):
        record = _parsed(json.loads(place.entry.read_bytes()), [place.output])
        if file_digest(place.output) in (*record.files, *record.replaced):
            return record.shard
    return None


class Entry:
    """The ledger's entry for one shard. The folder of each of its outputs has a copy."""

    def __init__(self, places: Sequence[Place], rejects: Path, shard: Shard, settings: str) -> None:
        # Size and time can stay the same when content changes, and reading costs little beside scoring.
        with shard.open() as file:
            self._key = (shard.name.as_posix(), _content_digest(file), settings)
        self._places, self._rejects = places, rejects
        self._files = [*(place.output for place in places), rejects]
        self._records = [record for place in places if (record := self._read(place))]
        self._digests = list(map(file_digest, self._files))
        known = {digest for record in self._records for digest in (*record.files, *record.replaced)}
        self._own = {
            file: digest
            for file, digest in zip(self._files, self._digests, strict=True)
            if digest is not None and digest in known
        }

    def wrote(self, file: Path) -> bool:
        """Whether an output is there, and is as some run left it."""
        return file in self._own

    def finished(self, tally: bool) -> Summary | None:
        """The shard's summary, if its outputs are those that this run would write."""
        for record in self._records:
            if (record.shard, record.input, record.settings) == self._key and record.files == self._digests:
                with suppress(*_DAMAGE):
                    summary = Summary.from_json(record.summary or {})
                    return None if tally and summary.tallies is None else summary
        return None

    def prepare(self, summary: Summary, drafts: Sequence[Path]) -> None:
        """Record the files that are about to become the outputs."""
        self._digests = list(map(file_digest, [*drafts, self._rejects]))
        self._write(summary, list(self._own.values()))

    def finish(self, summary: Summary) -> None:
        self._write(summary, [])

    def discard(self) -> None:
        """Remove the entry, and the files that it wrote."""
        for file in (*self._own, *(place.entry for place in self._places)):
            file.unlink(missing_ok=True)

    def _write(self, summary: Summary, replaced: list[str]) -> None:
        record = Record(*self._key, self._digests, replaced, json.loads(json.dumps(summary.as_json())))
        if (records := [record] * len(self._places)) != self._records:
            for place in self._places:
                record.write(place)
            self._records = records

    def _read(self, place: Place) -> Record | None:
        with suppress(FileNotFoundError, *_DAMAGE):  # A damaged entry only costs the work.
            stored = json.loads(place.entry.read_bytes())
            if "sizes" in stored:
                old_rejects = place.output.with_name(place.output.name + REJECTS_SUFFIX)
                if old_rejects.is_file() and old_rejects.stat().st_size == stored["sizes"][-1]:
                    old_rejects.replace(self._rejects)
            return _parsed(stored, self._files[:-1], self._rejects)
        return None


def _parsed(stored: dict[str, Any], outputs: Sequence[Path], rejects: Path | None = None) -> Record:
    """Read an entry. One of format 1 knew its files by their sizes."""
    if "sizes" not in stored:
        return Record(*(stored[name] for name in Record.__dataclass_fields__))
    key, (*sizes, rejects_size) = stored["key"], stored["sizes"]

    def digest(file: Path | None, size: int | None) -> str | None:
        if file is not None and file.is_file() and file.stat().st_size == size:
            return file_digest(file)
        return None if size is None else "changed"

    digests = [*map(digest, [*outputs, None], sizes), digest(rejects, rejects_size)]
    return Record(key["shard"], key["input"], key["settings"], digests, [], stored["summary"])


def file_digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return _content_digest(file)


def _content_digest(file: IO[bytes]) -> str:
    digest: str = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return digest


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()

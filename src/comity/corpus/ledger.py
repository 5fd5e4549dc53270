"""The record of finished shards, which lets a job go on where an earlier run stopped.

An entry is removed before its shard is written and added after, so a run may be killed at any moment.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from comity.atomic import replacing
from comity.corpus.options import ScoreOptions
from comity.corpus.shards import Shard
from comity.corpus.summary import Summary
from comity.model import storage

FOLDER = ".comity"
_FORMAT = 1


def settings_digest(model: str, policy: Path | None, all_labels: bool, options: ScoreOptions) -> str:
    """A digest of everything but the input that decides the output. A manifest has its weights' checksums."""
    folder, mode = storage.locate(model)
    files = [folder / storage.MANIFEST, *([] if policy is None else [policy])]
    contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    return _digest(json.dumps([contents, mode, all_labels, asdict(replace(options, tally=False))]))


class Entry:
    """The ledger's entry for one shard, whose rows go to `outputs`."""

    def __init__(self, path: Path, shard: Shard, settings: str, outputs: Sequence[Path]) -> None:
        # Size and time can stay the same when content changes, and reading costs little beside scoring.
        with shard.open() as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        self._path, self._outputs = path, outputs
        self._key = {
            "format": _FORMAT,
            "shard": shard.name.as_posix(),
            "input": content,
            "settings": settings,
        }

    @staticmethod
    def path_for(folder: Path, output: Path) -> Path:
        return folder / FOLDER / _digest(output.relative_to(folder).as_posix())[:24]

    def finished(self, tally: bool) -> Summary | None:
        """The shard's summary, if its outputs are those that this run would write."""
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["key"] != self._key or stored["sizes"] != self._sizes():
                return None
            summary = Summary.from_json(stored["summary"])
        except (
            FileNotFoundError,
            ValueError,
            LookupError,
            TypeError,
        ):  # A damaged entry only costs the work.
            return None
        return None if tally and summary.tallies is None else summary

    def begin(self) -> None:
        self._path.unlink(missing_ok=True)

    def finish(self, summary: Summary) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with replacing(self._path) as file:
            file.write(
                json.dumps({"key": self._key, "sizes": self._sizes(), "summary": summary.as_json()}).encode()
            )

    def _sizes(self) -> list[int | None]:
        return [output.stat().st_size if output.is_file() else None for output in self._outputs]


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()

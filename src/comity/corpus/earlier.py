"""Leaving the outputs of earlier jobs out of a corpus, whose rows they would double."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from comity.corpus.ledger import FOLDER, Place, Record, file_digest, shard_behind
from comity.corpus.shards import Corpus, Shard, absolute, base_of


def without_outputs(corpus: Corpus, paths: Sequence[str]) -> Corpus:
    """Leave out the outputs that lie in a folder below one of `paths`, or beside the shards they came from.

    A corpus of nothing but outputs is read, since that is how one job feeds the next.
    """
    bases = {absolute(base_of(path)) for path in paths}
    has_ledger = cache(lambda folder: (folder / FOLDER).is_dir())
    outputs: dict[Shard, tuple[Path, str]] = {}
    for shard in corpus.shards:
        if shard.path is not None:
            for folder in filter(has_ledger, shard.path.parents):
                if (name := shard_behind(Place(folder, shard.path))) is not None:
                    outputs[shard] = folder, name
    sources = {shard.name.as_posix() for shard in corpus.shards if shard not in outputs}
    left_out = {
        shard
        for shard, (folder, name) in outputs.items()
        if name in sources or (sources and folder not in bases and not bases.isdisjoint(folder.parents))
    }
    shards = [shard for shard in corpus.shards if shard not in left_out]
    return replace(corpus, shards=shards, earlier_outputs=sorted(shard.origin for shard in left_out))


def record_within(corpus: Corpus, paths: Sequence[str], outputs: Sequence[Path]) -> None:
    """Record those outputs of a job with no folder that a later search of `paths` would find."""
    searched = {absolute(base_of(path)) for path in paths if not Path(path).is_file()}
    for output in map(absolute, outputs):
        if output.is_file() and not searched.isdisjoint(output.parents):
            record = Record(corpus.shards[0].name.as_posix(), files=[file_digest(output)])
            record.write(Place(output.parent, output))

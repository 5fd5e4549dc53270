"""What the teacher trains on in one round: rows drawn from each source, in one shuffled order."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from comity.errors import InputError
from comity.text.arrays import Floats, Int64s
from comity.training.data.drawing import Indices, SourceRows
from comity.training.data.mixing import Mix


@dataclass(frozen=True)
class Rows:
    texts: list[str]
    targets: Floats  # (rows, labels); NaN where unknown
    weights: Floats
    lines: Int64s  # Which learned scale and offset each row takes, from 1; 0 for none.
    heads: Int64s  # Which head of its own each row has, from 1; 0 for none.

    @classmethod
    def of(cls, parts: list[SourceRows], mix: Mix) -> Self:
        texts = [text for each in parts for text in each.data.texts]
        if not texts:
            raise InputError("The teacher has nothing to train on. Give `rounds` to a source with labels.")
        sizes, heads = [len(each.data.texts) for each in parts], ["", *mix.sources.heads]
        weights = [each.source.weight * each.weights for each in parts]
        rows = cls(
            texts,
            np.concatenate([each.data.targets for each in parts]),
            np.concatenate(weights).astype(np.float32),
            np.repeat([each.line for each in parts], sizes),
            np.repeat([heads.index(each.source.head) for each in parts], sizes),
        )
        return rows.take(np.random.default_rng(mix.seed).permutation(len(texts)))

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Indices) -> Self:
        columns = (self.targets[rows], self.weights[rows], self.lines[rows], self.heads[rows])
        return type(self)([self.texts[row] for row in rows], *columns)

    def digest(self) -> str:
        """It covers the texts as they were read, so a change to the normaliser does not void a run."""
        state = hashlib.sha256("\0".join(self.texts).encode(errors="surrogatepass"))
        for array in (np.nan_to_num(self.targets, nan=-1), self.weights, self.lines, self.heads):
            state.update(np.ascontiguousarray(array, "<f4").data)
        return state.hexdigest()


def rounds_of(mix: Mix) -> list[Rows]:
    """With no `rounds` in the list, there is one of all labelled rows."""
    whole = [[each.taken(each.data.counted()) for each in mix.sets if each.labelled.any()]]
    return [Rows.of(parts, mix) for parts in mix.drawn() or whole]

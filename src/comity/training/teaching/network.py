"""The teacher's network: a pretrained encoder with adapters, mean-pooled, under linear heads."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from comity.model.reading import for_training
from comity.scorers.tokenizer import Pieces
from comity.text.arrays import Int32s
from comity.text.batch import batches
from comity.training.networks.learner import on_device
from comity.training.networks.pretrained import Pretrained, name_of
from comity.training.settings import Taught
from comity.training.teaching.adapters import Adapted
from comity.training.teaching.layers import Layer

_HEAD_SHARE = 0.7  # Of a long text's tokens, those that come from its start. The rest are its last.


class Tokeniser:
    """Cleaned text as token ids. A character with no token, such as 🖕, is spelled by its Unicode name."""

    def __init__(self, description: str, longest: int) -> None:
        self._pieces, self._longest = Pieces(description), longest
        model = json.loads(description)["model"]
        known = {piece for piece, _ in model["vocab"]} if model["type"] == "Unigram" else None
        self._spellings = _Spellings(known)

    def __call__(self, texts: Sequence[str]) -> list[Int32s]:
        cleaned = [text for batch in batches(texts) for text in for_training(batch).texts()]
        ids, offsets = self._pieces([text.translate(self._spellings) for text in cleaned])
        return [self._pieces.framed(self._cut(each)) for each in np.split(ids, offsets[1:])[:-1]]

    def _cut(self, ids: Int32s) -> Int32s:
        head = int(_HEAD_SHARE * self._longest)
        return ids if len(ids) <= self._longest else np.concatenate([ids[:head], ids[head - self._longest :]])


class _Spellings(dict[int, str]):
    def __init__(self, known: set[str] | None) -> None:
        self._known = known

    def __missing__(self, point: int) -> str:
        character = chr(point)
        kept = self._known is None or character in self._known or character.isascii()
        self[point] = character if kept else f" {name_of(character)} "
        return self[point]


class TeacherNetwork(nn.Module):
    def __init__(self, settings: Taught, pretrained: Pretrained, labels: int, heads: int) -> None:
        """It takes over the pretrained encoder."""
        super().__init__()
        self.pretrained, width = pretrained, pretrained.rows.shape[1]
        self.tokenise = Tokeniser(pretrained.tokenizer, min(settings.teacher_window, pretrained.longest))
        encoder = pretrained.encoder.eval().requires_grad_(False)
        self.embeddings, blocks = encoder.embeddings, encoder.encoder.layer
        frozen = int(settings.teacher_frozen * len(blocks))
        ranks = [0] * frozen + [settings.teacher_rank] * (len(blocks) - frozen)
        self.layers: Any = nn.ModuleList(Layer(blocks.pop(0), rank) for rank in ranks)
        # A few features of a pretrained encoder dwarf the others, so the heads read standardised ones.
        self.centre, self.spread = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.ones(width))
        self.heads = nn.Parameter(torch.zeros(heads, width, labels))
        self.bias = nn.Parameter(torch.zeros(heads, 1, labels))

    def forward(self, texts: Sequence[Int32s]) -> Tensor:
        """Return (heads, texts, labels) logits. The first head is shared, and the others are added to it."""
        states, present = self._states(texts)
        mean = (states * present[..., None]).sum(1) / present.sum(1, keepdim=True)  # (texts, width)
        with torch.autocast(mean.device.type, enabled=False):
            return (mean - self.centre) / self.spread @ self.heads + self.bias

    @torch.no_grad()
    def calibrate(self, texts: Sequence[Int32s]) -> None:
        """Measure the activations of the pretrained encoder on a sample."""
        present = on_device(self, _present(texts))

        def observe(layer: Adapted, inputs: tuple[Tensor]) -> None:
            layer.observe(inputs[0][present.flatten()])

        hooks = [
            each.register_forward_pre_hook(observe) for each in self.modules() if isinstance(each, Adapted)
        ]
        states = self._states(texts)[0][present]
        for hook in hooks:
            hook.remove()
        self.centre.copy_(states.mean(0))
        self.spread.copy_(states.std(0).clamp(min=states.std(0).median()))

    def _states(self, texts: Sequence[Int32s]) -> tuple[Tensor, Tensor]:
        mask = _present(texts)
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(texts)
        vectors = on_device(self, self.pretrained.rows[ids] * self.pretrained.scales[ids])
        states, present = self.embeddings(inputs_embeds=vectors).flatten(0, 1), on_device(self, mask)
        for layer in self.layers:
            states = layer(states, present)
        return states.float().view(*mask.shape, -1), present


def _present(texts: Sequence[Int32s]) -> Any:
    """Return (texts, tokens) flags that tell tokens from padding."""
    sizes = np.array(list(map(len, texts)))
    return np.arange(sizes.max()) < sizes[:, None]


def micro_batches(texts: Sequence[Int32s], tokens: int) -> list[list[int]]:
    """Group texts of like length, so that each group has about that many tokens with its padding."""
    groups: list[list[int]] = []
    for row in np.argsort(list(map(len, texts)), kind="stable").tolist():
        if not groups or (len(groups[-1]) + 0.5) * len(texts[row]) > tokens:
            groups.append([])
        groups[-1].append(row)
    return groups

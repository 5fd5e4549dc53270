"""The teacher's loss. Each set draws its own line between toxic and clean, and knows only some labels."""

import torch
from torch import Tensor, nn

from comity.training.data.sources import Sources
from comity.training.networks.learner import on_device
from comity.training.teaching.rows import Rows

_LINE_GAIN = 30.0  # Lets a line's few numbers learn faster than the encoder.
_LINE_PENALTY = 0.002  # Holds a line to the shared one where its rows say little.
_RARE_WEIGHT = 0.05  # Of the 0 that stands in for an unknown rare label.
_FIRST_LABEL_WEIGHT = 2.0


class TeacherObjective(nn.Module):
    def __init__(self, sources: Sources) -> None:
        super().__init__()
        labels, index = sources.labels, sources.labels.index
        self.subtypes = {index(label): list(map(index, kinds)) for label, kinds in sources.subtypes.items()}
        self.rare = nn.Buffer(torch.tensor([label in sources.rare for label in labels]), persistent=False)
        # For each line and label, the logarithm of a scale and an offset.
        self.lines = nn.Parameter(torch.zeros(len(sources.lines), 2, len(labels)))

    def forward(self, logits: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
        """From the network's (heads, rows, labels) logits, return the summed loss and each row's logits."""
        lines = nn.functional.pad(_LINE_GAIN * self.lines, (0, 0, 0, 0, 1, 0))[on_device(self, rows.lines)]
        shared = logits[0] * (lines[:, 0] / 3).exp() + lines[:, 1]  # (rows, labels)
        heads = on_device(self, rows.heads)
        own = shared + logits[heads, torch.arange(len(rows))] * (heads > 0)[:, None]
        targets, weights = self.completed(on_device(self, rows.targets), shared.detach().sigmoid())
        weights[:, 0] *= _FIRST_LABEL_WEIGHT
        cells = _cross_entropy(shared, targets) + _cross_entropy(own, targets) * (heads > 0)[:, None]
        losses = (cells * weights).sum(1) + _LINE_PENALTY * lines.square().sum((1, 2))
        return (losses * on_device(self, rows.weights)).sum(), own.detach()

    def completed(self, targets: Tensor, predicted: Tensor) -> tuple[Tensor, Tensor]:
        """Return a target and a weight for every row and label.

        A set that is labelled only for hate says nothing of other rudeness. Its `toxic` is the highest of its
        subtypes, each as it is labelled or else as the teacher predicts it.
        """
        targets = targets.clone()
        for label, subtypes in self.subtypes.items():
            given = targets[:, subtypes]
            highest = torch.where(given.isnan(), predicted[:, subtypes], given).amax(1)
            implied = targets[:, label].isnan() & ~given.isnan().all(1)
            targets[:, label] = torch.where(implied, highest, targets[:, label])
        return targets.nan_to_num(), torch.where(targets.isnan(), _RARE_WEIGHT * self.rare, 1.0)


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return nn.functional.softplus(logits) - targets * logits

"""What the training loop minimises: a learner's loss, with windows pooled and each source's offset added."""

import numpy as np
import torch
from torch import Tensor, nn

from comity.model.reading import Windows
from comity.text.batch import Batch
from comity.text.tokenising.words import split_batch
from comity.training.data.examples import Examples
from comity.training.networks.learner import Learner, on_device, pool_windows
from comity.training.settings import Fitting

_LEAST_PROBABILITY = 1e-5
_OFFSET_RATE = 0.01  # Offsets learn at this rate, whatever the learner's.
_WINDOW_SHARPNESS = 3.0  # Scoring takes the worst window. A softer maximum lets the others learn too.


class Objective(nn.Module):
    """Each set draws its own line between toxic and clean. An offset learns it, and is not exported."""

    def __init__(
        self, learner: Learner, settings: Fitting, labels: int, groups: list[int], windows: Windows | None
    ) -> None:
        """The offsets of lines in the same one of `groups` add up to 0."""
        super().__init__()
        self.learner, self.settings, self.windows = learner, settings, windows
        self.heads_as_one = False  # One head can then make up for what another cannot learn.
        same = torch.tensor(groups)[:, None] == torch.tensor(groups)
        centring = torch.eye(len(groups)) - same / same.sum(1, keepdim=True)
        gain = _OFFSET_RATE / max(settings.learning_rate, 1e-6)
        self.centring = nn.Buffer(nn.functional.pad(gain * centring, (0, 0, 1, 0)), persistent=False)
        self.offsets = nn.Parameter(torch.zeros(len(groups), labels), requires_grad=bool(groups))

    def logits(self, batch: Batch) -> Tensor:
        """Return (heads, comments, labels) logits."""
        if self.windows is None:
            return self.learner.forward(batch)
        windows, firsts = self.windows.texts(batch)
        worded = np.flatnonzero(np.diff(split_batch(windows)[1]))
        logits = self.learner(windows.take(worded))
        return pool_windows(logits, np.searchsorted(worded, firsts), _WINDOW_SHARPNESS, to_maximum=True)

    def line_offsets(self) -> Tensor:
        """Return (1 + lines, labels) offsets. The first row, for sources with no line, is 0."""
        return self.centring @ self.offsets

    def forward(self, examples: Examples) -> Tensor:
        """Return a loss for each comment."""
        offsets = self.line_offsets()[on_device(self, examples.lines)]
        logits, targets = self.logits(examples.batch) + offsets, on_device(self, examples.targets)
        if self.heads_as_one:
            logits = logits.mean(0, keepdim=True)
        losses = self.losses(logits, targets)
        if self.settings.huber:  # Cross-entropy hardly tells 0.001 from 0.01, and a ranking has to.
            soft = (targets > 0) & (targets < 1)
            wanted = targets.nan_to_num().logit(_LEAST_PROBABILITY).expand_as(logits)
            gaps = nn.functional.huber_loss(logits.float(), wanted, reduction="none")
            losses = losses + self.settings.huber * (gaps * soft).mean((0, 2))
        return losses

    def losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """(heads, comments, labels) logits to a loss for each comment. An unknown label adds nothing."""
        known, targets = ~targets.isnan(), targets.nan_to_num()
        if self.settings.task == "classes":  # Clean is the class whose logit is always 0.
            return (nn.functional.pad(logits, (0, 1)).logsumexp(-1) - (logits * targets).sum(-1)).mean(0)
        if self.settings.loss == "hinge":
            cells = targets * (1 - logits).relu().square() + (1 - targets) * (1 + logits).relu().square()
        else:
            cells = nn.functional.softplus(logits) - targets * logits
        emphasis = torch.ones(targets.shape[1], device=targets.device)
        emphasis[0] = self.settings.first_label_weight
        return (cells * known * emphasis / emphasis.mean()).mean((0, 2))

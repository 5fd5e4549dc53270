"""The encoders and poolings of the papers' networks.

Each takes states of shape (B, T, C), padded at the end, and the (B,) lengths. Padding never reaches a result.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

K_MAX = 8
_VDCNN_PAIRS = {9: (1, 1, 1, 1), 17: (2, 2, 2, 2), 29: (5, 5, 2, 2), 49: (8, 8, 5, 3)}
_FAR_BELOW = -1e4


def real(states: Tensor, lengths: Tensor, dim: int = 1) -> Tensor:
    """(B, T): which positions along `dim` are not padding."""
    return torch.arange(states.shape[dim], device=states.device) < lengths[:, None]


class Convolution(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        self.convolve, self.width = nn.Conv1d(width, channels, 3, padding=1), channels

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x = x * real(x, lengths)[..., None]
        return self.convolve(x.transpose(1, 2)).relu().transpose(1, 2), lengths


class Bidirectional(nn.Module):
    """Two one-way layers, the second on each text reversed. On a CPU this is far faster than packing."""

    def __init__(self, cell: str, width: int, units: int) -> None:
        super().__init__()
        kind = nn.LSTM if cell == "lstm" else nn.GRU
        self.ahead, self.behind, self.width = kind(width, units), kind(width, units), 2 * units

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x = x.transpose(0, 1)  # (T, B, C)
        steps, texts = (torch.arange(size, device=x.device) for size in x.shape[:2])
        mirrored = torch.where(steps[:, None] < lengths, lengths - 1 - steps[:, None], steps[:, None])
        places = (mirrored * x.shape[1] + texts).flatten()

        def reverse(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, places).view_as(states)

        states = torch.cat([self.ahead(x)[0], reverse(self.behind(reverse(x))[0])], dim=2)
        return states.transpose(0, 1), lengths  # (B, T, 2 * units)


class Vdcnn(nn.Module):
    """Four stages of convolution pairs. Each after the first halves the length and doubles the width."""

    def __init__(self, width: int, channels: int, depth: int, shortcuts: bool) -> None:
        super().__init__()
        self.first = nn.Conv1d(width, channels, 3, padding=1)
        self.pairs = nn.ModuleList()
        self.width = channels
        for stage, count in enumerate(_VDCNN_PAIRS[depth]):
            for _ in range(count):
                self.pairs.append(_Pair(self.width, channels << stage, shortcuts))
                self.width = channels << stage

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        x = self.first((x * real(x, lengths)[..., None]).transpose(1, 2))  # (B, C, T)
        x = x * real(x, lengths, 2)[:, None]
        for pair in self.pairs:
            x, lengths = pair(x, lengths)
        return x.transpose(1, 2), lengths


class _Pair(nn.Module):
    def __init__(self, width: int, channels: int, shortcut: bool) -> None:
        super().__init__()
        self.halves = channels > width
        self.first, self.second = (
            nn.Sequential(_near_identity(source, channels), nn.BatchNorm1d(channels))
            for source in (width, channels)
        )
        self.shortcut = (
            (nn.Conv1d(width, channels, 1) if self.halves else nn.Identity()) if shortcut else None
        )

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        if self.halves:  # States are not negative here, so the zeros of the padding never win.
            x, lengths = nn.functional.max_pool1d(x, 3, 2, 1), (lengths + 1) // 2
        mask = real(x, lengths, 2)[:, None].to(x.dtype)
        x = x * mask if self.halves else x
        y = self.second(self.first(x).relu() * mask)
        return (y if self.shortcut is None else y + self.shortcut(x)).relu() * mask, lengths


def _near_identity(source: int, channels: int) -> nn.Conv1d:
    """A deep stack of random convolutions scrambles its input, and takes many epochs to recover from that."""
    layer, outputs = nn.Conv1d(source, channels, 3, padding=1, bias=False), torch.arange(channels)
    with torch.no_grad():
        layer.weight *= 0.3
        layer.weight[outputs, outputs % source, 1] += 1
    return layer


class Pooling(nn.Module):
    """(B, T, C) to (B, `width`)."""

    def __init__(self, kind: str, width: int) -> None:
        super().__init__()
        self.kind, self.channels = kind, width
        self.width = width * {"max-mean": 2, "k-max": K_MAX}.get(kind, 1)
        self.weigh = nn.Linear(width, 1) if kind == "weighted" else nn.Identity()
        self.ask = nn.Linear(width, width) if kind == "attention" else nn.Identity()

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        mask = real(x, lengths)[..., None].to(x.dtype)  # (B, T, 1)
        penalty = (1 - mask) * _FAR_BELOW
        match self.kind:
            case "last":
                return self._last(x, lengths)
            case "k-max":
                return _k_max(x * mask + penalty)
            case "attention" | "weighted":
                if self.kind == "weighted":
                    scores = self.weigh(x)
                else:  # Scaled dot products with a query made from the final states.
                    scores = x @ self.ask(self._last(x, lengths))[..., None] / self.channels**0.5
                return torch.sum((scores + penalty).softmax(1) * x, dim=1)
        pooled = []
        if "max" in self.kind:
            pooled.append((x + penalty).max(1).values)
        if "mean" in self.kind:
            pooled.append((x * mask).sum(1) / mask.sum(1))
        return torch.cat(pooled, dim=1)

    def _last(self, x: Tensor, lengths: Tensor) -> Tensor:
        """The state in which each direction ends."""
        half = self.channels // 2
        ends = (lengths - 1)[:, None, None].expand(-1, 1, half)
        return torch.cat([x[..., :half].gather(1, ends)[:, 0], x[:, 0, half:]], dim=1)


def _k_max(x: Tensor) -> Tensor:
    """Each channel's highest values in their order in the text, with zeros after those of a short one."""
    x = nn.functional.pad(x.transpose(1, 2).float(), (0, K_MAX), value=_FAR_BELOW)  # (B, C, T + k)
    earlier_wins_ties = torch.arange(x.shape[2], device=x.device) * 1e-4
    places = (x - earlier_wins_ties).topk(K_MAX).indices.float().sort().values.long()
    chosen = x.gather(2, places)
    return (chosen * (chosen > _FAR_BELOW / 2)).flatten(1)


def head(width: int, dense: tuple[int, ...], dropout: float, prior: Tensor) -> nn.Sequential:
    sizes = (width, *dense)
    layers: list[nn.Module] = []
    for source, size in pairwise(sizes):
        layers += [linear := nn.Linear(source, size), nn.ReLU()]
        nn.init.kaiming_uniform_(linear.weight)
    output = nn.Linear(sizes[-1], len(prior))
    output.bias = nn.Parameter(prior.clone())
    return nn.Sequential(nn.Dropout(dropout), *layers, output)

"""What the trainer and the exporter ask of a network."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

State = tuple[Tensor, ...]  # each (layers, scenes * anything, channels)


@dataclass(frozen=True)
class Regime:
    """How a network is best trained."""

    scenes: int  # in a batch
    strides: int  # of each scene
    new_scenes: float  # mixed for each update
    pool: int  # the latest scenes, from which batches are drawn
    last_pool: int  # the size that the pool may grow to, late in the run
    learning_rate: float
    lookahead_odds: tuple[float, ...]  # of each look-ahead that it supports, in strides


class Network(nn.Module, ABC):
    regime: Regime

    @property
    def max_lookahead(self) -> int:
        return len(self.regime.lookahead_odds) - 1

    @abstractmethod
    def forward(
        self, features: Sequence[Tensor], lookahead: int, state: State | None = None
    ) -> tuple[Tensor, State]:
        """features: each (strides, scenes, ...). `lookahead` counts strides.

        Returns logits for the steps of all but the last `lookahead` strides, (steps, scenes, AZIMUTHS),
        and the state after the last stride.
        """

    @abstractmethod
    def optimizers(self) -> list[torch.optim.Optimizer]: ...

    def varied(
        self, rng: np.random.Generator, features: list[np.ndarray], targets: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """One scene, as another that is just as likely."""
        return features, targets


def future(lstm: nn.LSTM, x: Tensor, ahead: int, now: slice) -> Tensor:
    """Latency control: for each of the frames `now`, a fresh backward run from `ahead` frames later.

    x: (frames, batch, channels). Returns (frames now, batch, units).
    """
    windows = torch.stack([x[later:][now] for later in range(ahead, -1, -1)])
    return lstm(windows.flatten(1, 2))[1][0].view(*windows.shape[1:3], -1)

"""Trains a direction network on scenes that are mixed as it goes.

Mixing a scene costs more than learning from it once, so each is replayed from a sliding pool.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from voxloc.maps.directions.steering import AZIMUTHS
from voxloc_training.examples import Example, tracked_f1
from voxloc_training.networks import Network
from voxloc_training.networks.base import State, batched, carry_some

_SETTLING_STEPS = 8  # after a cut, which the network cannot have seen coming
_SUMMIT = 0.88  # the target in the cell nearest to a talker is at least this
_CENTRING = 1.2  # the cost of a peak that is one cell off, in nats


@torch.no_grad()
def predict(network: Network, example: Example, lookahead: int | None = None) -> np.ndarray:
    """(steps, outputs) scores, less the look-ahead's strides. By default that is the longest."""
    features = [batched([feature], network) for feature in example.features]
    logits, _ = network(features, network.max_lookahead if lookahead is None else lookahead)
    return logits[:, 0].sigmoid().cpu().numpy()


def off_centre(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """How far the voices' peaks lie from their talkers, in cells, summed. Each is (steps, scenes, outputs).

    Cross-entropy hardly minds a fraction of a cell, and users do. A peak counts as far as it is reported.
    """
    step, scene, cell = torch.nonzero(targets[..., :AZIMUTHS] > _SUMMIT, as_tuple=True)
    offsets = torch.arange(-2, 3, device=logits.device)
    around = step[:, None], scene[:, None], (cell[:, None] + offsets) % AZIMUTHS
    scores = logits[around].sigmoid() + 1e-6
    found, true = ((x * offsets).sum(dim=1) / x.sum(dim=1) for x in (scores, targets[around]))
    distance = functional.smooth_l1_loss(found, true, reduction="none", beta=0.05)
    return (distance * weights[step, scene, cell] * scores.detach().amax(dim=1)).sum()


class _Lesson(NamedTuple):
    features: list[np.ndarray]  # each (strides, ...)
    labels: np.ndarray  # as `Example.labels` gives them

    def excerpt(self, rng: np.random.Generator, strides: int) -> "_Lesson":
        whole = len(self.features[0])
        start, size = rng.integers(whole - strides + 1), len(self.labels) // whole
        labels = self.labels[start * size : (start + strides) * size].copy()
        if start:
            labels[:_SETTLING_STEPS, 1] *= np.arange(_SETTLING_STEPS)[:, None] / _SETTLING_STEPS
        return _Lesson([x[start : start + strides] for x in self.features], labels)


class DirectionCourse:
    name, measure = "directions", "F1"

    def __init__(
        self,
        network: Network,
        example: Callable[[int], Example],
        validation: list[Example],
        updates: int,
    ) -> None:
        """example: makes the training scene with that index."""
        self.network, self.learning_rate = network, network.regime.learning_rate
        self.optimizers = network.optimizers
        self._example, self._validation, self._updates = example, validation, updates
        self._lessons: dict[int, _Lesson] = {}

    def validate(self) -> float:
        return tracked_f1(self._validation, (predict(self.network, each) for each in self._validation))

    def loss(self, rng: np.random.Generator, update: int, state: State | None) -> tuple[Tensor, State]:
        network, odds = self.network, self.network.regime.lookahead_odds
        features, labels = zip(
            *(network.varied(rng, *each) for each in self._batch(rng, update)), strict=True
        )
        targets, weights = batched(labels, network).unbind(2)
        carried = torch.from_numpy(rng.random(len(labels)) < 0.4).to(weights.device)
        weights[:_SETTLING_STEPS, carried] = 0
        logits, state = network(
            [batched(each, network) for each in zip(*features, strict=True)],
            int(rng.choice(len(odds), p=odds)),
            carry_some(state, carried),
        )
        given = np.s_[: len(logits), :, : logits.shape[2]]
        lesson = logits, targets[given], weights[given]
        loss = functional.binary_cross_entropy_with_logits(*lesson)
        return loss + _CENTRING * off_centre(*lesson) / logits.numel(), state

    def _batch(self, rng: np.random.Generator, update: int) -> list[_Lesson]:
        """From the latest scenes, which are mixed in order as the pool slides."""
        regime, updates = self.network.regime, self._updates
        # The pool gets nothing new when too few updates are left to use it.
        head_start = min(regime.pool // 10, regime.scenes + updates // 10)
        stop = head_start + int(regime.new_scenes * min(update, 0.92 * updates))
        # As the learning rate falls the network begins to memorize its pool, so then the pool grows.
        late = head_start + int(regime.new_scenes * 0.7 * updates)
        start = max(0, min(stop, late) - regime.pool, stop - regime.last_pool)
        self._lessons.pop(start - 1, None)
        for index in range(stop - 1, start - 1, -1):
            if index in self._lessons:
                break
            example = self._example(index)
            self._lessons[index] = _Lesson(example.features, example.labels())
        drawn = rng.integers(start, stop, regime.scenes)
        return [self._lessons[index].excerpt(rng, regime.strides) for index in drawn]

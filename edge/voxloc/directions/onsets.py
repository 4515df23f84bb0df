"""How much of each bin is new sound, rather than reverberation or steady noise."""

import numpy as np

# The floor is the least smoothed level of the last 1.2 to 1.5 s, kept as a minimum for each block of steps.
# So it forgets digital silence as fast as anything else, and a machine that starts is soon part of it.
_BLOCK_STEPS = 12
_BLOCKS = 3
_SMOOTHING = np.float32(0.6)
_ONE = np.float32(1)


class Onsets:
    def __init__(self, envelope_decay: float, floor_margin: float) -> None:
        self._decay = np.float32(envelope_decay)
        self._margin = floor_margin
        self.reset()

    def reset(self) -> None:
        self._steps = 0
        self._envelope = self._smooth = self._block = self._floor = np.empty(0, np.float32)
        self._blocks: list[np.ndarray] = []

    def process(self, magnitude: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """magnitude: (steps, frames, mics, bins), above zero.

        Returns weights in 0..1, (steps, frames, bins), and for each step the sums over its frames
        of weight, level and floor, (steps, 3, bins).
        """
        level = np.add.reduce(magnitude, axis=2)
        level *= np.float32(1 / magnitude.shape[2])
        steps, frames, bins = level.shape
        per_bin = np.empty((steps, 3, bins), np.float32)
        np.add.reduce(level, axis=1, out=per_bin[:, 1])
        if not self._steps:
            self._envelope = level[0, 0]
            self._smooth = per_bin[0, 1].copy()
            self._block = self._floor = np.full(bins, np.inf, np.float32)
        for step in range(steps):
            per_bin[step, 2] = self._track_floor(per_bin[step, 1])
        expected = np.empty_like(level)
        envelope = self._envelope
        for before, now in zip(expected.reshape(-1, bins), level.reshape(-1, bins), strict=True):
            before[:] = envelope
            envelope = np.maximum(envelope * self._decay, now)
        self._envelope = envelope
        np.maximum(expected, per_bin[:, 2:] * np.float32(self._margin / frames), out=expected)
        weight = _ONE - np.minimum(expected, level, out=expected) / level
        np.add.reduce(weight, axis=1, out=per_bin[:, 0])
        return weight, per_bin

    def _track_floor(self, level: np.ndarray) -> np.ndarray:
        self._smooth = level + _SMOOTHING * (self._smooth - level)
        self._block = np.minimum(self._block, self._smooth)
        floor = np.minimum(self._floor, self._block)
        self._steps += 1
        if self._steps % _BLOCK_STEPS == 0:
            self._blocks = [self._block, *self._blocks[: _BLOCKS - 1]]
            self._floor = np.minimum.reduce(self._blocks)
            self._block = self._smooth
        return floor

"""Noise floors: the level that is left when nobody speaks."""

import numpy as np


class LowestLevel:
    """The least level of the present block of updates and of the `blocks` before it.

    So it forgets digital silence as fast as anything else, and a machine that starts is soon part of it.
    Neighbouring blocks share one update.
    """

    def __init__(self, block_updates: int, blocks: int) -> None:
        self._block_updates, self._count = block_updates, blocks
        self.reset()

    def reset(self) -> None:
        self._updates = 0
        self._block: list[np.ndarray] = []
        self._blocks = self._lowest = np.empty(0, np.float32)

    def step(self, level: np.ndarray) -> np.ndarray:
        """level: (bands,) float32, which is kept and so must not change. Returns the floor."""
        if not self._updates:
            self._blocks, self._lowest = np.full((self._count, len(level)), np.inf, np.float32), level
        self._lowest = floor = np.minimum(self._lowest, level)
        self._block.append(level)
        self._updates += 1
        if self._updates % self._block_updates == 0:
            self._blocks[self._updates // self._block_updates % self._count] = np.minimum.reduce(self._block)
            self._block, self._lowest = [level], np.minimum.reduce(self._blocks)
        return floor


def creep(log_floor: np.ndarray, log_level: np.ndarray, rise: float) -> np.ndarray:
    """The next value of a floor with no window. It falls gradually, so one silent frame cannot sink it."""
    return log_floor + np.minimum(np.maximum(log_level - log_floor, -3), 3 * rise) * (1 / 3)

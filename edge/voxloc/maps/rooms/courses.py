"""Places a talker between the cells, and as of now, by a straight course through the latest finds."""

import numpy as np

from voxloc.geometry.spaces import Floor

_STRIDES = 16
_KEPT = 0.88  # of a find's weight, at each stride
_AGE = 0.3  # of the steps that a row describes, in strides since the middle of the latest
_REACH_M = 0.17
_AROUND = np.arange(-6, 7)  # cells
_ROUGH = 0.01  # the weight of the rough place, which a faint talker stays near
_STILL = 0.1  # and of standing still


class Courses:
    def __init__(self, floor: Floor) -> None:
        self._floor = floor
        self._offsets = (floor.cell_m * (_AROUND + 1j * _AROUND[:, None])).ravel().astype(np.complex64)
        self._terms = np.array(
            [np.ones(len(self._offsets)), self._offsets.real, self._offsets.imag], np.float32
        )
        self._reach_m = max(_REACH_M, 2 * floor.cell_m)
        self.reset()

    def reset(self) -> None:
        floor, rim = self._floor, len(_AROUND) - 1
        self._finds = np.zeros((_STRIDES, floor.rows + rim, floor.columns + rim), np.float32)
        self._count = 0

    def add(self, found: np.ndarray) -> None:
        """found: (cells,), the shares of a stride's speech."""
        self._count += 1
        inner = slice(_AROUND[-1], -_AROUND[-1])
        self._finds[self._count % _STRIDES, inner, inner] = found.reshape(self._floor.rows, -1)

    def place(self, cell: int) -> complex:
        """cell: the talker's rough place. Clear finds count by their square, as they err the least."""
        row, column = divmod(cell, self._floor.columns)
        finds = self._finds[:, row : row + len(_AROUND), column : column + len(_AROUND)].reshape(_STRIDES, -1)
        ages = (self._count - np.arange(_STRIDES)) % _STRIDES
        place, fading = 0j, _KEPT**ages
        for _ in range(2):
            near = np.exp(np.square(np.abs(self._offsets - place)) * (-0.5 / self._reach_m**2))
            mass, x, y = (self._terms * near) @ finds.T
            scales = mass * fading
            weights, moments = scales * mass, scales * (x + 1j * y)
            total = weights.sum() + _ROUGH
            age, middle = weights @ ages / total, moments.sum() / total
            speed = (moments - weights * middle) @ (ages - age) / (weights @ (ages - age) ** 2 + _STILL)
            place, before = complex(middle + speed * (_AGE - age)), place
            if abs(place - before) < self._floor.cell_m:
                break
        return self._floor.place(cell) + place

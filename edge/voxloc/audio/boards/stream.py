"""One board's recent steps, and where they lie in the room's time."""

import math
from collections import deque

import numpy as np

from voxloc.audio.front import FrontEnd, Step
from voxloc.audio.health.layout import Layout
from voxloc.clock import STEP_SAMPLES, Lap
from voxloc.geometry.boards import Board


class Stream:
    """Positions count samples of the room's time. The board's own count is `shift` more."""

    def __init__(self, board: Board, rate_hz: int, lap: Lap) -> None:
        array, self.name, self.rate_hz = board.array, board.name, rate_hz
        layout = Layout.of_board(array)
        self.front = FrontEnd(layout, rate_hz, (), lap, array.capture.get("channels"))
        self.used, self.channels = list(board.used), array.channels
        self.reset()

    def reset(self) -> None:
        self.front.reset()
        self.steps: dict[int, Step] = {}  # by the board's own numbers
        self._order: deque[int] = deque()
        self.shift = 0
        self.skew = 0.0  # what the sound has shown of the shift, beyond what `origin_s` tells
        self.origin_s: float | None = None  # the system time at which a live board's own count was zero
        self.aligned = False
        self.broken = False  # its clock has jumped by an unknown amount since the last step
        self.away = False
        self.misses = 0  # attempts to align it that found nothing, in a row
        self.due = 0  # the step of the next attempt
        self.absent_steps = 0

    @property
    def end(self) -> int:
        return (self.front.latest.number + 1) * STEP_SAMPLES - self.shift

    def add(self, steps: list[Step]) -> None:
        for step in steps:
            self.steps[step.number] = step
            self._order.append(step.number)

    def forget_before(self, at: float) -> None:
        while self._order and self._order[0] * STEP_SAMPLES - self.shift < at:
            self.steps.pop(self._order.popleft(), None)

    def resumes_at(self, at: int) -> float:
        """The first position after `at` that it has audio for."""
        starts = (number * STEP_SAMPLES - self.shift for number in self._order)
        return next((start for start in starts if start > at), math.inf)

    def take(self, at: int) -> Step | None:
        """The step that starts there, with the microphones that are used. None if audio is missing."""
        number, skipped = divmod(at + self.shift, STEP_SAMPLES)
        first, last = self.steps.get(number), self.steps.get(number + bool(skipped))
        if first is None or last is None:
            return None
        samples = np.concatenate((first.samples[skipped:], last.samples[:skipped]))
        return last._replace(samples=samples[:, self.used])

    def signal(self, at: int, steps: int) -> np.ndarray:
        """One working microphone, with zeros where audio is missing."""
        (number, skipped), mic = divmod(at + self.shift, STEP_SAMPLES), self.front.latest.usable.argmax()
        signal = np.zeros((steps + 1, STEP_SAMPLES), np.float32)
        for row, step in zip(signal, map(self.steps.get, range(number, number + steps + 1)), strict=True):
            if step:
                row[:] = step.samples[:, mic]
        return signal.ravel()[skipped:][: steps * STEP_SAMPLES]

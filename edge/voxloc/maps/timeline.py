"""Pairs each row of a map with its step. Strides, look-ahead and gaps are known here and nowhere else."""

from collections import deque
from typing import NamedTuple

import numpy as np

from voxloc.audio.front import Step
from voxloc.audio.spectra import Stft
from voxloc.clock import Lap, untimed
from voxloc.frames import Finding
from voxloc.maps.contract import Map, Row
from voxloc.maps.veto import Veto

_BATCH_STEPS = 16  # enough to share numpy's call overhead, and few enough for the cache
_FILLER = -1  # the number of a step that the map hears, but that is no part of the stream


class Moment(NamedTuple):
    step: Step
    row: Row
    findings: tuple[Finding, ...]  # the front end's and the map's, as of the newest audio
    missed_steps: int  # since the last moment
    ahead: Step | None = None  # the next step, if the map's look-ahead always brings it; silence at the end


class Timeline:
    """Invariant, between calls:

    - `_heard` holds the last `map.delay_steps` steps that the map was given, whose rows are still to come.
      None stands for one whose row is of no use.
    - `_begun` holds the steps after those, which are less than a stride.
    - A stride starts at a multiple of `map.stride_steps`, so that a live run knows when to wake.

    Moments come in the order of their steps, each as soon as its row is known, and none twice.
    """

    _heard: deque[Step | None]
    _begun: list[Step]
    _next: int | None  # the step that would follow without a gap

    def __init__(self, source: Map, lap: Lap = untimed) -> None:
        self._map, self._lap = source, lap
        self._stft = Stft(source.stft, len(source.layout.channels))
        self._veto = Veto(source.stft, len(source.layout.channels))
        self.reset()

    def reset(self) -> None:
        self._stft.reset()
        self._veto.reset()
        self._map.reset()
        self._told = -1  # the step of the latest moment
        self._again: list[Step] = []
        self._break_off()

    def look_ahead(self, steps: int) -> None:
        """The steps that were waiting for their rows go through the map again."""
        self._again += self._waiting()
        self._map.look_ahead(steps)
        self._break_off()

    def process(self, steps: list[Step]) -> list[Moment]:
        if self._again:
            steps, self._again = self._again + steps, []
        moments, stride = [], self._map.stride_steps
        batch: list[Step] = []
        for step in steps:
            if step.number != self._next:
                # What waited before a gap would come late, and is given up.
                moments += self._mapped(batch)
                batch = []
                self._break_off()
                self._begun = [step.silence(_FILLER)] * (step.number % stride)
            self._next = step.number + 1
            self._begun.append(step)
            if len(self._begun) == stride:
                if batch and (len(batch) >= _BATCH_STEPS or not _alike(step, batch[-1])):
                    moments += self._mapped(batch)
                    batch = []
                batch += self._begun
                self._begun = []
        return moments + self._mapped(batch)

    def flush(self) -> list[Moment]:
        """Lets silence stand in for the look-ahead of the steps that wait. More steps may follow."""
        moments = self.process([])
        if waiting := self._waiting():
            count = self._map.delay_steps + -len(self._begun) % self._map.stride_steps
            moments += self._mapped(self._begun + [waiting[-1].silence(_FILLER)] * count)
        self._break_off()
        return moments

    def _break_off(self) -> None:
        self._heard = deque([None] * self._map.delay_steps)
        self._begun = []
        self._next = None

    def _waiting(self) -> list[Step]:
        return [step for step in (*self._heard, *self._begun) if step and step.number > self._told]

    def _mapped(self, batch: list[Step]) -> list[Moment]:
        """batch: whole strides, whose last steps agree on the microphones' health."""
        if not batch:
            return []
        newest = batch[-1]
        spectra = self._stft.process(np.concatenate([step.samples for step in batch]))
        keep = self._veto.process(spectra, [step.echo for step in batch], newest.usable)
        self._lap("spectra")
        self._heard += batch
        moments = []
        for row in self._map.process(spectra, newest, keep):
            step = self._heard.popleft()
            if step and step.number > self._told:
                ahead = self._heard[0] if self._map.delay_steps else None
                missed_steps = step.number - self._told - 1
                moments.append(Moment(step, row, newest.findings + row.findings, missed_steps, ahead))
                self._told = step.number
        return moments


def _alike(step: Step, other: Step) -> bool:
    return step.usable is other.usable and (step.findings, step.shifts) == (other.findings, other.shifts)

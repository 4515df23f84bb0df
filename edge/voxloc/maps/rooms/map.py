"""The map over a calibrated room."""

import numpy as np

from voxloc.audio.front import Step
from voxloc.audio.health.layout import Layout
from voxloc.clock import Lap, untimed
from voxloc.geometry.spaces import Space
from voxloc.maps.contract import Row, TrackSettings
from voxloc.maps.rooms.direct import DirectEvidence
from voxloc.maps.rooms.em import SEPARATION_M, RecursiveEm
from voxloc.maps.rooms.evidence import Evidence, Sample
from voxloc.maps.rooms.fit import FitCheck
from voxloc.maps.rooms.irtf import IrtfEvidence
from voxloc.maps.rooms.model import Room

_OUTSIDE_POWER = 3  # a sound from outside leaves ghosts inside, so then only clear talkers count


class RoomMap:
    """See `voxloc.maps.contract.Map`."""

    name = "Calibrated room"
    knows_sounds = False

    def __init__(self, room: Room, lookahead_steps: int, backend: str = "onnx", lap: Lap = untimed) -> None:
        self.room = room
        self.stft, self.boards = room.stft, room.boards
        self.space: Space = room.floor
        self.mics_m = room.direct.mics_m if room.direct else np.zeros((0, 3))
        self._lap = lap
        self.layout = Layout.of_room(room.channels, room.pairs)
        self._evidence: Evidence
        if room.direct:
            self._evidence = DirectEvidence(room, room.direct, backend)
        else:
            assert room.centroids
            self._evidence = IrtfEvidence(room, room.centroids)
        self._em = RecursiveEm(
            room.floor, self._evidence.settings, self._evidence.cells, self._evidence.outside
        )
        readout = self._evidence.readout
        self.tracking = TrackSettings(
            SEPARATION_M, readout.on_score, readout.off_score, sure_s=0.5, batch_summary=True
        )
        self._fit = FitCheck(room)
        self.look_ahead(lookahead_steps)
        self._stand_ins: np.ndarray | None = None
        self.reset()

    def look_ahead(self, steps: int) -> None:
        # The recursion lags by about three steps, so all of the look-ahead goes to making up for that.
        self.stride_steps = min(self._evidence.steps, steps + 1)
        self.delay_steps = steps + 1 - self.stride_steps
        self._begun: list[np.ndarray] = []  # with no look-ahead, a stride's first step waits here

    def reset(self) -> None:
        self._use(np.ones(len(self.room.channels), bool))
        for stage in (self._evidence, self._em, self._evidence.readout, self._fit):
            stage.reset()
        self._begun = []
        self._row = Row(np.zeros(self.space.cells, np.float32))
        self._sample: Sample | None = None

    def _use(self, mics: np.ndarray) -> None:
        self._usable = mics
        self._fit.use(mics)
        # A working microphone stands in for a bad one, whose level would mislead the shared cues.
        self._stand_ins = None if mics.all() else np.where(mics, np.arange(len(mics)), mics.argmax())

    def collect(self) -> None:
        self._sample = Sample(self._evidence.summary_strides)

    def process(self, spectra: np.ndarray, newest: Step, keep: np.ndarray | None) -> list[Row]:
        if newest.usable is not self._usable:
            self._use(newest.usable)
        if self._stand_ins is not None:
            spectra = spectra[:, :, self._stand_ins]
        rows = []
        for start in range(0, len(spectra), self.stride_steps):
            if self._evidence.clocks and newest.number >= 0:
                self._evidence.clocks.follow(newest.number - len(spectra) + start, newest.shifts)
            self._begun += list(spectra[start : start + self.stride_steps])
            if len(self._begun) == self._evidence.steps:
                self._row, self._begun = self._stride(np.concatenate(self._begun)), []
            rows += [self._row] * self.stride_steps
        self._lap("map")
        return rows

    def _stride(self, spectra: np.ndarray) -> Row:
        observation = self._evidence.step(spectra, self._fit.trusted)
        if observation.fit:
            self._fit.step(observation.fit)
        scores = self._evidence.readout.step(
            self._em.step(observation.ratio, observation.speaking), observation
        )
        if self._fit.withheld:
            return Row(np.zeros_like(scores), self._fit.findings)
        if self._sample:
            self._sample.add(observation)
        return Row(scores**_OUTSIDE_POWER if self._fit.outside else scores, self._fit.findings)

    def whole(self, count: int) -> np.ndarray:
        """All zeros if nothing was heard, or if positions are withheld."""
        kept = self._sample.stacked() if self._sample else np.zeros(0)
        if self._fit.withheld or not len(kept):
            return np.zeros(self.space.cells, np.float32)
        return self._evidence.whole(kept, self._fit.trusted, count)

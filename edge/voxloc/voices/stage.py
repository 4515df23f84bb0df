"""Turns each moment's audio into the voices of its frame.

A frame of the transform spans two steps, and they overlap by one. The map's look-ahead has already brought
the step after the present one, so a voice comes no later than its line.
"""

from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from voxloc.audio.front import Step
from voxloc.clock import STEP_SAMPLES
from voxloc.errors import UsageError
from voxloc.frames import Frame, Talker
from voxloc.geometry.boards import mic_boards
from voxloc.maps.contract import Map
from voxloc.maps.timeline import Moment
from voxloc.voices.bands import FRAME_SAMPLES, LOWEST_BIN, WINDOW
from voxloc.voices.cast import Aim, Cast, Source
from voxloc.voices.postfilter import Postfilter, bundled_layers
from voxloc.voices.separator import Separator

IDLE = 0  # see `Listening.idle`
LEAD_IN_STEPS = 6


class Listening(NamedTuple):
    """What `Frame.voices` holds besides the talkers' voices."""

    aims: tuple[Aim, ...] = ()  # the voice from each of these places, at all times, as ids -1, -2 and so on
    idle: bool = False  # one microphone as id IDLE, while neither a talker nor another source is known
    unfiltered: bool = False  # `Frame.beams`


class Voices:
    def __init__(self, source: Map, listening: Listening, postfilter: Postfilter | None = None) -> None:
        if len(source.mics_m) != len(source.layout.channels):
            raise UsageError(
                "Voices need the microphones' places, and this room file does not have them. "
                "Calibrate the room again with the default method, or give --array in place of --room."
            )
        self._map, self._listening, self._given_postfilter = source, listening, postfilter
        self.reset()

    def reset(self) -> None:
        source = self._map
        self._cast = Cast(source.space, source.tracking.separation, self._listening.aims)
        self._past: deque[Step] = deque(maxlen=LEAD_IN_STEPS + 1)
        self._tails = np.zeros((0, 0, STEP_SAMPLES), np.float32)  # (kinds, sources, samples)
        self.sources: list[Source] = []  # whom the tails belong to
        self._use(np.ones(len(source.mics_m), bool))

    def step(self, moment: Moment, frame: Frame, unwanted: list[Talker]) -> None:
        """Fills in the frame. unwanted: what sounds besides its talkers."""
        step, ahead = moment.step, moment.ahead
        sources = self._cast.step(step.number, frame.talkers, unwanted)
        if moment.missed_steps or not self._past:
            self._past.clear()
            self._past.append(step.silence(-1))
            self.sources = []
        usable = (ahead or step).usable
        if usable is not self._usable:
            self._use(usable)
        found: dict[int, np.ndarray] = {}
        if sources is not self._separator.sources or (sources and not self.sources):
            found = self._recast(sources, step, frame.lead_ins)
        if sources:
            if (
                ahead is None
            ):  # The next step's half is made with silence now, and made again when it is known.
                self._tails = self._frame(self._past[-1], step, learn=True)[..., STEP_SAMPLES:]
            halves = self._frame(step, ahead or step.silence(-1), learn=ahead is not None)
            whole = self._tails + halves[..., :STEP_SAMPLES]
            self._tails = halves[..., STEP_SAMPLES:]
            found |= {source.id: whole[:, row] for row, source in enumerate(sources) if source.wanted}
            found |= {talker: found[aim] for talker, aim in self._cast.stand_ins.items()}
        self._past.append(step)
        frame.voices = {number: kinds[0] for number, kinds in found.items()}
        if self._listening.unfiltered:
            frame.beams = {number: kinds[1] for number, kinds in found.items()}
        if self._listening.idle and not sources:
            frame.voices[IDLE] = step.samples[:, self._mics[0]]

    def _use(self, usable: np.ndarray) -> None:
        """What was learnt holds for one set of microphones only."""
        mics = np.flatnonzero(usable) if usable.any() else np.arange(len(usable))
        if boards := self._map.boards:  # clocks drift apart, so voices come from the first board that works
            board_of = mic_boards(boards)[mics]
            mics = mics[board_of == (np.bincount(board_of) > 1).argmax()]
        if not self._past or not np.array_equal(mics, self._mics):
            postfilter = self._given_postfilter or Postfilter(bundled_layers())
            self._separator = Separator(self._map.space, self._map.mics_m[mics], postfilter)
        self._usable: np.ndarray = usable
        self._mics: np.ndarray = mics
        self._taken = slice(None) if len(mics) == len(usable) else mics

    def _recast(
        self, sources: list[Source], step: Step, lead_ins: dict[int, np.ndarray]
    ) -> dict[int, np.ndarray]:
        """Returns the fading last samples of those who leave. Newcomers get the steps that they missed."""
        tails = dict(zip(self.sources, self._tails.swapaxes(0, 1), strict=False))
        self._separator.cast(sources)
        self.sources = sources
        if sources:
            newcomers = [row for row, source in enumerate(sources) if source not in tails and source.wanted]
            steps = [*self._past, step][0 if newcomers else -2 :]
            frames = np.array([self._frame(*pair, learn=False) for pair in pairwise(steps)])
            self._tails = frames[-1, ..., STEP_SAMPLES:]
            for row in newcomers if len(frames) > 1 else ():
                # The oldest frame is left out, so that the lead-in fades in.
                lead_in = frames[1:, 0, row, :STEP_SAMPLES].copy()
                lead_in[1:] += frames[1:-1, 0, row, STEP_SAMPLES:]
                lead_ins[sources[row].id] = lead_in.ravel()
        return {source.id: tail for source, tail in tails.items() if source.wanted and source not in sources}

    def _frame(self, first: Step, second: Step, learn: bool) -> np.ndarray:
        """(kinds, sources, FRAME_SAMPLES), windowed: the voices, and the bare beams if they are wanted."""
        samples = np.empty((len(self._mics), FRAME_SAMPLES), np.float32)
        np.concatenate((first.samples.T[self._taken], second.samples.T[self._taken]), axis=1, out=samples)
        samples *= WINDOW
        # Any norm but the default keeps numpy in float32.
        spectra = np.fft.rfft(samples, norm="ortho").astype(np.complex64, copy=False)
        spectra[:, :LOWEST_BIN] = 0
        # The window halves a bin's power, so the echo's counts twice, as a margin.
        echo = second.echo or first.echo
        beams, gains = self._separator.hear(spectra, echo.missed if echo else None, learn)
        kinds = np.array((beams * gains, beams)) if self._listening.unfiltered else (beams * gains)[None]
        return np.multiply(np.fft.irfft(kinds, norm="ortho"), WINDOW, dtype=np.float32)

"""Short recordings, from a sound card or a file, and what is wrong with them."""

import time
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum

import numpy as np

from voxloc.audio.channels import pick_mics
from voxloc.audio.health.layout import Layout
from voxloc.audio.health.shift import may_shift
from voxloc.audio.health.stage import Health
from voxloc.audio.steps import check_rate, whole_steps
from voxloc.clock import STEP_SAMPLES
from voxloc.errors import VoxlocError
from voxloc.geometry.arrays import MicArray
from voxloc.sources.alsa import CardRequest
from voxloc.sources.capture import Capture
from voxloc.sources.choose import open_source

MAX_CLIPPED_SHARE = 1e-3
FILE_S = 30.0  # of a file, this much is used
_SHORTEST_S = 0.5
_LEAST_RANGE = 4e-4  # from a channel's lowest sample to its highest
_CEILINGS = (0.01, 0.999)  # a preamplifier, or a later change of gain, puts the clipping below full scale
_LEAST_SWING_DB = 8.0  # between loud and quiet steps: speech has it, and a room's noise does not
_PATIENCE = 10  # half seconds without audio, or breaks in one take


class Flaw(Enum):
    """What can be wrong with a take, worst first: its state, and the fix."""

    SHORT = (f"is shorter than {_SHORTEST_S} s", "Record for a few seconds.")
    SILENT = ("is silent, or nearly", "Speak up, or raise the capture gain with alsamixer.")
    CLIPPED = ("is clipped", "Speak more softly, or lower the capture gain with alsamixer.")
    STEADY = (
        "has no speech that stands out from the noise",
        "Keep talking, in a clear voice, until the take ends.",
    )

    @property
    def state(self) -> str:
        return self.value[0]

    def __str__(self) -> str:
        return "it {}. {}".format(*self.value)


@dataclass(frozen=True)
class Take:
    samples: np.ndarray  # (samples, captured channels) float32
    rate_hz: int

    def steps(self, channels: tuple[int, ...]) -> np.ndarray:
        """(whole steps, channels) at the working rate."""
        return whole_steps(pick_mics(self.samples, channels), self.rate_hz)

    def examine(self, layout: Layout) -> Health:
        """The health stage, as it stands after this take."""
        health, count = Health(layout), self.samples.shape[1]
        health.watch_shift(layout.channels if may_shift(count, layout.channels) else None)
        samples = self.steps(tuple(range(count)) if health.shift else layout.channels)
        for step in samples.reshape(-1, STEP_SAMPLES, samples.shape[1]):
            health.step(step)
        return health

    def clipped_shares(self) -> np.ndarray:
        """(captured channels,)."""
        sizes = np.abs(self.samples)
        return (sizes >= np.clip(0.999 * sizes.max(initial=0), *_CEILINGS)).mean(axis=0)

    def flaw(self, channels: tuple[int, ...] | None = None) -> Flaw | None:
        """The one rule for a good take, which `check`, `record` and `calibrate` share.

        channels: the microphones, if they are known. Otherwise they are the channels that are not silent.
        """
        if len(self.samples) < _SHORTEST_S * self.rate_hz:
            return Flaw.SHORT
        sounding = np.ptp(self.samples, axis=0) >= _LEAST_RANGE
        chosen = [channel for channel in channels or range(len(sounding)) if sounding[channel]]
        if not chosen:
            return Flaw.SILENT
        mics = Take(self.samples[:, chosen], self.rate_hz)
        if mics.clipped_shares().max() > MAX_CLIPPED_SHARE:
            return Flaw.CLIPPED
        steps = whole_steps(mics.samples, self.rate_hz).reshape(-1, STEP_SAMPLES, len(chosen))
        quiet, loud = np.percentile(10 * np.log10(steps.var(axis=1) + 1e-12), (10, 90), axis=0)
        return Flaw.STEADY if np.median(loud - quiet) < _LEAST_SWING_DB else None


def _as_take(blocks: list[np.ndarray], rate_hz: int) -> Take:
    samples = np.concatenate(blocks)
    return Take(pick_mics(samples, tuple(range(samples.shape[1]))), rate_hz)


def read_take(name: str, array: MicArray | None = None, seconds: float = FILE_S) -> Take:
    """The start of a recording. array: it may describe a headerless one."""
    with ExitStack() as stack:
        source = open_source([name], array, None, stack)
        if source is None:
            raise VoxlocError(f"{name} is a sound card. Name a recording.")
        check_rate(source.rate_hz)
        blocks, left = [], round(seconds * source.rate_hz)
        while left and len(block := source.read(left)):
            blocks.append(block)
            left -= len(block)
    if not blocks:
        raise VoxlocError(f"There are no samples in {source.name}. Record it again.")
    return _as_take(blocks, source.rate_hz)


class Recorder:
    """Keeps the card running between takes, since some cards turn their channels whenever they start."""

    def __init__(self, request: CardRequest) -> None:
        self._capture = Capture(request, backlog_ms=1000, patient=False)
        self._chunks = self._capture.chunks()

    def take(self, seconds: float) -> Take:
        """Unbroken audio from now on. After a break, the take starts over."""
        started_s, troubles, next_s = time.monotonic(), 0, 0.0
        blocks: list[np.ndarray] = []
        for chunk in self._chunks:
            broken = bool(blocks and chunk and chunk.start_s - next_s > 0.5 / chunk.rate_hz)
            troubles += broken or chunk is None
            if troubles > _PATIENCE:
                break
            if chunk is None or chunk.origin_s + chunk.end_s < started_s:
                continue
            if broken:
                blocks.clear()
            blocks.append(chunk.samples)
            next_s = chunk.end_s
            if sum(map(len, blocks)) >= seconds * chunk.rate_hz:
                return _as_take(blocks, chunk.rate_hz)
        raise VoxlocError(
            f"{self._capture.name} does not deliver unbroken audio. Check its cable, and stop busy programs."
        )

    def close(self) -> None:
        self._capture.close()

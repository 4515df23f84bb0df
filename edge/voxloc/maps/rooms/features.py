"""Weights every bin by how much it says about the direct path, and pools the bins of each step.

A network of 700 weights reads each bin's cues. It was trained so that the pooled phases,
steered to a position, add up to that position's log-likelihood.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from voxloc.clock import RATE_HZ
from voxloc.geometry.waves import diffuse_coherence
from voxloc.maps.rooms.cues import PAIR_CUES, SHARED_CUES, CueStream
from voxloc.maps.rooms.model import DIRECT_STFT, Pairs

WEIGHTS_PATH = Path(__file__).with_name("bin_weights.npz")
HOP_FRAMES = DIRECT_STFT.frames_per_step
POOL_FRAMES = 2 * HOP_FRAMES - 1  # each step pools these frames, which overlap those of the next
POOL_WINDOW = np.sin(np.pi * np.arange(1, POOL_FRAMES + 1) / (POOL_FRAMES + 1)).astype(np.float32)
# Links and fingerprints span delays of many milliseconds, so their frames are joined into a long one.
LONG_SIZE = 1024
LONG_BINS = 164
LONG_HZ = np.arange(LONG_BINS) * (RATE_HZ / LONG_SIZE)
LOW_BINS = int(np.sum(DIRECT_STFT.frequencies_hz < 2500))
PRINT_BINS = slice(8, 80)  # 125-1250 Hz, where a fingerprint holds for some centimetres around its point


class Features(NamedTuple):
    pairs: np.ndarray  # (steps, pairs, bins): weighted iRTF phases
    links: np.ndarray  # (steps, mics, LONG_BINS): each microphone's weighted phases


class Reading(NamedTuple):
    """The pairs that the network reads. One whose microphones are in earlier pairs can borrow weights."""

    read: list[int]  # pairs
    pair_of: np.ndarray  # (mics,): the first of those that each microphone is in
    lending: np.ndarray  # (pairs, read): from the weights of those to the weights of all

    @classmethod
    def of(cls, pairs: Pairs, thrifty: bool) -> "Reading":
        firsts = {mic: index for index, pair in reversed(list(enumerate(pairs))) for mic in pair}
        read = sorted(set(firsts.values())) if thrifty else list(range(len(pairs)))
        pair_of = np.array([read.index(firsts.get(mic, 0)) for mic in range(max(firsts) + 1)])
        lending = np.eye(len(read), dtype=np.float32)[pair_of[np.array(pairs)]].mean(axis=1)
        lending[read] = np.eye(len(read))
        return cls(read, pair_of, lending)


@cache
def joining() -> np.ndarray:
    """(POOL_FRAMES * LOW_BINS, LONG_BINS): inverse transforms, overlap-add and one long transform."""
    size, hop = DIRECT_STFT.size, DIRECT_STFT.hop
    sample = np.arange(size)
    waves = np.exp(2j * np.pi * np.outer(DIRECT_STFT.frequencies_hz[:LOW_BINS], sample) / RATE_HZ)
    first = np.fft.fft(waves * np.hanning(size + 1)[:-1], LONG_SIZE)[:, :LONG_BINS]
    shifts = np.exp(-2j * np.pi * np.outer(hop * np.arange(POOL_FRAMES), LONG_HZ) / RATE_HZ)
    matrix = (POOL_WINDOW[:, None] * shifts)[:, None] * first / np.sqrt(size * LONG_SIZE)
    return matrix.reshape(-1, LONG_BINS).astype(np.complex64)


def unit(values: np.ndarray) -> np.ndarray:
    """Keeps only the phase. Zero stays zero."""
    return values * (1 / (np.abs(values) + np.float32(1e-20)))


@cache
def bundled_weights() -> Mapping[str, np.ndarray]:
    with np.load(WEIGHTS_PATH) as file:
        return dict(file)


class FramePool:
    """Groups a stream of frames into the overlapping runs that each step pools."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._past: np.ndarray | None = None

    def step(self, frames: np.ndarray) -> np.ndarray:
        """frames: (steps * HOP_FRAMES, rows, bins). Returns (steps, rows, POOL_FRAMES, bins)."""
        if self._past is None:
            self._past = np.zeros_like(frames[: POOL_FRAMES - HOP_FRAMES])
        joined = np.concatenate([self._past, frames])
        self._past = joined[len(frames) :]
        runs = np.arange(0, len(frames), HOP_FRAMES)[:, None] + np.arange(POOL_FRAMES)
        return joined[runs].transpose(0, 2, 1, 3)

    def long_frames(self, frames: np.ndarray, bins: slice = slice(None)) -> np.ndarray:
        """frames: (steps * HOP_FRAMES, mics, LOW_BINS). Returns (steps, mics, bins)."""
        runs = self.step(frames)
        return (runs.reshape(-1, POOL_FRAMES * LOW_BINS) @ joining()[:, bins]).reshape(*runs.shape[:2], -1)


class FeatureStream:
    """Its output is centred about one step before the end of its input."""

    def __init__(
        self,
        pairs: Pairs,
        widths_m: np.ndarray,
        linked: bool,
        weights: Mapping[str, np.ndarray] | None = None,
        thrifty: bool = False,
    ) -> None:
        """thrifty: pairs borrow weights where they can, which saves time. See `Reading`."""
        self._weights = weights or bundled_weights()
        self._reading = reading = Reading.of(pairs, thrifty)
        self._first, self._second = np.array(pairs).T
        self._diffuse = diffuse_coherence(widths_m[:, None], DIRECT_STFT.frequencies_hz).astype(np.float32)
        self._cues = CueStream(tuple(pairs[index] for index in reading.read), self._diffuse[reading.read])
        self._linked = linked
        self._pair_pool, self._link_pool = FramePool(), FramePool()

    def reset(self) -> None:
        for stage in (self._cues, self._pair_pool, self._link_pool):
            stage.reset()

    def step(self, spectra: np.ndarray) -> Features:
        """spectra: (steps * HOP_FRAMES, mics, bins) complex64."""
        reading = self._reading
        cues = self._cues.step(spectra)
        gains, phasor = self._gains(cues.pair, cues.shared), cues.phasor
        own, diffuse = gains[:2]
        if len(reading.read) < len(self._first):
            phasor = cues.phases.take(self._second, 1) * cues.phases.take(self._first, 1).conj()
            own, diffuse = reading.lending @ gains[:2]
        # The reverberation's share of the phase is taken out. Digital silence has none.
        evidence = own * phasor
        evidence.real -= diffuse * self._diffuse * (phasor.real != 0)
        pairs = (POOL_WINDOW**2 @ self._pair_pool.step(evidence.view(np.float32))).view(np.complex64)
        if not self._linked:
            return Features(pairs, pairs[:, :0])
        weighted = cues.phases[..., :LOW_BINS] * gains[2, ..., :LOW_BINS].take(reading.pair_of, 1)
        return Features(pairs, self._link_pool.long_frames(weighted))

    def _gains(self, pair: np.ndarray, shared: np.ndarray) -> np.ndarray:
        """Returns (3, frames, pairs, bins), all positive."""
        weights = self._weights
        _, frames, pairs, bins = pair.shape
        common = weights["shared"] @ shared.reshape(SHARED_CUES, -1) + weights["first_bias"]
        first = (weights["pair"] @ pair.reshape(PAIR_CUES, -1)).reshape(-1, frames, pairs, bins)
        first += common.reshape(-1, frames, 1, bins)
        second = weights["second"] @ _rectify(first).reshape(len(first), -1)
        second += weights["second_bias"]
        last = weights["last"] @ _rectify(second) + weights["last_bias"]
        return np.log(1 + np.exp(last.clip(-15, 15))).reshape(-1, frames, pairs, bins)


def _rectify(values: np.ndarray) -> np.ndarray:
    # numpy's maximum is vectorised for two arrays, but not for an array and a number.
    flat = values.reshape(len(values), -1)
    np.maximum(flat, np.zeros(flat.shape[1], np.float32), out=flat)
    return values

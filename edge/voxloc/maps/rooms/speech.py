"""Tells a room's voices from its other sounds, with the direction model's speech mask."""

from typing import NamedTuple

import numpy as np

from voxloc.maps.directions.backends import ENGINES
from voxloc.maps.directions.features import FeatureSettings
from voxloc.maps.directions.mask import PRESENCES, EngineMask, mask_cues
from voxloc.maps.directions.model_file import BUNDLED, load_model
from voxloc.maps.directions.onsets import WEIGHT
from voxloc.maps.rooms.features import LONG_HZ
from voxloc.maps.rooms.model import DIRECT_STFT

_TINY = np.float32(1e-15)
_NOBODY, _SOMEBODY = 0.15, 0.5  # the mask's odds that somebody speaks


class Verdict(NamedTuple):
    speaking: float  # 0..1: how far the stride counts as speech
    odds: np.ndarray  # the mask's PRESENCES, and the share of all onsets that is a voice
    weights: np.ndarray  # (bins,) in 0..1, highest where a voice is surest
    long_weights: np.ndarray  # (LONG_BINS,), likewise


class Speech:
    def __init__(self, backend: str) -> None:
        model = load_model(BUNDLED, backend)
        assert isinstance(model.features, FeatureSettings)
        assert model.mask_graph
        frequencies_hz = model.features.stft.frequencies_hz
        self._bins, self._onsets = len(frequencies_hz), model.features.onsets()
        self._mask = EngineMask(ENGINES[backend](model.mask_graph, 0))
        self._short, self._long = (
            np.abs(own[:, None] - frequencies_hz).argmin(axis=1)
            for own in (DIRECT_STFT.frequencies_hz, LONG_HZ)
        )

    def reset(self) -> None:
        self._onsets.reset()
        self._mask.reset()

    def step(self, spectra: np.ndarray) -> Verdict:
        """spectra: (frames, mics, bins) of one stride."""
        spectra = np.ascontiguousarray(spectra[None, :, :, : self._bins])
        magnitude = np.abs(spectra) + _TINY
        cues = mask_cues(spectra, magnitude, self._onsets.process(magnitude)[1])
        (told,) = self._mask.process(cues)
        shares, onsets = told[: self._bins], cues[0, WEIGHT]
        odds = np.append(told[-PRESENCES:], shares @ onsets / (onsets.sum() + _TINY))
        speaking = (max(odds[:2].tolist()) - _NOBODY) / (_SOMEBODY - _NOBODY)
        weights = np.sqrt(shares / (shares.max() + np.float32(0.01)))
        return Verdict(min(max(speaking, 0.0), 1.0), odds, weights[self._short], weights[self._long])

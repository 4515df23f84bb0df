"""Scenes as the network sees them, and how well given scores explain them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from voxloc.directions.features import Features, FeatureSettings
from voxloc.directions.map import TRACKING
from voxloc.directions.steering import AZIMUTHS
from voxloc.spaces import Circle
from voxloc.spectra import Stft
from voxloc.tracks import Tracks
from voxloc.truth import Truth
from voxloc_training.scoring import Tally, score_tracks
from voxloc_training.simulation.mixer import Scene

_TARGET_WIDTH_DEG = 5.0
_CHUNK_STEPS = 16


@dataclass(frozen=True)
class Example:
    maps: np.ndarray  # (steps, AZIMUTHS, channels) float16
    side: np.ndarray  # (steps, channels)
    azimuths_deg: np.ndarray  # (talkers, steps), from the grid's first cell
    speaking: np.ndarray  # (talkers, steps)
    half: bool  # from a linear array

    def targets(self) -> np.ndarray:
        """(steps, AZIMUTHS): a Gaussian of height 1 on each speaking talker, and on a line's mirror image."""
        cells_deg = np.arange(AZIMUTHS, dtype=np.float32) * (360 / AZIMUTHS)
        places_deg = np.multiply.outer((1, -1) if self.half else (1,), self.azimuths_deg).astype(np.float32)
        offset = np.abs((places_deg[..., None] - cells_deg + 180) % 360 - 180) / _TARGET_WIDTH_DEG
        return (np.exp(-0.5 * np.minimum(offset, 8) ** 2) * self.speaking[..., None]).max(
            axis=(0, 1), initial=0
        )


def make_example(scene: Scene, settings: FeatureSettings) -> Example:
    features = Features(settings, scene.mics_m)
    spectra = Stft(settings.stft, len(scene.mics_m)).process(scene.audio)
    chunks = (
        features.process(spectra[start : start + _CHUNK_STEPS])
        for start in range(0, len(spectra), _CHUNK_STEPS)
    )
    maps, side = map(np.concatenate, zip(*chunks, strict=True))
    circle, truth = features.circle, scene.truth
    return Example(
        maps.astype(np.float16), side, truth.places - circle.start_deg, truth.speaking, circle.half
    )


def tracked_f1(examples: Iterable[Example], scores: Iterable[np.ndarray]) -> float:
    """F1 through the runtime's peaks and tracks. scores: (steps, AZIMUTHS) each, which may end early."""
    tally = Tally()
    for example, rows in zip(examples, scores, strict=True):
        circle = Circle(AZIMUTHS, half=example.half)
        tracks = Tracks(circle, TRACKING)
        truth = Truth(example.azimuths_deg[:, : len(rows)], example.speaking[:, : len(rows)])
        tally += score_tracks(truth, [tracks.step(row) for row in rows], circle)
    return tally.f1

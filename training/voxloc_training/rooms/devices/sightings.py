"""What the boards heard of a walk: their bearings, and the delays between them, four times a second."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from voxloc.audio.front import Step
from voxloc.audio.spectra import Stft
from voxloc.clock import SOUND_M_PER_S, STEP_S
from voxloc.geometry.boards import mic_boards
from voxloc.geometry.waves import unit_vectors
from voxloc.maps.directions.steering import azimuth_circle
from voxloc.maps.rooms.features import FeatureStream
from voxloc.maps.rooms.model import DIRECT_STFT
from voxloc.maps.rooms.speech import Speech
from voxloc.maps.rooms.steering import link_spectra, pair_widths_m
from voxloc_training.rooms.devices.folder import Walk

PIECE_STEPS = 8
AZIMUTHS = 180
_ELEVATIONS_DEG = np.array([5.0, 22.0, 38.0])


class Sightings(NamedTuple):
    """Each has a row for each piece of the walk in which somebody spoke."""

    times_s: np.ndarray
    bearings: np.ndarray  # (pieces, boards, AZIMUTHS): log-likelihoods, in each board's own frame
    links: np.ndarray  # (pieces, links, LONG_BINS): cross-spectra
    shifts: np.ndarray  # (pieces, boards): see `Step`


def own_mics_m(walk: Walk) -> np.ndarray:
    """(mics, 3): each from the middle of its board, in that board's frame."""
    return np.concatenate(
        [(one.array.mics_m - one.array.mics_m.mean(axis=0))[list(one.used)] for one in walk.boards]
    )


def sight(
    walk: Walk, heard_steps: list[Step], progress: Callable[[Sequence[int]], Iterable[int]] = iter
) -> Sightings:
    """heard_steps: of the walk, or of a mark."""
    mics_m, (_, pairs, links) = own_mics_m(walk), walk.wiring
    stft, speech = Stft(DIRECT_STFT, len(mics_m)), Speech("onnx")
    features = FeatureStream(pairs, pair_widths_m(mics_m, pairs), linked=True, thrifty=True)
    times_s, pooled, linked, shifts = [], [], [], []
    for start in progress(range(0, len(heard_steps) - PIECE_STEPS + 1, PIECE_STEPS)):
        steps = heard_steps[start : start + PIECE_STEPS]
        spectra = stft.process(np.concatenate([step.samples for step in steps]))
        strides = spectra.reshape(PIECE_STEPS // 2, -1, *spectra.shape[2:])
        speaking = np.repeat([speech.step(stride).speaking for stride in strides], 2).astype("f")[
            :, None, None
        ]
        heard, usable = features.step(np.concatenate(strides)), steps[-1].usable
        if speaking.mean() > 0.5 and steps[0].shifts == steps[-1].shifts:
            times_s.append((steps[0].number + PIECE_STEPS / 2 - 1) * STEP_S)
            pooled.append(
                (speaking * heard.pairs).sum(axis=0) * usable[np.array(pairs)].all(axis=1, keepdims=True)
            )
            linked.append((speaking * link_spectra(heard.links, links)).sum(axis=0))
            shifts.append(steps[-1].shifts)
    spectra = np.reshape(pooled, (len(times_s), len(pairs), len(DIRECT_STFT.frequencies_hz)))
    return Sightings(np.array(times_s), _bearings(walk, mics_m, spectra), np.array(linked), np.array(shifts))


def marked_turns(walk: Walk) -> np.ndarray:
    """(boards,) in radians, for those whose places are given. NaN where no mark tells."""
    votes = np.zeros((len(walk.boards), AZIMUTHS))
    for place, steps in walk.marks:
        curves = sight(walk, steps).bearings
        curves = curves - curves.mean(axis=2, keepdims=True)
        curves = (curves * curves.max(axis=2, keepdims=True, initial=0)).sum(
            axis=0
        )  # clear pieces count most
        for vote, curve, board in zip(votes, curves, walk.boards, strict=True):
            if board.xy_m is not None:
                seen = np.angle(place - board.xy_m) * AZIMUTHS / (2 * np.pi) - np.arange(AZIMUTHS)
                vote += np.interp(seen, np.arange(AZIMUTHS), curve, period=AZIMUTHS)
    return np.where(votes.any(axis=1), votes.argmax(axis=1) * (2 * np.pi / AZIMUTHS), np.nan)


def _bearings(walk: Walk, mics_m: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    first, second = np.array(walk.wiring.pairs).T
    azimuths_deg, curves = np.arange(AZIMUTHS) * (360 / AZIMUTHS), []
    towards = unit_vectors(azimuths_deg[:, None], np.append(_ELEVATIONS_DEG, -_ELEVATIONS_DEG))
    for index, board in enumerate(walk.boards):
        own = mic_boards(walk.boards)[first] == index
        delays_s = towards @ (mics_m[first[own]] - mics_m[second[own]]).T / SOUND_M_PER_S
        waves = np.exp(2j * np.pi * delays_s[..., None] * DIRECT_STFT.frequencies_hz).astype(np.complex64)
        curve = np.tensordot(pooled[:, own], waves, ((1, 2), (2, 3))).real.max(axis=2)
        circle = azimuth_circle(board.array.mics_m).turned_to(board.array.facing)
        behind = circle.half & ((azimuths_deg - circle.start_deg) % 360 > 180)  # a line cannot tell
        curves.append(np.where(behind, curve.min(axis=1, keepdims=True), curve))
    return np.stack(curves, axis=1)

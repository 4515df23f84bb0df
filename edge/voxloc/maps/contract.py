"""The contract between a map and the stages around it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from voxloc.audio.front import Step
from voxloc.audio.health.layout import Layout
from voxloc.audio.spectra import StftSettings
from voxloc.frames import Finding
from voxloc.geometry.boards import Board
from voxloc.geometry.spaces import Space


@dataclass(frozen=True)
class TrackSettings:
    """How to read a map. Distances are in its space's unit, degrees or metres."""

    separation: float  # a weaker peak this close to a stronger one is the same talker
    on_score: float  # a peak this high starts or resumes a report
    off_score: float  # a peak this high keeps a report going
    sure_s: float  # a summary leaves out talkers who spoke for less
    first_score: float = 0.0  # a talker who was never heard before needs this height too
    opening_score: float = 0.0  # and this one in a stream's first steps, before steady noise is known as such
    batch_summary: bool = False  # with a known count, `Map.whole` decides the summary, not the tracks


class Row(NamedTuple):
    """What a map says of one step."""

    scores: np.ndarray  # (cells,) float32 in 0..1: how surely somebody is speaking there
    findings: tuple[Finding, ...] = ()
    elevations_deg: np.ndarray | None = None  # (cells,), if the map knows; read at peaks only
    sounds: np.ndarray | None = None  # as `scores`, for sources that are no voice, if those were asked for
    sound_elevations_deg: np.ndarray | None = None


class Map(Protocol):
    """Turns spectra into a score for each cell of a space."""

    name: str  # of the array, or else the kind of map
    mics_m: np.ndarray  # (mics, 3); empty if a room's calibration did not place them
    layout: Layout  # each microphone's capture channel, and which of them should sound alike
    boards: tuple[Board, ...]  # if the microphones are on several, each with its own clock
    stft: StftSettings
    space: Space
    tracking: TrackSettings
    knows_sounds: bool  # it can tell other sources from voices
    stride_steps: int  # `process` takes a multiple of this many steps
    delay_steps: int  # with the wait for a stride's end, the look-ahead that the map was given

    def process(self, spectra: np.ndarray, newest: Step, keep: np.ndarray | None) -> list[Row]:
        """spectra: (steps, frames, mics, bins) complex64. newest: its `usable` and `shifts` hold for all.

        keep: (steps, frames, bins) in 0..1, how far each bin counts. None unless an array's device plays.
        Each row describes the step `delay_steps` before its spectra, however the steps are batched.
        """

    def look_ahead(self, steps: int) -> None:
        """Sets `stride_steps` and `delay_steps` anew. What was collected is kept."""

    def collect(self) -> None:
        """Starts keeping what `whole` needs, in bounded memory."""

    def whole(self, count: int) -> np.ndarray:
        """(cells,) scores for all the audio since `collect`, given that `count` people spoke.

        All zeros means that the audio supports no place at all.
        """

    def reset(self) -> None:
        """Forgets all audio."""

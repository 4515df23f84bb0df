"""Turns what the EM finds into scores by a fixed rule. It serves the rooms that have no links."""

from dataclasses import dataclass

import numpy as np

from voxloc.geometry.spaces import Floor
from voxloc.maps.rooms.evidence import Observation
from voxloc.maps.rooms.grid import Blur


@dataclass(frozen=True)
class ActivitySettings:
    fading: float  # the share of a talker's activity that is kept at each stride
    masked_fading: float  # the same while somebody else is heard
    hold: float  # how far speech that comes from no one place counts as somebody else's
    attack: float  # how far one clear stride takes the activity towards 1
    reach_m: float  # the activity within this distance is one talker's


class Activity:
    on_score, off_score = 0.5, 0.2

    def __init__(self, floor: Floor, settings: ActivitySettings) -> None:
        self._cells, self._settings, self._gather = floor.cells, settings, Blur(floor, settings.reach_m)
        self.reset()

    def reset(self) -> None:
        self._activity = np.zeros(self._cells, np.float32)

    def step(self, found: np.ndarray, observation: Observation) -> np.ndarray:
        settings, speaking = self._settings, observation.speaking
        # A stride that another talker fills is no sign that this one has stopped.
        masked = min(speaking * (float(found.sum()) + settings.hold), 1)
        fading = settings.fading + (settings.masked_fading - settings.fading) * masked
        heard = (self._gather(found) * (speaking * settings.attack)).clip(1e-12, 1)
        self._activity = heard + (1 - heard) * (fading * self._activity)
        return self._activity

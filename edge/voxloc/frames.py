"""What voxloc reports."""

import json
from dataclasses import dataclass, field

import numpy as np


@dataclass(slots=True)
class Talker:
    """An array gives `azimuth_deg`; a room gives `x_m` and `y_m`. Only a summary gives `active_s`."""

    id: int
    confidence: float
    azimuth_deg: float | None = None
    x_m: float | None = None
    y_m: float | None = None
    active_s: float | None = None

    @property
    def place(self) -> complex:
        if self.azimuth_deg is not None:
            return self.azimuth_deg
        return complex(self.x_m or 0.0, self.y_m or 0.0)

    def to_dict(self) -> dict[str, float]:
        names = ("id", "azimuth_deg", "x_m", "y_m", "confidence", "active_s")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def to_json(self) -> str:
        """`to_dict` as JSON. This runs every step, and formatting is several times cheaper than encoding."""
        if self.azimuth_deg is not None:
            place = f'"azimuth_deg": {self.azimuth_deg}'
        else:
            place = f'"x_m": {self.x_m}, "y_m": {self.y_m}'
        active = "" if self.active_s is None else f', "active_s": {self.active_s}'
        return f'{{"id": {self.id}, {place}, "confidence": {self.confidence}{active}}}'


@dataclass(slots=True)
class Frame:
    """One 32 ms step. `scores` is the map, (cells,) in 0..1. `health` lists what is wrong right now."""

    t: float
    talkers: list[Talker]
    scores: np.ndarray = field(repr=False, compare=False)
    health: tuple[str, ...] = ()

    def to_json(self) -> str:
        talkers = ", ".join([talker.to_json() for talker in self.talkers])
        health = f', "health": {json.dumps(self.health)}' if self.health else ""
        return f'{{"t": {self.t}, "talkers": [{talkers}]{health}}}'

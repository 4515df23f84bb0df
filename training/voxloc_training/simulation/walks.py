"""Where a training talker is, and when: on and off with jumps, and a biased random walk."""

import numpy as np

from voxloc.clock import STEP_S

RING_POINTS = 144
_TURN_EVERY_S = 10.0


def switching(rng: np.random.Generator, steps: int) -> np.ndarray:
    """(steps,) bool: spells of a few seconds, with pauses between them. Some talkers never stop."""
    on = np.ones(steps, bool)
    if rng.random() < 0.5:
        return on
    step = -int(rng.uniform(0, 4) / STEP_S)
    while step < steps:
        pause = int(rng.uniform(0.4, 3.5) / STEP_S)
        on[max(step, 0) : max(step + pause, 0)] = False
        step += pause + int(rng.uniform(0.7, 6) / STEP_S)
    return on


def walk(rng: np.random.Generator, on: np.ndarray, start: int, speed_deg_s: float) -> np.ndarray:
    """(steps,) indices of points on a ring. The talker may jump anywhere when coming back on."""
    heading = rng.choice([-1, 1]) * np.cumprod(np.where(rng.random(len(on)) < STEP_S / _TURN_EVERY_S, -1, 1))
    points = start + np.rint(np.cumsum(heading) * speed_deg_s * STEP_S * RING_POINTS / 360).astype(int)
    for stop in np.flatnonzero(on[:-1] & ~on[1:]):
        if rng.random() < 0.3:
            points[stop + 4 :] += rng.integers(RING_POINTS)
    return points % RING_POINTS

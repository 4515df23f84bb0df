"""How the budget from sound to output line is spent.

Every term is a fixed allowance, never a measurement, so results are the same on every machine.
"""

import math
from dataclasses import dataclass

from voxloc.clock import RATE_HZ, STEP_S
from voxloc.errors import UsageError

DEFAULT_BUDGET_MS = 150.0
MAX_LOOKAHEAD_STEPS = 3
STEP_MS = 1000 * STEP_S
WINDOW_MS = STEP_MS / 2  # from the middle of a step to its last sample
CAPTURE_MS = 8.0  # one period of the sound card
COMPUTE_MS = 8.0
_MAX_WAKE_STEPS = 4


@dataclass(frozen=True)
class LatencyPlan:
    budget_ms: float
    lookahead_steps: int
    buffering_ms: float

    @property
    def lookahead_ms(self) -> float:
        return self.lookahead_steps * STEP_MS

    @property
    def planned_ms(self) -> float:
        """What the allowances add up to."""
        return WINDOW_MS + self.buffering_ms + self.lookahead_ms + COMPUTE_MS

    @property
    def spare_ms(self) -> float:
        """How long captured audio may wait for the tracker, with its line still on time."""
        return self.budget_ms - self.planned_ms + CAPTURE_MS

    def wake_steps(self, stride_steps: int) -> int:
        """How many steps a live run takes at a time: whole strides, within half of the time to spare."""
        spare_steps = int((self.budget_ms - self.planned_ms) / 2 // STEP_MS)
        return max(
            stride_steps, min(stride_steps + spare_steps, _MAX_WAKE_STEPS) // stride_steps * stride_steps
        )

    def stale_ms(self, stride_steps: int) -> float:
        """Live audio older than this is shed. A tight budget still bears a scheduler's usual jitter."""
        return max(self.spare_ms - (self.wake_steps(stride_steps) - stride_steps) * STEP_MS, STEP_MS / 2)


def resampler_ms(rate_hz: int) -> float:
    """The most audio that the resampler holds back. It filters in blocks, which last longer at low rates."""
    if rate_hz == RATE_HZ:
        return 0.0
    if rate_hz in (22_050, 24_000, 44_100, 48_000, 88_200, 96_000):
        return 22.0
    return 34.0 if rate_hz > RATE_HZ else 62.0


def plan_latency(budget_ms: float, rate_hz: int, boards: bool = False) -> LatencyPlan:
    """Picks the longest look-ahead that fits the budget. `boards` end their steps at different times."""
    buffering_ms = CAPTURE_MS + resampler_ms(rate_hz) + boards * STEP_MS
    least_ms = WINDOW_MS + buffering_ms + COMPUTE_MS
    if not math.isfinite(budget_ms) or budget_ms < least_ms:
        raise UsageError(
            f"A latency budget of {budget_ms:g} ms cannot be met. "
            f"The smallest for {rate_hz} Hz audio is {least_ms:g} ms."
        )
    steps = min(MAX_LOOKAHEAD_STEPS, int((budget_ms - least_ms) // STEP_MS))
    return LatencyPlan(budget_ms, steps, buffering_ms)

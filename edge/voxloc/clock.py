"""The sample clock that every stage shares."""

RATE_HZ = 16_000
STEP_SAMPLES = 512
STEP_S = STEP_SAMPLES / RATE_HZ
SOUND_M_PER_S = 343.0


def step_time_s(step: int) -> float:
    """The middle of a step."""
    return (step * STEP_SAMPLES + STEP_SAMPLES // 2) / RATE_HZ

"""The front end: captured blocks in, one record for each step out."""

import math
from typing import NamedTuple

import numpy as np

from voxloc.audio.channels import Blocks, check_channel_count, pick_mics, surplus
from voxloc.audio.echo_path import Echo
from voxloc.audio.health.layout import Layout
from voxloc.audio.health.shift import may_shift
from voxloc.audio.health.stage import Health
from voxloc.audio.playback import Playback
from voxloc.audio.steps import Stepper
from voxloc.clock import RATE_HZ, STEP_SAMPLES, Lap, untimed
from voxloc.errors import UsageError
from voxloc.frames import Finding
from voxloc.limits import MAX_CHANNELS


class Step(NamedTuple):
    """32 ms of audio. No stage changes its arrays."""

    number: int  # on the sample clock, lost audio included
    samples: np.ndarray  # (STEP_SAMPLES, mics) float32
    others: np.ndarray  # (STEP_SAMPLES, channels): what the device played, if the audio has that
    usable: np.ndarray  # (mics,) bool; the same object for as long as it holds
    findings: tuple[Finding, ...] = ()
    echo: Echo | None = None  # the device's own sound, which has been taken out of `samples`
    # With several boards: how far each one's own count of samples is ahead. None if that is not known.
    shifts: tuple[int | None, ...] = ()

    @classmethod
    def before_audio(cls, mics: int) -> "Step":
        silence = np.zeros((STEP_SAMPLES, mics), np.float32)
        return cls(-1, silence, silence[:, :0], np.ones(mics, bool))

    def levels_db(self) -> np.ndarray:
        """(mics,): each microphone's level, relative to full scale."""
        return 10 * np.log10(self.samples.var(axis=0) + 1e-12)

    def silence(self, number: int) -> "Step":
        samples, others = np.zeros_like(self.samples), np.zeros_like(self.others)
        return self._replace(number=number, samples=samples, others=others, echo=None)


class FrontEnd:
    """others: the capture channels that carry what the device itself plays.

    board_channels: how many channels the array's board has, if that is known.
    """

    def __init__(
        self,
        layout: Layout,
        rate_hz: int,
        others: tuple[int, ...] = (),
        lap: Lap = untimed,
        board_channels: int | None = None,
    ) -> None:
        self._mics, self._others, self._lap = layout.channels, others, lap
        self._stepper = Stepper(rate_hz, len(self._mics))
        self._health = Health(layout)
        self._playback = Playback()
        self._blocks, self._board_channels = Blocks(), board_channels
        self._expect(len(self._mics))
        self.reset()

    def reset(self) -> None:
        self._stepper.reset()
        self._health.reset()
        self._playback.reset()
        self._blocks.reset()
        self._number = 0  # of the next step
        self.latest = Step.before_audio(len(self._mics))

    def process(self, block: object) -> list[Step]:
        """block: (samples, captured channels), floats or PCM integers, of any length."""
        block = self._blocks.process(block)
        if block.ndim == 2 and self._captured != block.shape[1] <= MAX_CHANNELS:
            self._expect(block.shape[1])
        return self._steps(self._stepper.process(pick_mics(block, self._taken)))

    def flush(self) -> list[Step]:
        return self._steps(self._stepper.flush())

    def set_rate(self, rate_hz: int) -> None:
        self._stepper.set_rate(rate_hz)

    def skip_to(self, time_s: float) -> None:
        if not 0 <= time_s < math.inf:
            raise UsageError(
                f"The next block cannot start at {time_s} s. Give seconds from the stream's start."
            )
        self._number, lead_samples = divmod(round(time_s * RATE_HZ), STEP_SAMPLES)
        self._stepper.reset(lead_samples)
        self._health.skip()

    def _expect(self, captured: int) -> None:
        """Chooses the channels that go into the steps: the microphones, then the others."""
        check_channel_count(captured, self._mics)
        self._captured, self._surplus = captured, surplus(captured, self._board_channels)
        present = captured > max(self._mics + self._others)
        self._wanted = self._mics + self._others if present else self._mics
        # A kit's channels may arrive shifted, so all of them are taken until the shift is known.
        kit = may_shift(captured, self._mics)
        self._taken = tuple(range(captured)) if kit else self._wanted
        self._stepper.set_channels(len(self._taken))
        self._health.watch_shift(self._wanted if kit else None)

    def _steps(self, samples: np.ndarray) -> list[Step]:
        self._lap("resampling")
        health, mics, steps = self._health, len(self._mics), []
        for start in range(0, len(samples), STEP_SAMPLES):
            wanted = health.step(samples[start : start + STEP_SAMPLES])
            heard, played = wanted[:, :mics], wanted[:, mics:]
            if echo := self._playback.step(heard, played, health.usable):
                heard = heard - echo.removed
            findings = health.findings + self._surplus
            self.latest = Step(self._number, heard, played, health.usable, findings, echo)
            steps.append(self.latest)
            self._number += 1
        self._lap("health")
        return steps

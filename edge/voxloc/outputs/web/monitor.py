"""What `/health` and `/metrics` say."""

import time
from typing import Any

from voxloc.frames import Frame
from voxloc.outputs.base import Session
from voxloc.outputs.setting import Setting

STALLED_S = 3.0


class Monitor:
    def __init__(self, session: Session, setting: Setting) -> None:
        self._session, self._setting = session, setting
        self._latest: Frame | None = None
        self._latest_s = 0.0
        self._steps = 0

    def note(self, frames: list[Frame]) -> None:
        self._latest_s = time.monotonic()
        self._latest = frames[-1]
        self._steps += len(frames)

    @property
    def status(self) -> str:
        if self._session.waiting or not self._latest:
            return "waiting"
        if time.monotonic() - self._latest_s > STALLED_S:
            return "stalled"
        return "degraded" if self._latest.health else "ok"

    @property
    def tracking(self) -> bool:
        return self.status in ("ok", "degraded")

    def health(self) -> dict[str, Any]:
        session, latest = self._session, self._latest
        return {
            "status": self.status,
            "health": latest.health if latest else (),
            "t": latest.t if latest else None,
            "latency_ms": None if session.latency_ms is None else round(session.latency_ms, 1),
            "budget_ms": self._setting.budget_ms,
            "overruns": session.overruns,
            "dropped_s": round(session.dropped_s, 3),
        }

    def metrics(self) -> str:
        """In Prometheus's text format, version 0.0.4. A name that ends in _total is a counter."""
        session, setting, latest = self._session, self._setting, self._latest
        channels = [f'{{channel="{channel}"}}' for channel in setting.channels]
        info = f'{{array="{_escape(setting.name)}",source="{_escape(setting.source)}"}}'
        latency = {} if session.latency_ms is None else {"": session.latency_ms / 1000}
        levels = dict(zip(channels, session.tracker.levels_db().astype(float).round(1), strict=True))
        usable = dict(zip(channels, session.tracker.usable.tolist(), strict=True))
        families: list[tuple[str, str, dict[str, float]]] = [
            ("info", "The array and the source.", {info: 1}),
            ("tracking", "1 while audio is arriving.", {"": self.tracking}),
            ("talkers", "People speaking now.", {"": len(latest.talkers) if latest and self.tracking else 0}),
            ("health_findings", "Things that are wrong now.", {"": len(latest.health) if latest else 0}),
            ("steps_total", "Steps of 32 ms tracked.", {"": self._steps}),
            ("latency_seconds", "From sound to output, for the latest step.", latency),
            ("latency_budget_seconds", "The latency budget.", {"": setting.budget_ms / 1000}),
            ("overruns_total", "Times that capture fell behind.", {"": session.overruns}),
            ("dropped_audio_seconds_total", "Audio lost or shed.", {"": session.dropped_s}),
            ("channel_level_dbfs", "Each microphone's level.", levels),
            ("channel_usable", "1 while a microphone is in use.", usable),
            ("cpu_seconds_total", "CPU time of the process.", {"": time.process_time()}),
        ]
        lines = []
        for name, meaning, samples in families:
            kind = "counter" if name.endswith("_total") else "gauge"
            lines += [f"# HELP voxloc_{name} {meaning}", f"# TYPE voxloc_{name} {kind}"]
            lines += [f"voxloc_{name}{labels} {value:.12g}" for labels, value in samples.items()]
        return "\n".join(lines) + "\n"


def _escape(label: str) -> str:
    """A setting's text holds no line feed, which is the only other character to escape."""
    return label.replace("\\", "\\\\").replace('"', '\\"')

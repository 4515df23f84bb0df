"""A calibration folder in the making. Recordings are only ever added to it."""

import json
import math
import re
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import soundfile

from voxloc.cli.guided.takes import Take
from voxloc.errors import UsageError, VoxlocError
from voxloc.files import atomic_path, read_text

_HEADER = "file,x_m,y_m"


@dataclass(frozen=True)
class Plan:
    width_m: float
    depth_m: float
    spots: int

    def spots_m(self) -> list[tuple[float, float]]:
        """A grid of about `spots`, never fewer, that reaches the area's corners. The order snakes."""
        columns = min(max(2, round(math.sqrt(self.spots * self.width_m / self.depth_m))), self.spots // 2)
        rows = math.ceil(self.spots / columns)
        xs_m = np.linspace(0, self.width_m, columns).round(2).tolist()
        ys_m = np.linspace(0, self.depth_m, rows).round(2).tolist()
        return [(x_m, y_m) for row, y_m in enumerate(ys_m) for x_m in xs_m[:: -1 if row % 2 else 1]]


class Folder:
    def __init__(self, path: Path, plan_name: str = "plan.json") -> None:
        self.path = path
        self._plan_path, self._positions_path = path / plan_name, path / "positions.csv"
        if not self._plan_path.exists() and (self._positions_path.exists() or self.recordings()):
            raise UsageError(
                f"{path} holds a calibration that `voxloc record` did not begin. Name a new folder."
            )
        self._positions = read_text(self._positions_path) if self._positions_path.exists() else _HEADER
        if self._positions.partition("\n")[0].strip() != _HEADER:
            raise VoxlocError(f"{self._positions_path} must begin with the line {_HEADER} to be added to.")

    def recordings(self) -> list[Path]:
        return sorted(
            [*self.path.glob("spot-*.wav"), *self.path.glob("free-*.wav"), *self.path.glob("walk-*.wav")],
            key=lambda path: path.stat().st_mtime,
        )

    def plan(self) -> Plan | None:
        if not self._plan_path.exists():
            return None
        try:
            table = json.loads(read_text(self._plan_path))
            plan = Plan(float(table["width_m"]), float(table["depth_m"]), int(table["spots"]))
            plan.spots_m()
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            raise VoxlocError(
                f"{self._plan_path} is damaged. Restore it, or start in a new folder."
            ) from error
        return plan

    def begin(self, plan: Plan) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with atomic_path(self._plan_path) as partial:
            partial.write_text(json.dumps(asdict(plan)) + "\n")

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def add(self, name: str, take: Take) -> None:
        write_take(self.path / name, take)

    def label(self, name: str, x_m: float, y_m: float) -> None:
        """Other rows stay as they are, with any corrections that were made by hand."""
        others = re.sub(self._row(name), "", self._positions).rstrip("\n")
        self._positions = f"{others}\n{name},{x_m:g},{y_m:g}\n"
        with atomic_path(self._positions_path) as partial:
            partial.write_text(self._positions, encoding="utf-8")

    @staticmethod
    def _row(name: str) -> str:
        return rf'\n"?{re.escape(name)}"?,.*'


def write_take(path: Path, take: Take) -> None:
    if path.exists():
        raise VoxlocError(f"{path} has appeared meanwhile. Is another `voxloc record` running?")
    with atomic_path(path) as partial:
        try:
            soundfile.write(partial, take.samples, take.rate_hz, "PCM_24")
        except soundfile.LibsndfileError as error:
            raise VoxlocError(f"Cannot write {path}. Check the free space and permissions.") from error

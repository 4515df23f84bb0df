"""The simulated rooms of the benchmarks: their calibration, and scenes in them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.material import from_pcm, load_speech, to_pcm
from benchmarks.scorecard.bench import Bench
from benchmarks.scorecard.store import ROOT
from voxloc.clock import STEP_S
from voxloc.geometry.truth import Truth
from voxloc.maps.rooms.model import Pairs
from voxloc_export.room_file import save_room
from voxloc_training.rooms import layouts, scenes
from voxloc_training.rooms.calibration import Options, calibrate
from voxloc_training.rooms.folder import read_folder
from voxloc_training.rooms.responses import respond

_WALK_STEPS = round(8 / STEP_S)
PRODUCT = [ROOT / folder for folder in ("edge", "training", "export")]


@dataclass(frozen=True)
class Site:
    name: str  # seeds all that is drawn in it
    layout: layouts.Layout
    method: str = "auto"
    pairs: Pairs | None = None


def seeded(name: str) -> np.random.Generator:
    return np.random.default_rng(list(name.encode()))


def office(index: int, **changes: object) -> Site:
    return Site(f"office-{index}", replace(layouts.office(seeded(f"office layout {index}")), **changes))


def board(mics: int, pairs: Pairs | None = None) -> Site:
    return Site(
        f"board-{mics}-0", layouts.board(seeded(f"board layout {mics} 0"), mic_count=mics), "auto", pairs
    )


def paper(t60_s: float, method: str = "auto") -> Site:
    return Site(f"paper-{t60_s}", layouts.paper(seeded(f"paper layout {t60_s}"), t60_s), method)


def _voices(data: Path, calibrating: bool = False) -> list[np.ndarray]:
    """Nobody who is tracked took part in the calibration."""
    clips = load_speech(data)
    return clips[: len(clips) // 3] if calibrating else clips[len(clips) // 3 :]


def _takes(folder: Path, name: str, layout: layouts.Layout, data: Path) -> None:
    scenes.write_calibration(seeded(name), layout, _voices(data, calibrating=True), folder)


def takes(bench: Bench, site: Site) -> Path:
    """The site's calibration folder."""
    return bench.cached_folder(_takes, site.name, site.layout, bench.data)


def calibrate_into(folder: Path, site: Site, source: Path | str, _product: Sequence[Path] = ()) -> None:
    room = calibrate(read_folder(Path(source)), Options(site.method, site.pairs)).best.room
    save_room(room, folder / "room.npz")


def room_file(bench: Bench, site: Site) -> Path:
    return calibrated(bench, site, takes(bench, site))


def calibrated(bench: Bench, site: Site, folder: Path) -> Path:
    """Made anew after any change to the product. The takes go by name, which is their fingerprint."""
    return bench.cached_folder(calibrate_into, site, str(folder), PRODUCT) / "room.npz"


def _trial(name: str, layout: layouts.Layout, count: int, overlap: float, data: Path) -> tuple:
    rng = seeded(name)
    talkers_m = layout.draw_talkers_m(rng, count)
    wet = scenes.still_talkers(rng, _voices(data), [respond(layout, at) for at in talkers_m], overlap)
    return to_pcm(scenes.capture(rng, wet)), talkers_m


def trial(
    bench: Bench, site: Site, index: int, count: int, overlap: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """3 s of still talkers, and their places: (count, 3)."""
    name = f"{site.name} trial {index} {count} {overlap}"
    audio, talkers_m = bench.cached(_trial, name, site.layout, count, overlap, bench.data)
    return from_pcm(audio), talkers_m


def _walk(name: str, layout: layouts.Layout, count: int, data: Path) -> tuple[np.ndarray, Truth]:
    audio, truth = scenes.walking_scene(seeded(name), layout, _voices(data), count, _WALK_STEPS, 0.5)
    return to_pcm(audio), truth


def walk(bench: Bench, site: Site, index: int) -> tuple[np.ndarray, Truth]:
    """8 s of one walker at an even index, and of two at an odd one."""
    audio, truth = bench.cached(_walk, f"{site.name} walk {index}", site.layout, 1 + index % 2, bench.data)
    return from_pcm(audio), truth

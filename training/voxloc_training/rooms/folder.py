"""A calibration folder: which recordings it holds, and whether they can be used."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from voxloc.audio.spectra import Stft, StftSettings
from voxloc.cli.guided.takes import FILE_S, Flaw, read_take
from voxloc.clock import RATE_HZ
from voxloc.errors import VoxlocError
from voxloc.limits import MAX_CHANNELS
from voxloc.maps.rooms.model import MAX_POINTS
from voxloc_training.rooms.positions import Label, marks_m, plausible, read_labels
from voxloc_training.rooms.walks import MAX_WALK_S, Piece, cut

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".aif", ".aiff", ".w64", ".rf64", ".caf", ".opus"}
LIST_NAME = "positions.csv"


@dataclass(frozen=True)
class Folder:
    """Recording i has `labels[i]`. The recordings after those are unlabelled: files, and then `pieces`."""

    paths: list[Path]
    labels: list[Label]
    plausible: np.ndarray  # (labels,) bool
    channel_count: int
    warnings: list[str]
    pieces: list[Piece]  # of the walks
    steady: frozenset[int]  # the labels whose recordings hold no speech

    @property
    def recordings(self) -> int:
        return len(self.paths) + len(self.pieces)

    @property
    def marks_m(self) -> np.ndarray:
        return marks_m(self.labels)

    def samples(self, recording: int, channels: tuple[int, ...]) -> np.ndarray:
        """(samples, mics), whole steps at the working rate."""
        if recording >= len(self.paths):
            return self.pieces[recording - len(self.paths)].samples[:, channels]
        return read_take(str(self.paths[recording])).steps(channels)

    def spectra(self, recording: int, channels: tuple[int, ...], stft: StftSettings) -> np.ndarray:
        """(frames, mics, bins), by the stages that the runtime uses."""
        spectra = Stft(stft, len(channels)).process(self.samples(recording, channels))
        return spectra.reshape(-1, *spectra.shape[2:])


def find_file(folder: Path, name: str) -> Path | None:
    """In any letter case."""
    return next(
        (path for path in sorted(folder.glob("*")) if path.name.lower() == name and path.is_file()), None
    )


def read_folder(folder: Path) -> Folder:
    if not folder.is_dir():
        raise VoxlocError(f"There is no folder {folder}. Name the one that holds positions.csv.")
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    if not (listing := find_file(folder, LIST_NAME)):
        alike = [path.name for path in files if path.name.lower().startswith("positions")]
        fix = (
            f"Save {alike[0]} as CSV under that name" if alike else "Write one with the columns file,x_m,y_m"
        )
        raise VoxlocError(f"{folder} has no {LIST_NAME}. {fix}.")
    labels = read_labels(listing)
    inside = plausible(labels)
    audio = [path for path in files if path.suffix.lower() in AUDIO_SUFFIXES]
    listed = _listed(folder, audio, labels)
    known = {path.resolve() for path in listed}
    unlisted = [path for path in audio if path.resolve() not in known]
    if len(listed) + len(unlisted) > MAX_POINTS:
        raise VoxlocError(f"{folder} holds over {MAX_POINTS} recordings. Move some out of it.")

    checks = {path: _check(path) for path in listed + unlisted}
    usual = Counter(checks[path][0] for path in listed if checks[path][0]).most_common(1)
    channel_count = usual[0][0] if usual else 0
    faults = {
        path: fault or f"has {count} channels, but the others have {channel_count}"
        for path, (count, fault, _, _) in checks.items()
        if fault or count != channel_count
    }
    broken = [
        f"{path.name} (line {label.line}) {faults[path]}"
        for path, label in zip(listed, labels, strict=True)
        if path in faults
    ]
    if broken:
        raise VoxlocError(f"{_some(broken)}. Record again, or take it out of positions.csv and the folder.")
    if not 2 <= channel_count <= MAX_CHANNELS:
        raise VoxlocError(
            f"The recordings have {channel_count} channel(s), but calibration takes 2 to {MAX_CHANNELS}. "
            "Record all microphones into one file, each on its own channel."
        )
    warnings = [f"{path.name} {fault}, and is left out." for path, fault in faults.items()]
    clipped, steady = (
        [path.name for path in checks if checks[path][2] is flaw] for flaw in (Flaw.CLIPPED, Flaw.STEADY)
    )
    if clipped:
        warnings.append(f"Clipped, which costs accuracy: {', '.join(clipped)}. Record with less gain.")
    # Where most are steady, the source was a loudspeaker that played noise.
    if 0 < len(steady) < len(checks) / 2:
        warnings.append(
            f"No speech stands out from the noise in: {_some(steady)}. Record again if somebody spoke."
        )
    unlisted = [path for path in unlisted if path not in faults]
    walked = [path for path in unlisted if checks[path][3] or path.name.lower().startswith("walk")]
    paths = listed + [path for path in unlisted if path not in walked]
    walks, left_s = [], MAX_WALK_S
    for path in walked:
        if left_s >= 1:
            walks.append(read_take(str(path), seconds=left_s).steps(tuple(range(channel_count))))
            left_s -= len(walks[-1]) / RATE_HZ
    if left_s < 1:
        warnings.append(f"Only the first {MAX_WALK_S / 60:g} minutes of walking are used.")
    noises = frozenset(label for label, path in enumerate(listed) if checks[path][2] is Flaw.STEADY)
    return Folder(paths, labels, inside, channel_count, warnings, cut(walks, MAX_POINTS - len(paths)), noises)


def _some(problems: list[str]) -> str:
    return "; ".join(problems[:5]) + (f"; and {len(problems) - 5} more" if len(problems) > 5 else "")


def _listed(folder: Path, audio: list[Path], labels: list[Label]) -> list[Path]:
    """Finds each label's file, whatever its letter case and with or without its extension."""
    lines: dict[Path, int] = {}
    found, missing = [], []
    for label in labels:
        exact = folder / label.file.replace("\\", "/")
        alike = [path for path in audio if label.file.lower() in (path.name.lower(), path.stem.lower())]
        choices = [exact] if exact.is_file() else alike
        where = f"positions.csv line {label.line}"
        if not choices:
            missing.append(f"{where}: {label.file} is missing")
            continue
        if len(choices) > 1:
            raise VoxlocError(
                f"{where} could mean {choices[0].name} or {choices[1].name}. Give the full name."
            )
        first = lines.setdefault(choices[0].resolve(), label.line)
        if first != label.line:
            raise VoxlocError(f"{where} lists {label.file} again, after line {first}. Remove one of them.")
        found.append(choices[0])
    if missing:
        raise VoxlocError(f"{_some(missing)}. Correct the name, or put the recording in {folder}.")
    return found


def _check(path: Path) -> tuple[int, str, Flaw | None, bool]:
    """Returns the channel count, what makes the file useless if anything, its flaw, and if it is long."""
    try:
        take = read_take(str(path), seconds=FILE_S + 1)
    except VoxlocError as error:
        return 0, f"cannot be read ({str(error).rstrip('.')})", None, False
    flaw = take.flaw()
    fault = flaw.state if flaw in (Flaw.SHORT, Flaw.SILENT) else ""
    return take.samples.shape[1], fault, flaw, len(take.samples) >= (FILE_S + 1) * take.rate_hz

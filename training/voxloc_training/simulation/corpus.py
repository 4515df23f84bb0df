"""Folders of speech or noise, as mono clips at the working rate."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from voxloc.clock import RATE_HZ
from voxloc.errors import VoxlocError

MAX_CORPUS_HOURS = 20.0  # 4.6 GB in memory
_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"}
_SHORTEST_S = 0.25


def load_clips(folder: Path) -> list[np.ndarray]:
    """Every audio file under `folder` in name order, at unit power. Silent and tiny files are passed over."""
    if not folder.is_dir():
        raise VoxlocError(f"There is no folder {folder}. Name a folder of audio files.")
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
    )
    try:
        hours = sum(soundfile.info(path).duration for path in paths) / 3600
        if hours > MAX_CORPUS_HOURS:
            raise VoxlocError(
                f"{folder} holds {hours:.0f} hours of audio, and the limit is {MAX_CORPUS_HOURS:.0f}. "
                "Name a folder with a part of it."
            )
        clips = [clip for clip in map(_load, paths) if clip is not None]
    except soundfile.LibsndfileError as error:
        raise VoxlocError(f"{error} Remove that file from {folder}.") from error
    if not clips:
        raise VoxlocError(f"{folder} holds no audible {', '.join(sorted(_SUFFIXES))} file. Check the path.")
    return clips


def _load(path: Path) -> np.ndarray | None:
    samples, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    if len(samples) < _SHORTEST_S * rate_hz:
        return None
    clip = soxr.resample(np.nan_to_num(samples[:, 0], posinf=0, neginf=0), rate_hz, RATE_HZ)
    clip -= clip.mean()
    return unit_power(clip) if clip.std() > 1e-6 else None


def unit_power(signal: np.ndarray) -> np.ndarray:
    return signal / np.float32(np.sqrt(np.mean(signal**2)) + 1e-12)


def excerpt(rng: np.random.Generator, clip: np.ndarray, samples: int) -> np.ndarray:
    """A stretch from a random start. A clip that is too short repeats."""
    if len(clip) < samples:
        return np.resize(np.roll(clip, rng.integers(len(clip))), samples)
    start = rng.integers(len(clip) - samples + 1)
    return clip[start : start + samples].copy()

"""Scenes with known answers, and a way to run the command."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from voxloc_training.simulation.corpus import load_clips

SPEECH = Path(__file__).parent / "data/speech"


def load_speech():
    return load_clips(SPEECH)


def plane_wave(dry, mics_m, azimuth_deg, elevation_deg=10.0, rate_hz=16000):
    """(samples, mics): `dry` as it arrives from one direction in free field, peaking near 0.3."""
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    towards = [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    lead_s = np.asarray(mics_m) @ towards / 343
    shifts = np.exp(2j * np.pi * np.fft.rfftfreq(len(dry), 1 / rate_hz)[:, None] * lead_s)
    return (0.03 * np.fft.irfft(np.fft.rfft(dry)[:, None] * shifts, len(dry), axis=0)).astype(np.float32)


def with_hiss(audio, level=3e-4, seed=0):
    return audio + level * np.random.default_rng(seed).standard_normal(audio.shape, np.float32)


def angle_between(first_deg, second_deg):
    return abs((first_deg - second_deg + 180) % 360 - 180)


def voxloc(*args, **options):
    """Runs the command in a new process, and captures its output as text."""
    command = [sys.executable, "-m", "voxloc", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)

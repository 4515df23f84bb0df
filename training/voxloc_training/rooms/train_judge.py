"""Trains the network of voxloc.maps.rooms.judge on random rooms. It reads the bin weights' evidence.

python -m voxloc_training.rooms.train_judge DATA edge/voxloc/maps/rooms/judge.npz
"""

import argparse
import itertools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import trange

from voxloc.audio.spectra import Stft
from voxloc.clock import SOUND_M_PER_S, STEP_SAMPLES
from voxloc.files import atomic_path
from voxloc.geometry.truth import Truth
from voxloc.maps.rooms.clocks import Clocks
from voxloc.maps.rooms.direct import LINKED, DirectEvidence
from voxloc.maps.rooms.em import RecursiveEm
from voxloc.maps.rooms.evidence import Observation
from voxloc.maps.rooms.judge import Finder
from voxloc.maps.rooms.model import DIRECT_STFT, DirectPaths, Room
from voxloc_training.rooms import layouts, lived_in, scenes
from voxloc_training.rooms.calibration import floor_around
from voxloc_training.scoring import scored_steps
from voxloc_training.simulation import signals, walks
from voxloc_training.simulation.activity import gate
from voxloc_training.simulation.corpus import Corpus, load_corpus
from voxloc_training.simulation.mix import Source

_STEPS = 250
_DELAY_STEPS = 2  # of a stride's first step, with the default look-ahead
_LINKS = 24
_MIRRORED = 0.3  # of rooms: calibration could not tell which microphones are above the mouths
_WALKING, _OUTSIDE = 0.32, 0.12  # of scenes, and of talkers
_FIRST, _SECOND = 32, 16
_BATCH = 512
_NOISE = 0.1


class Heard(NamedTuple):
    room: Room
    outside: int
    observations: list[Observation]
    truth: Truth


class _LearntClocks(Clocks):
    """Clocks as they stand some way into a run: trusted in part, and a little off."""

    def __init__(self, trust: float) -> None:
        self._trust = np.array([trust], np.float32)

    def aligned(self, links: np.ndarray) -> np.ndarray:
        return links * self._trust

    def step(self, bearings: np.ndarray, links: np.ndarray, speaking: float) -> None:
        """They learn no more."""


def _sources(
    rng: np.random.Generator, layout: layouts.Layout, corpus: Corpus
) -> tuple[list[Source], list[Source]]:
    count, samples, mouths = (
        rng.choice(4, p=(0.06, 0.3, 0.48, 0.16)),
        _STEPS * STEP_SAMPLES,
        rng.random() < 0.75,
    )
    walking = rng.random() < _WALKING
    mouths_m = layout.draw_talkers_m(rng, max(count, 1), 0.4)
    paths_m = scenes.draw_walks_m(rng, layout, max(count, 1), _STEPS, rng.uniform(0.3, 0.9))
    talkers = []
    for mouth_m, path_m in zip(
        lived_in.seat_some(rng, mouths_m)[:count] if mouths else mouths_m[:count], paths_m, strict=False
    ):
        voice = signals.voice(rng, corpus, samples) * gate(
            walks.switching(rng, _STEPS) | (rng.random() < 0.4)
        )
        voice *= 10 ** rng.uniform(-0.12, 0.12)
        if rng.random() < _OUTSIDE:
            tried_m = rng.uniform(0.2, layout.room.size_m[:2] - 0.2, (6, 2))
            mouth_m[:2] = tried_m[np.abs(tried_m - tried_m.clip(*layout.area_m)).max(axis=1).argmax()]
        source = lived_in.walking(voice, path_m) if walking else lived_in.still(rng, voice, mouth_m)
        talkers.append(replace(source, facing_deg=source.facing_deg if mouths else None))
    if count and rng.random() > 0.3:
        return talkers, []
    return talkers, [lived_in.other_sound(rng, layout, [signals.other_sound(rng, corpus, samples)], _STEPS)]


def hear(rng: np.random.Generator, corpus: Corpus) -> Heard:
    """One scene in a random room, as a roughly calibrated map observes it."""
    layout = layouts.random_layout(rng)
    while len(layout.mics_m) != 2 * len(layout.pairs):
        layout = layouts.random_layout(rng)
    if boards := rng.random() < 0.4:
        layout, (used, _, links) = layouts.with_random_boards(rng, layout)
        group = np.repeat(np.arange(len(used)), list(map(len, used)))
    else:
        group = np.arange(len(layout.mics_m)) // 2
        ends = itertools.combinations(range(len(group)), 2)
        links = rng.permutation([(a, b) for a, b in ends if group[a] != group[b]])[:_LINKS]
    audio, truth = lived_in.LivedIn.furnish(rng, layout).record(
        rng, *_sources(rng, layout, corpus), rng.uniform(12, 35)
    )
    error_m = rng.uniform(0, 0.02)
    mics_m = (
        layout.mics_m
        - (0, 0, layout.height_m)
        + rng.normal(0, error_m * np.array([1, 1, 3]), (group.max() + 1, 3))[group]
    )
    if rng.random() < _MIRRORED:
        mics_m[:, 2] *= rng.choice([-1, 1], group.max() + 1)[group]
    ones = np.ones(len(layout.pairs))
    paths = DirectPaths(mics_m, SOUND_M_PER_S, links, np.full(len(ones) + len(links), 0.005), ones, ones)
    room = Room(tuple(range(len(group))), layout.pairs, floor_around(layout.area_m), 0.0, paths)
    evidence = DirectEvidence(room, paths, "onnx")
    if boards:
        evidence.clocks = _LearntClocks(trust := rng.choice([0, rng.random(), 1], p=(0.35, 0.35, 0.3)))
        for board in range(1, group.max() + 1):
            late = rng.normal(0, 50 if rng.random() < 0.3 - 0.25 * trust else 3.5)
            audio[:, group == board] = np.roll(audio[:, group == board], round(late), axis=0)
    spectra = Stft(DIRECT_STFT, len(group)).process(audio)
    strides = spectra.reshape(_STEPS // evidence.steps, -1, *spectra.shape[2:])
    return Heard(room, evidence.outside, [evidence.step(stride, ones > 0) for stride in strides], truth)


def lessons(heard: Heard) -> np.ndarray:
    """(places, features + 2): each one's features, whether it is a talker who speaks, and its weight."""
    room, outside, observations, truth = heard
    em, finder = RecursiveEm(room.floor, LINKED, None, outside), Finder(room.floor)
    scored, rows = scored_steps(truth.speaking), []
    for stride, observation in enumerate(observations):
        cells, features = finder.step(em.step(observation.ratio, observation.speaking), observation)
        if (step := 2 * stride - _DELAY_STEPS) >= 0:
            right = np.zeros(len(cells))
            for place in truth.places[truth.speaking[:, step], step]:
                # The likeliest only, since another is a double.
                right[np.flatnonzero(np.abs(finder.places[cells] - place) < room.floor.tolerance)[:1]] = 1
            rows.append(np.column_stack([features, right, np.full(len(cells), 1 if scored[step] else 0.4)]))
    return np.concatenate(rows, dtype=np.float32)


def train(examples: Iterable[np.ndarray], iterations: int) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    data = torch.from_numpy(np.concatenate(list(examples)))
    sizes = (data.shape[1] - 2, _FIRST, _SECOND, 1)
    first, second, last = layers = [torch.nn.Linear(*size) for size in itertools.pairwise(sizes)]
    network = torch.nn.Sequential(first, torch.nn.ReLU(), second, torch.nn.ReLU(), last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.15, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=iterations)
    for _ in trange(iterations, desc="Training", disable=None):
        batch = data[torch.randint(len(data), (_BATCH,))]
        # The noise keeps it from knowing a scene again by its exact figures.
        logits = network(batch[:, :-2] + _NOISE * torch.randn(_BATCH, sizes[0]))[:, 0]
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, batch[:, -2], batch[:, -1]).backward()
        optimizer.step()
        schedule.step()
    weights: dict[str, np.ndarray] = {}
    for name, layer in zip(("first", "second", "last"), layers, strict=True):
        weights |= {name: layer.weight.detach().numpy().T, f"{name}_bias": layer.bias.detach().numpy()}
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the judge of the direct method.")
    parser.add_argument("data", type=Path, help="a folder that holds speech/train and sounds")
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenes", type=int, default=680)
    parser.add_argument("--iterations", type=int, default=8000)
    args = parser.parse_args()
    corpus = load_corpus("train", [args.data / "speech/train"], [args.data / "sounds"], None)
    scenes = trange(args.scenes, desc="Scenes", disable=None)
    weights = train(
        (lessons(hear(np.random.default_rng((3, index)), corpus)) for index in scenes), args.iterations
    )
    with atomic_path(args.output) as partial:
        np.savez(partial, allow_pickle=False, **weights)


if __name__ == "__main__":
    main()

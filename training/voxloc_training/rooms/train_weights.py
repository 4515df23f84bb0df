"""Trains the bin weights of voxloc.maps.rooms.features on random rooms.

    python -m voxloc_training.rooms.train_weights SPEECH_FOLDER edge/voxloc/maps/rooms/bin_weights.npz

The loss is how unlikely each stride makes the true positions, against random others.
"""

import argparse
import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import trange

from voxloc.audio.spectra import Stft
from voxloc.clock import RATE_HZ, SOUND_M_PER_S, STEP_SAMPLES
from voxloc.files import atomic_path
from voxloc.geometry.waves import diffuse_coherence
from voxloc.maps.rooms import features
from voxloc.maps.rooms.cues import PAIR_CUES, SHARED_CUES, CueStream
from voxloc.maps.rooms.features import HOP_FRAMES, LONG_SIZE, LOW_BINS, POOL_FRAMES, POOL_WINDOW, Reading
from voxloc.maps.rooms.grid import path_differences_m
from voxloc.maps.rooms.model import DIRECT_STFT
from voxloc.maps.rooms.steering import LINK_SCALE, link_spectra, pair_widths_m, steering_matrix
from voxloc_training.rooms import scenes
from voxloc_training.rooms.furniture import Furnished, draw_furniture_m
from voxloc_training.rooms.layouts import Layout, random_layout, with_random_boards
from voxloc_training.simulation import noise
from voxloc_training.simulation.activity import gate
from voxloc_training.simulation.corpus import load_clips, unit_power
from voxloc_training.simulation.moving import convolve

_FIRST, _SECOND = 20, 12
_SCENE_STEPS = 48
_PAIR_STRIDES = 30  # pairs times strides, in one example
_RIVALS = 700
_LIVED_IN_SHARE = 0.7
_BOARDS_SHARE = 0.35
_LINKS = 24
_LAGS_M = np.linspace(-0.3, 0.3, 512)

Weights = dict[str, torch.Tensor]


class Example(NamedTuple):
    layout: Layout
    talkers_m: np.ndarray
    reading: Reading
    links: np.ndarray  # (links, 2)
    cues: list[torch.Tensor]  # float16, with frames on the second axis


def make_example(rng: np.random.Generator, speech: list[np.ndarray]) -> Example:
    layout = random_layout(rng)
    if boards := rng.random() < _BOARDS_SHARE:
        layout, (_, _, links) = with_random_boards(rng, layout)
    else:
        ends = itertools.combinations(range(len(layout.mics_m)), 2)
        apart = [(a, b) for a, b in ends if a // 2 != b // 2 and len(layout.mics_m) == 2 * len(layout.pairs)]
        links = rng.permutation(apart)[:_LINKS]
    talkers_m = layout.draw_talkers_m(rng, rng.choice([1, 1, 2] if boards else [1, 2, 2, 3]))
    if boards or rng.random() < _LIVED_IN_SHARE:
        room = Furnished(layout, draw_furniture_m(rng, layout))
        responses = [room.whole(at_m, rng.uniform(0, 360, 1)) for at_m in talkers_m]
    else:
        responses = [scenes.respond(layout, at_m, 0.8 * layout.room.t60_s) for at_m in talkers_m]
    gains = 10 ** (rng.uniform(-3, 3, len(responses)) / 20)
    wet = scenes.still_talkers(rng, speech, responses, steps=_SCENE_STEPS, gains=gains)
    samples = wet.shape[1]
    if rng.random() < 0.25:
        machine = convolve(
            noise.machine(rng, samples), scenes.respond(layout, layout.draw_talkers_m(rng, 1)[0], 0.25)
        )
        wet = unit_power(wet) * gate(np.arange(_SCENE_STEPS) > rng.uniform(-1, 0.7) * _SCENE_STEPS)
        wet += unit_power(machine) * 10 ** (-rng.uniform(5, 20) / 20)
    wet = wet * (10 ** rng.normal(0, 0.05, (len(wet), 1))).astype(np.float32)
    audio = scenes.capture(rng, wet, rng.uniform(8, 40))[: _SCENE_STEPS * STEP_SAMPLES]
    spectra = Stft(DIRECT_STFT, len(wet)).process(audio)
    widths_m = pair_widths_m(layout.mics_m, layout.pairs)
    reading = Reading.of(layout.pairs, boards)
    diffuse = diffuse_coherence(widths_m[:, None], DIRECT_STFT.frequencies_hz)
    stream = CueStream(tuple(layout.pairs[index] for index in reading.read), diffuse[reading.read])
    cues = stream.step(spectra.reshape(-1, *spectra.shape[2:]))
    phases = (link_spectra(cues.phases, np.array(layout.pairs)), cues.phases[..., :LOW_BINS])
    arrays = [cues.pair, cues.shared, *(np.stack([part.real, part.imag]) for part in phases)]
    return Example(layout, talkers_m, reading, links, [torch.from_numpy(array).half() for array in arrays])


def gains_of(weights: Weights, pair: torch.Tensor, shared: torch.Tensor) -> torch.Tensor:
    """The network of `FeatureStream`, differentiable."""
    _, frames, pairs, bins = pair.shape
    common = torch.addmm(weights["first_bias"], weights["shared"], shared.flatten(1))
    first = (weights["pair"] @ pair.flatten(1)).view(-1, frames, pairs, bins) + common.view(
        -1, frames, 1, bins
    )
    second = torch.addmm(weights["second_bias"], weights["second"], first.relu_().flatten(1))
    last = torch.addmm(weights["last_bias"], weights["last"], second.relu_())
    return torch.nn.functional.softplus(last).view(-1, frames, pairs, bins)


def loss_of(
    rng: np.random.Generator, weights: Weights, example: Example, steering: torch.Tensor
) -> torch.Tensor:
    layout, talkers_m, reading, links, cues = example
    frames = (2 * (_PAIR_STRIDES // len(reading.read)) - 1) * HOP_FRAMES + POOL_FRAMES
    start = rng.integers(cues[0].shape[1] - frames)
    pair, shared, phasor, phases = (cue[:, start : start + frames].float() for cue in cues)
    gains = gains_of(weights, pair, shared)
    own, diffuse = torch.from_numpy(reading.lending) @ gains[:2]
    coherence = diffuse_coherence(
        pair_widths_m(layout.mics_m, layout.pairs)[:, None], DIRECT_STFT.frequencies_hz
    )
    # The truth is off by up to half a cell, and by the talker's height; the microphones by a little.
    true_m = talkers_m[:, :2] + rng.uniform(-0.02, 0.02, (len(talkers_m), 2))
    places_m = np.concatenate([true_m, rng.uniform(layout.area_m[0], layout.area_m[1], (_RIVALS, 2))])
    mics_m = layout.mics_m - (0, 0, layout.height_m)

    def summed(curves: torch.Tensor, lags: np.ndarray) -> torch.Tensor:
        curves = curves.unflatten(0, (-1, 2)).sum(1)  # over each stride's steps
        return curves.gather(2, torch.from_numpy(lags.astype(np.int64)).expand(len(curves), -1, -1)).sum(1)

    real, imaginary = own * phasor
    evidence = torch.stack([real - diffuse * torch.from_numpy(coherence).float(), imaginary], dim=-1).flatten(
        2
    )
    curves = (evidence @ steering).unfold(0, POOL_FRAMES, HOP_FRAMES) @ torch.from_numpy(POOL_WINDOW**2)
    paths_m = path_differences_m(mics_m, np.array(layout.pairs), places_m)
    log_likelihood = summed(curves, np.rint((paths_m - _LAGS_M[0]) / (_LAGS_M[1] - _LAGS_M[0])))
    # Boards do without their links until their clocks are known.
    if len(links) and (len(reading.read) == len(layout.pairs) or rng.random() < 0.4):
        weighted = torch.complex(*(phases * gains[2, :, reading.pair_of, :LOW_BINS]))
        runs = weighted.unfold(0, POOL_FRAMES, HOP_FRAMES).transpose(2, 3).flatten(2)
        curves = LINK_SCALE * torch.fft.irfft(
            link_spectra(runs @ torch.from_numpy(features.joining()), links), LONG_SIZE
        )
        paths_m = path_differences_m(mics_m + rng.normal(0, 0.004, mics_m.shape), links, places_m)
        log_likelihood = log_likelihood + summed(
            curves, np.rint(paths_m * RATE_HZ / SOUND_M_PER_S) % LONG_SIZE
        )
    ratio = log_likelihood.softmax(dim=1)[:, : len(true_m)].mean(dim=1) * len(places_m)
    return -(0.15 + 0.85 * ratio).log().mean()


def train(
    speech: list[np.ndarray], scene_count: int, iterations: int, start: Path | None = None
) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    examples = [make_example(rng, speech) for _ in trange(scene_count, desc="Scenes", disable=None)]
    weights = {
        "pair": 0.25 * torch.randn(_FIRST, PAIR_CUES),
        "shared": 0.25 * torch.randn(_FIRST, SHARED_CUES),
        "first_bias": torch.zeros(_FIRST, 1),
        "second": 0.2 * torch.randn(_SECOND, _FIRST),
        "second_bias": torch.zeros(_SECOND, 1),
        "last": 0.1 * torch.randn(3, _SECOND),
        "last_bias": torch.tensor([[-3.0], [-5.0], [-2.0]]),
    }
    if start:
        with np.load(start) as file:
            weights = {name: torch.from_numpy(file[name]) for name in weights}
    parameters = [weight.requires_grad_() for weight in weights.values()]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, 0.005 if start else 0.012, total_steps=iterations, pct_start=0.1
    )
    steering = torch.from_numpy(steering_matrix(DIRECT_STFT.frequencies_hz, _LAGS_M / SOUND_M_PER_S))
    for _ in trange(iterations, desc="Training", disable=None):
        optimizer.zero_grad()
        for index in rng.integers(len(examples), size=2):
            loss_of(rng, weights, examples[index], steering).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
    return {name: weight.detach().numpy() for name, weight in weights.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the bin weights of the direct method.")
    parser.add_argument("speech", type=Path, help="a folder of dry speech")
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenes", type=int, default=800, help="about 5 MB of memory each")
    parser.add_argument("--iterations", type=int, default=7000)
    parser.add_argument("--start", type=Path, help="weights to carry on from")
    args = parser.parse_args()
    weights = train(load_clips(args.speech), args.scenes, args.iterations, args.start)
    with atomic_path(args.output) as partial:
        np.savez(partial, allow_pickle=False, **weights)


if __name__ == "__main__":
    main()

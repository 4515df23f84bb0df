"""Trains the direction network on scenes that are mixed as it goes.

Mixing a scene costs more than learning from it once, so each is replayed from a sliding pool.
Every random choice follows from the seed and the update's number, so resuming changes nothing.
"""

import time
import zlib
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from voxloc.directions.steering import AZIMUTHS
from voxloc.errors import VoxlocError
from voxloc.latency import MAX_LOOKAHEAD_STEPS
from voxloc_training.examples import Example, make_example, tracked_f1
from voxloc_training.network import CELLS, Network, State
from voxloc_training.runs import Recipe, Run
from voxloc_training.scoring import scored_steps
from voxloc_training.simulation.mixer import Mixer

_BATCH = 4
_NEW_SCENES = 0.42  # for each update
_POOL = 1200
_HELD_OUT = 12  # one speech file in this many is kept for validation
_LEARNING_RATE = 0.005
_LOOKAHEAD_ODDS = (0.25, 0.1, 0.1, 0.55)
_EDGE_WEIGHT = 0.4  # of steps next to an onset or offset, whose labels are a matter of definition
_SAVE_EVERY_S = 30.0
_VALIDATIONS = 20


def train(run: Run, recipe: Recipe, speech: list[np.ndarray], noises: list[np.ndarray]) -> float:
    """Starts or resumes the run. Returns its validation F1."""
    if len(speech) < 2:
        raise VoxlocError("Training needs at least two speech files, since some are kept for validation.")
    recipe = replace(recipe, data=f"speech: {_describe(speech)}; noise: {_describe(noises)}")
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    torch.manual_seed(recipe.seed)
    network = Network(recipe.features).to(device)
    optimizers = _optimizers(network)
    done, state, f1 = 0, None, 0.0
    if run.checkpoint.exists():
        earlier, progress = run.load()
        if earlier != recipe:
            changed = ", ".join(key for key, value in vars(recipe).items() if vars(earlier)[key] != value)
            raise VoxlocError(
                f"{run.folder} holds a run with other settings ({changed}). Name a new folder with -o."
            )
        network.load_state_dict(progress["network"])
        for optimizer, saved in zip(optimizers, progress["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        done, state, f1 = (
            progress["done"],
            tuple(part.to(device) for part in progress["state"]),
            progress["f1"],
        )
        validation = run.validation()
    else:
        run.folder.mkdir(parents=True, exist_ok=True)
        held_out = Mixer(speech[::_HELD_OUT], noises, (recipe.seed, 1))
        scenes = tqdm(range(np.clip(recipe.updates // 20, 8, 96)), "validation scenes", leave=False)
        validation = [make_example(held_out.scene(index), recipe.features) for index in scenes]
        run.save_validation(validation)

    kept = [clip for index, clip in enumerate(speech) if index % _HELD_OUT]
    pool = _Pool(Mixer(kept, noises, (recipe.seed, 0), gradual=recipe.gradual), recipe)
    saved_at = time.monotonic()
    bar = tqdm(
        range(done + 1, recipe.updates + 1), f"training on {device.type}", recipe.updates, initial=done
    )
    for done in bar:
        rng = np.random.default_rng((recipe.seed, 2, done))
        rate = _LEARNING_RATE * min(
            done / min(100, recipe.updates), 1, (recipe.updates + 1 - done) / (0.8 * recipe.updates)
        )
        loss, state = _loss(network, rng, pool.batch(rng, done), state, device)
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.3)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        validating = done == recipe.updates or done % max(50, recipe.updates // _VALIDATIONS) == 0
        if validating:
            f1 = tracked_f1(validation, (predict(network, example) for example in validation))
            bar.write(f"update {done}: validation F1 {f1:.3f}")
        if validating or done == 1 or time.monotonic() - saved_at > _SAVE_EVERY_S:
            states = {
                "network": network.state_dict(),
                "optimizers": [each.state_dict() for each in optimizers],
            }
            run.save(recipe, {"done": done, "f1": f1, "state": state, **states})
            saved_at = time.monotonic()
    return f1


@torch.no_grad()
def predict(network: Network, example: Example, lookahead: int = MAX_LOOKAHEAD_STEPS) -> np.ndarray:
    """(steps - lookahead, AZIMUTHS) scores."""
    device = network.maps.weight.device
    maps, side = (
        torch.from_numpy(x)[:, None].to(device, torch.float32) for x in (example.maps, example.side)
    )
    return network(maps, side, lookahead)[0][:, 0].sigmoid().cpu().numpy()


class _Pool:
    """The latest scenes. They are mixed when first drawn, or in order as the pool slides."""

    def __init__(self, mixer: Mixer, recipe: Recipe) -> None:
        self._mixer, self._recipe = mixer, recipe
        self._examples: dict[int, tuple[Example, np.ndarray]] = {}

    def batch(self, rng: np.random.Generator, update: int) -> list[tuple[Example, np.ndarray]]:
        """Examples with their targets."""
        # The pool gets nothing new when too few updates are left to use it.
        head_start = min(_POOL // 6, _BATCH + self._recipe.updates // 20)
        stop = head_start + int(_NEW_SCENES * min(update, 0.95 * self._recipe.updates))
        start = max(0, stop - _POOL)
        self._examples.pop(start - 1, None)
        for index in range(stop - 1, start - 1, -1):
            if index in self._examples:
                break
            example = make_example(self._mixer.scene(index), self._recipe.features)
            self._examples[index] = example, example.targets()
        return [self._examples[index] for index in rng.integers(start, stop, _BATCH)]


def _loss(
    network: Network,
    rng: np.random.Generator,
    batch: list[tuple[Example, np.ndarray]],
    state: State | None,
    device: torch.device,
) -> tuple[Tensor, State]:
    def stacked(arrays: list[np.ndarray]) -> Tensor:
        return torch.stack([torch.from_numpy(array) for array in arrays], dim=1).to(device, torch.float32)

    # A scene is as likely mirrored, or turned by half a cell.
    orders = [(rng.choice([-1, 1]) * np.arange(AZIMUTHS) + rng.integers(2)) % AZIMUTHS for _ in batch]
    maps = stacked(
        [example.maps.take(order, axis=1) for (example, _), order in zip(batch, orders, strict=True)]
    )
    targets = stacked([target.take(order, axis=1) for (_, target), order in zip(batch, orders, strict=True)])
    side = stacked([example.side for example, _ in batch])
    weights = stacked([np.where(scored_steps(example.speaking), 1, _EDGE_WEIGHT) for example, _ in batch])
    # Some scenes carry on from the state that another left, as after hours of listening.
    carried = torch.from_numpy(rng.random(len(batch)) < 0.4).to(device)
    weights[:8, carried] = 0
    state = state and tuple(part * carried.repeat_interleave(CELLS)[:, None] for part in state)
    logits, state = network(maps, side, int(rng.choice(len(_LOOKAHEAD_ODDS), p=_LOOKAHEAD_ODDS)), state)
    steps = len(logits)
    loss = functional.binary_cross_entropy_with_logits(logits, targets[:steps], weights[:steps, :, None])
    return loss, tuple(part.detach() for part in state)


def _optimizers(network: Network) -> list[torch.optim.Optimizer]:
    """Muon for the matrices: in equal time it reaches a clearly lower loss than Adam does."""
    matrices = [p for p in network.parameters() if p.ndim == 2 and p is not network.logits.weight]
    others = [p for p in network.parameters() if p.ndim != 2 or p is network.logits.weight]
    return [
        torch.optim.Muon(matrices, weight_decay=0.04, momentum=0.92, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0),
    ]


def _describe(clips: list[np.ndarray]) -> str:
    lengths = np.array([len(clip) for clip in clips], "<i8")
    return f"{len(clips)} files, {lengths.sum()} samples, lengths' CRC {zlib.crc32(lengths.tobytes()):08x}"

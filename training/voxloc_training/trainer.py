"""A training run: first the speech mask, and then the direction network that relies on it."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from voxloc.errors import VoxlocError
from voxloc.maps.directions.features import FeatureSettings
from voxloc.maps.directions.phases import PhaseSettings
from voxloc_training.descent import Course, Progress, descend
from voxloc_training.direction_course import DirectionCourse
from voxloc_training.examples import Example, make_example
from voxloc_training.mask_course import MaskCourse
from voxloc_training.mask_lessons import Mixtures
from voxloc_training.networks import make_network
from voxloc_training.networks.mask import MaskNetwork
from voxloc_training.networks.start import Weights, grow, stored_weights
from voxloc_training.runs import Recipe, Run
from voxloc_training.simulation.corpus import Corpus, Pool
from voxloc_training.simulation.mixer import Mixer, Odds

_CUE_MIXTURES = 12  # a minute
# The usual odds draw each difficulty on its own, so most scenes have one. A network that learns from those
# is too timid in ordinary use. So training takes turns between plain scenes and ones rich in the rest.
_PLAIN = Odds(
    talkers=(0.04, 0.2, 0.34, 0.36, 0.06),
    wide=0,
    triangle=0.03,
    many_mics=0,
    table=0.12,
    ceiling=0,
    mouths=0.15,
    high=0.1,
    overhead=0,
    sound=0.06,
    whisper=0,
    words=0.02,
    walking=0.58,
    machine=0.4,
)
_RICH = Odds(
    talkers=(0.22, 0.28, 0.28, 0.17, 0.05),
    wide=0.3,
    triangle=0.09,
    overhead=0.09,
    sound=0.55,
    mouths=0.55,
    table=0.4,
)
_TURNS = (0, 1, 0, 1, 0)  # plain or rich


class Start(NamedTuple):
    """Weights to begin from, in place of random ones."""

    network: Weights  # it may be narrower
    mask: Weights  # empty if there was none

    @classmethod
    def of(cls, path: Path) -> "Start":
        """path: an earlier run's folder, or a model of format 2."""
        if path.is_dir():
            run = Run(path)
            return cls(*(run.load(each)[1]["network"] for each in (run.checkpoint, run.mask_checkpoint)))
        return cls(stored_weights(path), {})

    def checksum(self) -> str:
        weights = (self.network | self.mask).values()
        return f"{zlib.crc32(b''.join(x.numpy().tobytes() for x in weights)):08x}"


def train(
    run: Run, recipe: Recipe, corpora: Sequence[Corpus], start: Start | None = None, usual: Pool | None = None
) -> float:
    """Starts or resumes the run, and returns the validation F1.

    corpora: for training and for validation. usual: the part of the training speech that plain scenes use.
    """
    recipe = replace(recipe, data=corpora[0].describe(), start=start.checksum() if start else "")
    settings, seed = recipe.features, recipe.seed
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    progress = {path: _progress(run, path, recipe) for path in (run.mask_checkpoint, run.checkpoint)}
    run.folder.mkdir(parents=True, exist_ok=True)

    def follow(course: Course, updates: int, checkpoint: Path) -> float:
        return descend(course, updates, seed, progress[checkpoint], partial(run.save, checkpoint, recipe))

    mask = None
    if isinstance(settings, FeatureSettings):
        torch.manual_seed(seed)
        mask, updates = MaskNetwork(settings).to(device), recipe.mask_updates
        if start and start.mask:
            mask.load_state_dict(start.mask)
        follow(MaskCourse(mask, settings, corpora, seed, updates), updates, run.mask_checkpoint)
        mask.cpu()
        held_out_cues = Mixtures(corpora[1], settings, (seed, 5), _CUE_MIXTURES).mixture
        run.save_cues(np.concatenate([held_out_cues(index).cues for index in range(_CUE_MIXTURES)]))

    mics_m = np.array(settings.mics_m) if isinstance(settings, PhaseSettings) else None
    if not progress[run.checkpoint]:
        held_out = Mixer(corpora[1], (seed, 1), mics_m)
        scenes = tqdm(range(np.clip(recipe.updates // 20, 8, 96)), "validation scenes", leave=False)
        run.save_validation([make_example(held_out.scene(index), settings, mask) for index in scenes])
    torch.manual_seed(seed)
    network = make_network(settings)
    if start:
        grow(network, start.network)
    mixers = [
        Mixer(replace(corpora[0], speech=speech), (seed, stream), mics_m, recipe.gradual, odds)
        for stream, odds, speech in ((6, _PLAIN, usual or corpora[0].speech), (7, _RICH, corpora[0].speech))
    ]

    def example(index: int) -> Example:
        rounds, turn = divmod(index, len(_TURNS))
        kind = _TURNS[turn]
        before = rounds * _TURNS.count(kind) + _TURNS[:turn].count(kind)
        return make_example(mixers[kind].scene(before), settings, mask)

    course = DirectionCourse(network.to(device), example, run.validation(), recipe.updates)
    return follow(course, recipe.updates, run.checkpoint)


def _progress(run: Run, checkpoint: Path, recipe: Recipe) -> Progress | None:
    if not checkpoint.exists():
        return None
    earlier, progress = run.load(checkpoint)
    if earlier != recipe:
        changed = ", ".join(key for key, value in vars(recipe).items() if vars(earlier)[key] != value)
        raise VoxlocError(
            f"{run.folder} holds a run with other settings ({changed}). Name a new folder with -o."
        )
    return progress

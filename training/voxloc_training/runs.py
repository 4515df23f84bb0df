"""A training run's folder: its recipe, checkpoint and validation scenes."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from voxloc.directions.features import FeatureSettings
from voxloc.directions.model_file import feature_settings
from voxloc.errors import VoxlocError
from voxloc.files import atomic_path
from voxloc_training.examples import Example
from voxloc_training.network import Network


@dataclass(frozen=True)
class Recipe:
    updates: int
    seed: int = 0
    gradual: bool = True  # talkers walk, as well as jump
    data: str = ""  # what the speech and noise were, so that a run resumes only on the same
    features: FeatureSettings = field(default_factory=FeatureSettings)


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.checkpoint = folder / "checkpoint.pt"
        self._validation = folder / "validation.pt"

    def save(self, recipe: Recipe, progress: dict[str, Any]) -> None:
        _write(self.checkpoint, {"recipe": json.dumps(asdict(recipe)), **progress})

    def load(self) -> tuple[Recipe, dict[str, Any]]:
        progress = _read(self.checkpoint)
        table = json.loads(progress.pop("recipe"))
        return Recipe(**table | {"features": feature_settings(table["features"])}), progress

    def network(self) -> Network:
        recipe, progress = self.load()
        network = Network(recipe.features)
        network.load_state_dict(progress["network"])
        return network.eval()

    def save_validation(self, examples: list[Example]) -> None:
        _write(
            self._validation, [[torch.from_numpy(np.array(x)) for x in vars(e).values()] for e in examples]
        )

    def validation(self) -> list[Example]:
        return [
            Example(maps.numpy(), side.numpy(), azimuths_deg.numpy(), speaking.numpy(), bool(half))
            for maps, side, azimuths_deg, speaking, half in _read(self._validation)
        ]


def _write(path: Path, content: object) -> None:
    with atomic_path(path) as partial:
        torch.save(content, partial)


def _read(path: Path) -> Any:
    if not path.is_file():
        raise VoxlocError(f"There is no {path}. Name a folder that `voxloc train` wrote.")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises whatever its parser meets
        raise VoxlocError(f"{path} is damaged. Train again in a new folder.") from error

"""Checks that a graph, run by the runtime's own engine, still is the network that was trained."""

from dataclasses import dataclass, replace

import numpy as np

from voxloc.clock import STEP_S
from voxloc.directions.backends import ENGINES, Engine
from voxloc.errors import VoxlocError
from voxloc.latency import MAX_LOOKAHEAD_STEPS
from voxloc_training.examples import Example, tracked_f1
from voxloc_training.network import Network
from voxloc_training.trainer import predict

DRIFT_S = 60.0
MAX_DRIFT = 0.02  # the root mean square of the scores' error, in any five seconds
MAX_F1_LOSS = 0.005
_WINDOW_STEPS = round(5 / STEP_S)


@dataclass(frozen=True)
class Parity:
    drift: float
    trained_f1: float
    f1: float


def check_parity(network: Network, backend: str, graph: bytes, examples: list[Example]) -> Parity:
    # Errors in the state build up, so this is one unbroken run.
    long = replace(
        examples[0], maps=_joined([e.maps for e in examples]), side=_joined([e.side for e in examples])
    )
    drift = 0.0
    for lookahead in range(MAX_LOOKAHEAD_STEPS + 1):
        error = _stream(ENGINES[backend](graph, lookahead), long)[lookahead:] - predict(
            network, long, lookahead
        )
        windows = np.array_split(np.nan_to_num(error, nan=1.0), len(error) // _WINDOW_STEPS)
        drift = max(drift, *(float(np.sqrt(np.mean(window**2))) for window in windows))
    if drift > MAX_DRIFT:
        raise VoxlocError(
            f"The {backend} graph drifts from the trained network by {drift:.3f} (limit {MAX_DRIFT}). "
            "No model was written. Install the versions in constraints.txt and export again."
        )
    engine = ENGINES[backend](graph, MAX_LOOKAHEAD_STEPS)
    trained_f1 = tracked_f1(examples, (predict(network, example) for example in examples))
    f1 = tracked_f1(examples, (_stream(engine, example)[MAX_LOOKAHEAD_STEPS:] for example in examples))
    if trained_f1 - f1 > MAX_F1_LOSS:
        raise VoxlocError(
            f"In int8 the {backend} graph's F1 falls from {trained_f1:.3f} to {f1:.3f}. "
            "No model was written. Train for longer: a network that is sure of its peaks loses less."
        )
    return Parity(drift, trained_f1, f1)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    steps = round(DRIFT_S / STEP_S)
    return np.resize(np.concatenate(parts[: 1 + steps // len(parts[0])]), (steps, *parts[0].shape[1:]))


def _stream(engine: Engine, example: Example) -> np.ndarray:
    engine.reset()
    return np.array(
        [engine.step(maps, side).copy() for maps, side in zip(example.maps, example.side, strict=True)]
    )

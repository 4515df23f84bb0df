"""`voxloc export`"""

import argparse
import contextlib
import io
import logging
import os
import warnings
from pathlib import Path
from typing import Any

from voxloc.errors import VoxlocError, needs_extra
from voxloc.maps.directions.model_file import Thresholds
from voxloc_export.model_file import write_model
from voxloc_training.commands.train import DEFAULT_RUN

MIN_INT8_SHARE = 0.8
# With a mask, steady noise does not pass for speech as a stream opens.
_MASKED_THRESHOLDS = Thresholds(on_score=0.38, off_score=0.36, first_score=0.5, opening_score=0.5)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run",
        type=Path,
        nargs="?",
        default=DEFAULT_RUN,
        metavar="RUN",
        help="the folder that `voxloc train` wrote (default: %(default)s)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("model.voxloc"), metavar="FILE", help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> int:
    # The converters narrate their internals at length.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with needs_extra("export"):
        from voxloc_export import graphs
        from voxloc_export.parity import check_mask, check_parity
        from voxloc_export.step import make_step
        from voxloc_training.runs import Run

    trained = Run(args.run)
    recipe, progress = trained.load(trained.checkpoint)
    network, examples = trained.network(), trained.validation()
    mask = trained.mask() if recipe.features.masked else None
    networks: dict[str, Any] = {"network": network} | ({"mask": mask} if mask else {})
    mask_cpu_s = trained.load(trained.mask_checkpoint)[1]["cpu_s"] if mask else 0
    card: dict[str, object] = {
        "updates": progress["done"],
        "mask_updates": recipe.mask_updates if mask else 0,
        "start": recipe.start,
        "training_cpu_s": round(progress["cpu_s"] + mask_cpu_s),
        "seed": recipe.seed,
        "walks": recipe.gradual,
        "data": recipe.data,
        "weights": {name: sum(p.numel() for p in each.parameters()) for name, each in networks.items()},
    }
    made: dict[str, bytes] = {}
    for backend, convert in (("onnx", graphs.onnx_graph), ("tflite", graphs.tflite_graph)):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            made |= {f"{name}.{backend}": convert(make_step(each)) for name, each in networks.items()}
        share = min(graphs.int8_share(backend, made[f"{name}.{backend}"]) for name in networks)
        if share < MIN_INT8_SHARE:
            raise VoxlocError(
                f"Only {share:.0%} of the {backend} graph's weights are int8. "
                "Install the versions in constraints.txt and export again."
            )
        parity = check_parity(network, backend, made[f"network.{backend}"], examples)
        figures = vars(parity) | {"int8_share": share}
        if mask:
            figures["mask_drift"] = check_mask(mask, backend, made[f"mask.{backend}"], trained.cues())
        print(
            f"{backend}: {share:.0%} int8, drift {parity.drift:.4f}, "
            f"validation F1 {parity.f1:.4f} against {parity.trained_f1:.4f} in float32"
        )
        card[backend] = {name: round(value, 4) for name, value in figures.items()}
    write_model(args.output, recipe.features, _MASKED_THRESHOLDS if mask else Thresholds(), made, card)
    print(f"Wrote {args.output} ({args.output.stat().st_size / 1000:.0f} kB) for `voxloc track --model`.")
    return 0

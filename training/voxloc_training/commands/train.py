"""`voxloc train`"""

import argparse
import ctypes
import platform
from pathlib import Path

from voxloc.errors import needs_extra
from voxloc.options import whole_number

DEFAULT_UPDATES = 19_000
DEFAULT_RUN = Path("runs/directions")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--speech", type=Path, required=True, metavar="DIR", help="audio files of dry speech")
    parser.add_argument(
        "--noise", type=Path, metavar="DIR", help="recorded noise, beside the synthesized kinds"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=DEFAULT_RUN,
        metavar="DIR",
        help="the run's folder; an unfinished run in it is resumed (default: %(default)s)",
    )
    parser.add_argument(
        "--updates", type=whole_number(1), default=DEFAULT_UPDATES, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=whole_number(0), default=0, help="default: %(default)s")
    parser.add_argument("--no-walks", action="store_true", help="talkers move only by jumps, for comparison")


def run(args: argparse.Namespace) -> int:
    with needs_extra("train"):
        import torch

        from voxloc_training.runs import Recipe, Run
        from voxloc_training.simulation.corpus import load_clips
        from voxloc_training.trainer import train

    speech = load_clips(args.speech)
    noises = load_clips(args.noise) if args.noise else []
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed tensors' memory. Faulting it back in for every update takes a third of the time.
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**30)
    f1 = train(Run(args.output), Recipe(args.updates, args.seed, not args.no_walks), speech, noises)
    print(f"Validation F1 {f1:.3f}. Next: voxloc export {args.output} -o model.voxloc")
    return 0

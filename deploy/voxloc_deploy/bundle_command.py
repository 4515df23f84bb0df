"""`voxloc bundle`"""

import argparse
from importlib.metadata import version
from pathlib import Path

from voxloc_deploy import bundle, settings, tools
from voxloc_deploy.releases import RELEASES
from voxloc_deploy.workspace import building


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--release", required=True, choices=RELEASES, help="the Pi's Raspberry Pi OS, 64-bit")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(),
        metavar="FILE.deb",
        help="a file or folder (default: here)",
    )
    parser.add_argument("--array", help="a preset's name or an array file, for a Pi with no settings yet")
    parser.add_argument("--room", type=Path, metavar="ROOM.npz", help="a room; --array then names the card")
    parser.add_argument("--model", type=Path, metavar="FILE", help="a model file in place of the bundled one")


def run(args: argparse.Namespace) -> int:
    tools.require(*bundle.PROGRAMS)
    defaults = settings.files(settings.choose(args.array, args.room, {}))
    output = args.output
    if output.is_dir():
        output /= f"voxloc_{version('voxloc')}_{args.release}_arm64.deb"
    with building(output, "about 1 GB") as (deb, work):
        bundle.build(RELEASES[args.release], deb, work, defaults, args.model)
    print(
        f"Wrote {output} ({output.stat().st_size / 1e6:.0f} MB). On the Pi: sudo apt install ./{output.name}"
    )
    return 0

"""`voxloc image`"""

import argparse
from pathlib import Path

from voxloc.cli.config import Settings
from voxloc.errors import UsageError, VoxlocError
from voxloc.files import atomic_path
from voxloc.maps.choose import room_boards
from voxloc.sources.boards import named_sources
from voxloc_deploy import boards, debs, image, imager, settings, tools
from voxloc_deploy.workspace import building

_SPACE = "up to twice the size of the unpacked base, and 1 GB more,"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", type=Path, metavar="BASE.img[.xz]", help="Raspberry Pi OS Lite, 64-bit")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.img")
    parser.add_argument("--array", metavar="PRESET", help="the board's preset, or an array file")
    parser.add_argument("--room", type=Path, metavar="ROOM.npz", help="report positions in this room")
    parser.add_argument("--config", type=Path, metavar="FILE", help="further settings, as for `voxloc track`")
    parser.add_argument(
        "--extra-deb",
        type=Path,
        action="append",
        default=[],
        metavar="DRIVER.deb",
        help="a package to install at first boot, such as the board's driver; may be repeated",
    )
    parser.add_argument(
        "--bundle", type=Path, metavar="FILE.deb", help="from `voxloc bundle`; by default one is built"
    )


def run(args: argparse.Namespace) -> int:
    if not args.base.is_file():
        raise VoxlocError(f"There is no file {args.base}. Check the path.")
    if args.output.exists() and args.output.samefile(args.base):
        raise UsageError("The output would replace the base. Give -o another name.")
    if args.output.suffix.lower() != ".img":
        raise UsageError(
            "The output is a plain image, for Raspberry Pi Imager to write. End its name in .img."
        )
    tools.require(*image.PROGRAMS)

    given = settings.read(args.config) if args.config else {}
    array = args.array or str(given.get("array") or "")
    chosen = settings.choose(array, args.room, given)
    board = _board(array, chosen)
    boot_files = settings.files(chosen)
    extras = [debs.read_deb(path) for path in args.extra_deb]
    package = debs.read_deb(args.bundle) if args.bundle else None
    manifest = args.output.with_suffix(imager.SUFFIX)
    with building(args.output, _SPACE) as (partial, work):
        boot = image.build(args.base, partial, work, boot_files, board, extras, package)
        with atomic_path(manifest) as new:
            new.write_text(imager.manifest(boot, partial, args.output))
    print(f"Wrote {args.output}. To write it to a card, open {manifest} with Raspberry Pi Imager.")
    return 0


def _board(array: str, chosen: Settings) -> boards.Board | None:
    if not array and not chosen.get("room"):
        raise UsageError("Name the board with --array PRESET.")
    if several := room_boards(chosen.get("room") or None):
        given = chosen.get("source") or []
        sources = named_sources([given] if isinstance(given, str) else given, several)
        cards = [sources.get(one.name) or one.source for one in several]
        if not all(card.startswith("alsa:") for card in cards):
            raise UsageError(
                "The room file does not name each board's sound card. Give a --config file with a line "
                "such as: "
                f'source = ["{several[0].name}=alsa:hw:CARD=Name,DEV=0", ...]'
            )
        # A Pi carries one HAT at most, and USB boards need no setting up.
        return boards.find_board(" ".join(cards + [one.array.capture.get("card_id", "") for one in several]))
    own_card = (array and settings.card_source(array)) or ""
    source = str(chosen.get("source") or own_card)
    if not source.startswith("alsa:"):
        raise UsageError(
            "These settings name no sound card, so the Pi could not capture. "
            'Give a --config file with a line such as: source = "alsa:hw:CARD=Name,DEV=0"'
        )
    # The source may be an alias that hides the card, and then the array tells.
    return boards.find_board(source) or boards.find_board(own_card)

"""Makes an image bring up a board's sound card, or refuses if it could not."""

import logging
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from voxloc.errors import VoxlocError
from voxloc_deploy.debs import Deb
from voxloc_deploy.ext4 import Ext4
from voxloc_deploy.fat import Fat

_log = logging.getLogger("voxloc")


@dataclass(frozen=True)
class Board:
    """boards.toml describes the fields."""

    card_id: str
    name: str
    overlay: str
    parameters: str = ""
    dtparams: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    driver: str = ""
    loaded_by: list[str] = field(default_factory=list)
    mixer: dict[str, str] = field(default_factory=dict)
    note: str = ""


def find_board(source: str) -> Board | None:
    """The board whose card an `alsa:` source names, if it is one that needs setting up."""
    boards = tomllib.loads(Path(__file__).with_name("boards.toml").read_text())
    for card_id in boards.keys() & re.findall(r"\w+", source):
        return Board(card_id, **boards[card_id])
    return None


def set_up(board: Board, boot: Fat, root: Ext4, extras: list[Deb]) -> None:
    config = boot.read("config.txt").decode(errors="surrogateescape")
    if board.modules:
        _require_modules(board, root, extras)
    in_use = re.findall(r"^dtoverlay=([\w.-]+)", config, re.MULTILINE)
    if any(root.exists(name) if name.startswith("/") else name in in_use for name in board.loaded_by):
        return
    if f"overlays/{board.overlay}.dtbo" not in boot.paths():
        lack = f"the overlay {board.overlay}.dtbo"
        if board.driver:
            raise _no_driver(board, lack)
        raise VoxlocError(f"The {board.name} needs {lack}, which the base lacks. Use a stock image.")

    # A second copy of the overlay would clash. [all] ends any section for one model of Pi.
    config = re.sub(rf"^(?=dtoverlay={re.escape(board.overlay)}(?![\w.-]))", "#", config, flags=re.MULTILINE)
    lines = ["", "[all]", f"# voxloc: the {board.name}"]
    if board.dtparams:
        # An empty dtoverlay makes the dtparam lines apply to the Pi, and not to an overlay further up.
        lines += ["dtoverlay=", *(f"dtparam={parameter}" for parameter in board.dtparams)]
    lines += [f"dtoverlay={board.overlay}{board.parameters}", ""]
    boot.write("config.txt", (config + "\n".join(lines)).encode(errors="surrogateescape"))
    if board.mixer:
        root.write("/etc/udev/rules.d/95-voxloc-mixer.rules", _mixer_rules(board).encode())
    if board.note:
        _log.info(board.note)


def _require_modules(board: Board, root: Ext4, extras: list[Deb]) -> None:
    kernels = root.names("/lib/modules")
    served = [kernel for kernel in kernels if _has_modules(board, kernel, root, extras)]
    if not served:
        lack = (
            f"the modules {', '.join(board.modules)} for the base's kernel ({', '.join(kernels) or 'none'})"
        )
        raise _no_driver(board, lack)
    if served != kernels:
        _log.warning(
            "The driver is there only for the kernel %s, of %s.", ", ".join(served), ", ".join(kernels)
        )


def _has_modules(board: Board, kernel: str, root: Ext4, extras: list[Deb]) -> bool:
    folder = f"/lib/modules/{kernel}/"
    added = [file for deb in extras for file in deb.files if folder in file]
    listed = root.read(f"{folder}modules.dep").decode(errors="replace") + "\n".join(added)
    names = re.findall(r"([\w-]+)\.ko\b", listed)
    if root.exists(f"{folder}build") or any(file.endswith(f"{folder}build") for file in added):
        # With the kernel's headers at hand, DKMS builds these at first boot.
        names += re.findall(r"BUILT_MODULE_NAME\S*=\W?([\w-]+)", "\n".join(deb.dkms for deb in extras))
    return set(board.modules) <= {name.replace("_", "-") for name in names}


def _no_driver(board: Board, lack: str) -> VoxlocError:
    return VoxlocError(
        f"The {board.name} could not capture: without its maker's driver, the image lacks {lack}.\n"
        f"Get the driver from {board.driver}, and give either a base that has it or --extra-deb DRIVER.deb."
    )


def _mixer_rules(board: Board) -> str:
    card = f'ACTION=="add", SUBSYSTEM=="sound", KERNEL=="controlC*", ATTRS{{id}}=="{board.card_id}"'
    return "".join(
        f"""{card}, RUN+="/usr/bin/amixer -q -c {board.card_id} cset 'name={control}' {value}"\n"""
        for control, value in board.mixer.items()
    )

"""Takes a Raspberry Pi OS image apart into plain files, and puts it together again."""

import lzma
import os
import struct
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

from tqdm import tqdm

from voxloc.errors import VoxlocError

SECTOR = 512
MAX_BYTES = 256 * 10**9
_CHUNK = 1 << 20
_ENTRY = struct.Struct("<4xB3xII")  # of the MBR: a partition's type, first sector and sector count
_TABLE_AT = 446
_FAT_TYPES, _LINUX_TYPE = (0x0B, 0x0C, 0x0E), 0x83


@dataclass(frozen=True)
class Disk:
    head: Path  # all that comes before the root partition
    boot_offset: int
    root: Path


def not_pi_os(base: Path, reason: str) -> VoxlocError:
    return VoxlocError(
        f"{base} is not a Raspberry Pi OS image: {reason}. "
        "Give the .img or .img.xz of Raspberry Pi OS Lite, 64-bit, Bookworm or Trixie."
    )


def split(base: Path, head: Path, root: Path) -> Disk:
    """Only reads `base`."""
    try:
        with lzma.open(base) if base.suffix.lower() == ".xz" else base.open("rb") as source:
            boot_offset, root_offset, root_bytes = _partitions(base, source.read(SECTOR))
            source.seek(0)
            with tqdm(
                desc="Reading", total=root_offset + root_bytes, unit="B", unit_scale=True, disable=None
            ) as bar:
                _append(source, head, root_offset, bar)
                _append(source, root, root_bytes, bar)
            source.seek(0, os.SEEK_END)  # xz checks its last checksum here
    except (EOFError, lzma.LZMAError) as error:
        raise VoxlocError(f"{base} is cut short or damaged. Download it again.") from error
    return Disk(head, boot_offset, root)


def join(disk: Disk) -> None:
    """Makes `head` the whole image. The disk id stays: cmdline.txt and fstab name partitions by it."""
    root_bytes = disk.root.stat().st_size
    with disk.head.open("r+b") as image:
        image.seek(_TABLE_AT + 2 * _ENTRY.size - 4)
        image.write(struct.pack("<I", root_bytes // SECTOR))
    with (
        disk.root.open("rb") as root,
        tqdm(desc="Writing", total=root_bytes, unit="B", unit_scale=True, disable=None) as bar,
    ):
        _append(root, disk.head, root_bytes, bar)


def _partitions(base: Path, mbr: bytes) -> tuple[int, int, int]:
    if mbr[510:] != b"\x55\xaa":
        raise not_pi_os(base, "it has no partition table")
    boot, root, *others = _ENTRY.iter_unpack(mbr[_TABLE_AT:510])
    in_order = boot[1] > 0 and boot[1] + boot[2] <= root[1]
    if (
        boot[0] not in _FAT_TYPES
        or root[0] != _LINUX_TYPE
        or not in_order
        or any(kind for kind, *_ in others)
    ):
        raise not_pi_os(base, "it does not have just a FAT partition and then a Linux one")
    if (root[1] + root[2]) * SECTOR > MAX_BYTES:
        raise VoxlocError(f"{base} is an image of over {MAX_BYTES // 10**9} GB. Make it from a smaller card.")
    return boot[1] * SECTOR, root[1] * SECTOR, root[2] * SECTOR


def _append(source: BufferedIOBase, path: Path, count: int, bar: tqdm) -> None:
    """Runs of zeros become holes, which take no space."""
    path.touch()
    with path.open("r+b") as target:
        target.seek(0, os.SEEK_END)
        while count:
            chunk = source.read(min(count, _CHUNK))
            if not chunk:
                raise EOFError
            if chunk == bytes(len(chunk)):
                target.seek(len(chunk), os.SEEK_CUR)
            else:
                target.write(chunk)
            count -= len(chunk)
            bar.update(len(chunk))
        target.truncate()

"""Turns a Raspberry Pi OS image into one that installs and starts voxloc at first boot.

It touches none of the files that Raspberry Pi Imager and the system's own first boot use.
"""

import re
from pathlib import Path

from voxloc.errors import VoxlocError
from voxloc_deploy import boards, bundle, debs, disk, settings, tools
from voxloc_deploy.debs import Deb
from voxloc_deploy.ext4 import Ext4
from voxloc_deploy.fat import Fat
from voxloc_deploy.releases import RELEASES, Release

PROGRAMS = ("apt-get", "debugfs", "dpkg-deb", "mcopy")
_FIRST_BOOT = Path(__file__).with_name("first_boot")
_PENDING = "/var/lib/voxloc-install"
_UNIT = "voxloc-install.service"
_SPARE_BYTES = 64 << 20  # for bytecode and logs, in case the system has not yet grown to fill the card


def build(
    base: Path,
    image: Path,
    work: Path,
    boot_files: dict[str, bytes],
    board: boards.Board | None,
    extras: list[Deb],
    package: Deb | None,
) -> Fat:
    """Returns the boot partition. Without `package`, voxloc's bundle is built for the base's release."""
    parts = disk.split(base, image, work / "root")
    boot, root = Fat(parts), Ext4(parts.root)
    release, dpkg_status = _identify(base, boot, root)

    # The firmware reads overlays before anything is installed.
    for name, overlay in (item for deb in extras for item in deb.overlays.items()):
        boot.write(f"overlays/{name}.dtbo", overlay)
    if board:
        root.make_room(1 << 20, 10)
        boards.set_up(board, boot, root, extras)
    for name, content in boot_files.items():
        boot.write(name, content)

    if extras:  # they are installed first, and a refusal need not wait for the bundle
        debs.check_installable(extras, dpkg_status, work / "check-extras")
    if package is None:
        tools.require(*bundle.PROGRAMS)
        bundle.build(release, work / "voxloc.deb", work, settings.files({}), None)
        package = debs.read_deb(work / "voxloc.deb")
    elif package.name != "voxloc" or not package.version.endswith(f"+{release.name}"):
        raise VoxlocError(
            f"{package.path} is not a bundle for this base. Run: voxloc bundle --release {release.name}"
        )
    debs.check_installable([*extras, package], dpkg_status, work / "check")
    _stage(root, {f"extra-{n}.deb": deb for n, deb in enumerate(extras, 1)} | {"voxloc.deb": package})
    root.check()
    disk.join(parts)
    return boot


def _identify(base: Path, boot: Fat, root: Ext4) -> tuple[Release, bytes]:
    try:
        boot_paths = boot.paths()
    except tools.ToolError as error:
        raise disk.not_pi_os(base, "its first partition holds no FAT files") from error
    if not {"config.txt", "cmdline.txt"} <= boot_paths:
        raise disk.not_pi_os(base, "its first partition lacks config.txt or cmdline.txt")
    try:
        root.check(repair=True)
    except tools.ToolError as error:
        raise disk.not_pi_os(base, f"its second partition is damaged, or is not ext4 ({error})") from error

    found = re.search(rb'^VERSION_CODENAME="?(\w+)', root.read("/usr/lib/os-release"), re.MULTILINE)
    name = found[1].decode() if found else "unknown"
    if name not in RELEASES:
        raise disk.not_pi_os(base, f"its release is {name}")
    if b"/boot/firmware" not in root.read("/etc/fstab"):
        raise disk.not_pi_os(base, "it does not mount /boot/firmware")
    dpkg_status = root.read("/var/lib/dpkg/status")
    if not re.search(rb"^Package: dpkg\n(?:.+\n)*Architecture: arm64$", dpkg_status, re.MULTILINE):
        raise disk.not_pi_os(base, "it is not a 64-bit Arm system")
    return RELEASES[name], dpkg_status


def _stage(root: Ext4, packages: dict[str, Deb]) -> None:
    for name in root.names(_PENDING):  # the base may itself have come from `voxloc image`
        root.remove(f"{_PENDING}/{name}")
    root.make_room(
        _SPARE_BYTES + sum(deb.path.stat().st_size + deb.installed_bytes for deb in packages.values()),
        2 * sum(len(deb.files) for deb in packages.values()) + 100,
    )
    for name, deb in packages.items():
        root.write(f"{_PENDING}/{name}", deb.path.read_bytes())
    root.write(f"{_PENDING}/install", (_FIRST_BOOT / "install").read_bytes(), 0o755)
    root.write(f"/etc/systemd/system/{_UNIT}", (_FIRST_BOOT / _UNIT).read_bytes())
    root.link(f"/etc/systemd/system/multi-user.target.wants/{_UNIT}", f"../{_UNIT}")

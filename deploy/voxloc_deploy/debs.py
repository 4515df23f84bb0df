"""Debian packages that an image installs at first boot."""

import io
import re
import tarfile
from dataclasses import dataclass
from pathlib import Path

from voxloc.errors import VoxlocError
from voxloc_deploy import tools
from voxloc_deploy.apt import Apt

MAX_BYTES = 500 * 10**6


@dataclass(frozen=True)
class Deb:
    path: Path
    name: str
    version: str
    files: list[str]  # such as /usr/bin/voxloc
    installed_bytes: int
    overlays: dict[str, bytes]  # by name, without .dtbo
    dkms: str  # its dkms.conf, if it builds modules on the Pi


def read_deb(path: Path) -> Deb:
    if not path.is_file():
        raise VoxlocError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise VoxlocError(f"{path} is over {MAX_BYTES // 10**6} MB. Install it in the base image instead.")
    try:
        fields = tools.text(
            "dpkg-deb", "--show", "--showformat=${Package} ${Version} ${Architecture}", path.absolute()
        )
        content = tools.run("dpkg-deb", "--fsys-tarfile", path.absolute()).stdout
    except tools.ToolError as error:
        raise VoxlocError(f"{path} is cut short, or is not a Debian package. Get it again.") from error
    name, version, architecture = fields.split(" ")
    if architecture not in ("arm64", "all"):
        raise VoxlocError(f"{path} is built for {architecture}. Get the package for arm64.")
    overlays, dkms = {}, ""
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        members = archive.getmembers()
        for member in members:
            file = member.isfile() and archive.extractfile(member)
            if file and (overlay := re.search(r"/([\w.-]+)\.dtbo$", member.name)):
                overlays[overlay[1]] = file.read()
            elif file and member.name.endswith("/dkms.conf"):
                dkms += file.read().decode(errors="replace")
    files = [member.name.removeprefix(".") for member in members]
    return Deb(path, name, version, files, sum(member.size + 4096 for member in members), overlays, dkms)


def check_installable(debs: list[Deb], dpkg_status: bytes, work: Path) -> None:
    """The Pi may have no network, so all that the packages need must be in the base or among them."""
    apt = Apt(work, dpkg_status)
    links = [work.absolute() / f"{index}.deb" for index in range(len(debs))]  # apt insists on the suffix
    for link, deb in zip(links, debs, strict=True):
        link.symlink_to(deb.path.absolute())
    try:
        apt.simulate_install(links)
    except tools.ToolError as error:
        unmet = re.findall(
            r"^ +(?:(\S+) : )?((?:Pre)?Depends|Conflicts|Breaks): (.*?)(?: but .*)?$", error.output, re.M
        )
        if not unmet:
            raise
        told = "; ".join(f"{name} {relation.lower()}: {other}".strip() for name, relation, other in unmet)
        raise VoxlocError(
            f"The packages could not be installed on this base without a network ({told}). "
            "Give each missing package with --extra-deb, or use a base that has it."
        ) from error

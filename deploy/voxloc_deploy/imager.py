"""The manifest that makes Raspberry Pi Imager 2 offer its user, Wi-Fi and SSH settings for a local image."""

import hashlib
import json
import time
from pathlib import Path

from voxloc_deploy.fat import Fat

SUFFIX = ".rpi-imager-manifest"


def manifest(boot: Fat, image: Path, destination: Path) -> str:
    """For the finished `image`, which is about to be moved to `destination`."""
    with image.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    tags, size = ["voxloc"], image.stat().st_size
    entry = {
        "name": f"voxloc ({destination.name})",
        "description": "Raspberry Pi OS with voxloc",
        "icon": "",
        "url": destination.absolute().as_uri(),
        "extract_size": size,
        "extract_sha256": digest,
        "image_download_size": size,
        "release_date": time.strftime("%Y-%m-%d"),
        "devices": tags,
        # Not by release: the first Trixie images had no cloud-init.
        "init_format": "cloudinit-rpi" if "user-data" in boot.paths() else "systemd",
    }
    # Imager goes no further until a device is chosen.
    device = {"name": "Raspberry Pi 3, 4, 5 or Zero 2 W", "description": "", "tags": tags, "default": True}
    return json.dumps({"imager": {"devices": [device]}, "os_list": [entry]}, indent=2) + "\n"

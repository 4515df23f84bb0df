"""Pins the bundles' libraries to the newest versions that pyproject.toml allows: python deploy/relock.py"""

import hashlib
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import parse_sdist_filename, parse_wheel_filename

from voxloc_deploy.libraries import pip
from voxloc_deploy.releases import ALSA_LOCK, RELEASES, Release

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def needs(release: Release) -> list[Requirement]:
    """All that runs on the device and comes as a wheel. scipy is only for `calibrate`."""
    listed = map(Requirement, PROJECT["dependencies"] + EXTRAS["plot"] + EXTRAS["tflite"])
    return [
        Requirement(f"{need.name}{need.specifier}")
        for need in listed
        if need.name != "scipy"
        and (not need.marker or need.marker.evaluate({"python_version": release.python}))
    ]


def write_lock(lock: Path, *request: str) -> None:
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        pip("download", "--dest", folder, *request)
        for file in Path(folder).iterdir():
            parse = parse_wheel_filename if file.suffix == ".whl" else parse_sdist_filename
            name, version, *_ = parse(file.name)
            lines.append(f"{name}=={version} --hash=sha256:{hashlib.sha256(file.read_bytes()).hexdigest()}\n")
    lock.write_text("# Written by deploy/relock.py.\n" + "".join(sorted(lines)))


if __name__ == "__main__":
    for release in RELEASES.values():
        write_lock(release.lock, *release.pip_options, *map(str, needs(release)))
    write_lock(ALSA_LOCK, "--no-binary=pyalsaaudio", *EXTRAS["alsa"])

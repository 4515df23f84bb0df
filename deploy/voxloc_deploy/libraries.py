"""The Python libraries of a bundle, for arm64."""

import shutil
import sys
from pathlib import Path

from voxloc.errors import needs_extra
from voxloc_deploy import tools
from voxloc_deploy.apt import Apt
from voxloc_deploy.releases import ALSA_LOCK, Release

COMPILER = "aarch64-linux-gnu-gcc"
# Never loaded by voxloc, and a third of the size.
_UNUSED = (
    "bin",
    "*/**/tests",
    "ai_edge_litert/libLiteRtWebGpuAccelerator.so",
    "ai_edge_litert/tools",
    "ai_edge_litert/vendors",
    "onnxruntime/capi/libonnxruntime.so.*",
    "onnxruntime/quantization",
    "onnxruntime/tools",
    "onnxruntime/transformers",
    "**/*.pyi",
)


def pip(*arguments: str | Path) -> None:
    with needs_extra("deploy"):
        import pip as _  # noqa: F401
    tools.run(sys.executable, "-m", "pip", "-qq", "--disable-pip-version-check", *arguments)


def install_wheels(release: Release, site: Path) -> None:
    # pip would hold each wheel's Requires-Python against the host's Python, and not the release's.
    pinned = ["--no-deps", "--ignore-requires-python", "--require-hashes", f"--requirement={release.lock}"]
    pip("install", "--no-compile", "--ignore-installed", "--target", site, *release.pip_options, *pinned)
    for pattern in _UNUSED:
        for path in list(site.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def build_alsaaudio(release: Release, site: Path, work: Path) -> None:
    """pyalsaaudio has no arm64 wheel. It is one C file, built here on the release's own headers and libc."""
    pip("download", "--dest", work / "sdist", "--no-binary=pyalsaaudio", "--require-hashes", "-r", ALSA_LOCK)
    (archive,) = (work / "sdist").iterdir()
    tools.run(
        "tar", "--extract", "--no-same-owner", "--strip-components=1", "-f", archive, cwd=archive.parent
    )
    (source,) = archive.parent.rglob("alsaaudio.c")

    apt, sysroot = Apt(work / "apt"), work / "sysroot"
    apt.update(release.name)
    headers = [f"libpython{release.python}-dev", "libasound2-dev", "libc6-dev", "linux-libc-dev"]
    apt.extract([*headers, "libc6", release.libasound], sysroot)
    include = sysroot / "usr/include"
    folders = [include / f"python{release.python}", include / "aarch64-linux-gnu", include]
    folders.append(Path(tools.text(COMPILER, "-print-file-name=include").strip()))
    libraries = [next(sysroot.rglob(f"aarch64-linux-gnu/{name}")) for name in ("libasound.so.2", "libc.so.6")]
    tools.run(
        *(COMPILER, "-shared", "-fPIC", "-O2", "-s", "-nostdinc", "-nostdlib"),
        *(f"-isystem{folder}" for folder in folders),
        f"-o{site / 'alsaaudio.so'}",
        source,
        *libraries,
        "-lgcc",
    )
    info = site / archive.name.replace(".tar.gz", ".dist-info")
    info.mkdir()
    shutil.copyfile(archive.with_name("PKG-INFO"), info / "METADATA")
    shutil.copyfile(archive.with_name("LICENSE"), info / "LICENSE")

"""The host's programs."""

import os
import shutil
import subprocess
from collections.abc import Container
from pathlib import Path

from voxloc.errors import VoxlocError

# Debian leaves the disk tools off an ordinary user's PATH.
_PATH = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
_PACKAGES = {
    "aarch64-linux-gnu-gcc": "gcc" if os.uname().machine == "aarch64" else "gcc-aarch64-linux-gnu",
    "apt-get": "apt",
    "debugfs": "e2fsprogs",
    "dpkg-deb": "dpkg",
    "mcopy": "mtools",
}


class ToolError(VoxlocError):
    """A program failed. `output` is all that it printed."""

    def __init__(self, name: str, output: str) -> None:
        self.output = output
        super().__init__(f"{name} failed: {' '.join(output.strip().splitlines()[-3:])}")


def require(*needs: str) -> None:
    """Names at once every Debian package that the host lacks, for these programs."""
    missing = [_PACKAGES[need] for need in needs if not shutil.which(need, path=_PATH)]
    if missing:
        names = " ".join(dict.fromkeys(missing))
        raise VoxlocError(f"This computer lacks some Debian packages. Run: sudo apt install {names}")


def run(
    *command: str | Path, stdin: bytes = b"", cwd: Path | None = None, fine: Container[int] = (0,)
) -> subprocess.CompletedProcess[bytes]:
    """Raises ToolError unless the exit status is one of `fine`."""
    environment = os.environ | {"PATH": _PATH, "LC_ALL": "C.UTF-8", "MTOOLS_SKIP_CHECK": "1"}
    done = subprocess.run(command, input=stdin, cwd=cwd, env=environment, capture_output=True, check=False)
    if done.returncode not in fine:
        name = command[2] if command[1] == "-m" else Path(command[0]).name
        raise ToolError(str(name), (done.stdout + done.stderr).decode(errors="replace"))
    return done


def text(*command: str | Path) -> str:
    return run(*command).stdout.decode(errors="replace")

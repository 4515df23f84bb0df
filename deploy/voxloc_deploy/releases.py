"""The releases of Raspberry Pi OS that voxloc supports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Release:
    name: str
    python_minor: int
    glibc_minor: int
    libasound: str  # the package's name

    @property
    def python(self) -> str:
        return f"3.{self.python_minor}"

    @property
    def lock(self) -> Path:
        return Path(__file__).with_name("locks") / f"{self.name}.txt"

    @property
    def pip_options(self) -> list[str]:
        """Make pip choose wheels for this release, whatever it runs on."""
        tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, self.glibc_minor + 1))]
        platforms = [f"--platform={tag}_aarch64" for tag in reversed(tags)]
        return ["--only-binary=:all:", f"--python-version={self.python}", "--implementation=cp", *platforms]


RELEASES = {
    release.name: release
    for release in (Release("bookworm", 11, 36, "libasound2"), Release("trixie", 13, 41, "libasound2t64"))
}
ALSA_LOCK = Path(__file__).with_name("locks") / "pyalsaaudio.txt"

"""The boot partition of an image, through mtools."""

from voxloc_deploy import tools
from voxloc_deploy.disk import Disk


class Fat:
    def __init__(self, disk: Disk) -> None:
        self._folder = disk.head.parent
        self._drive = ("-i", f"{disk.head.name}@@{disk.boot_offset}")

    def _run(self, program: str, *arguments: str) -> bytes:
        return tools.run(program, *self._drive, *arguments, cwd=self._folder).stdout

    def paths(self) -> set[str]:
        """Every file and folder, in lower case, such as `overlays/` and `overlays/readme`."""
        listing = self._run("mdir", "-/", "-a", "-b", "::").decode(errors="replace")
        return {line.removeprefix("::/").lower() for line in listing.splitlines()}

    def read(self, path: str) -> bytes:
        return self._run("mtype", f"::{path}")

    def write(self, path: str, content: bytes) -> None:
        folder, slash, _ = path.rpartition("/")
        if slash and f"{folder}/" not in self.paths():
            self._run("mmd", f"::{folder}")
        (self._folder / "fat-file").write_bytes(content)
        self._run("mcopy", "-o", "fat-file", f"::{path}")

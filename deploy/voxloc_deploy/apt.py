"""A private apt for arm64 packages. It needs no root, and changes nothing on the host."""

from pathlib import Path

from voxloc.errors import VoxlocError
from voxloc_deploy import tools

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def debian_mirror() -> str:
    """The mirror that the host itself takes Debian from."""
    listed = tools.text(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"
    )
    if not listed.strip():
        raise VoxlocError("apt knows no Debian mirror here. On a Debian computer, run: sudo apt update")
    return listed.split()[0]


class Apt:
    """`status` is the dpkg database to reason from. The host's proxies and other options still apply."""

    def __init__(self, folder: Path, status: bytes = b"") -> None:
        self._folder = folder = folder.absolute()
        for name in ("lists/partial", "cache/archives/partial", "empty"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "status").write_bytes(status)
        (folder / "sources.list").touch()
        options = {
            "APT::Architecture": "arm64",
            "APT::Architectures": "arm64",
            "Dir::State": folder,
            "Dir::State::Lists": folder / "lists",
            "Dir::State::status": folder / "status",
            "Dir::Cache": folder / "cache",
            "Dir::Etc::SourceList": folder / "sources.list",
            "Dir::Etc::SourceParts": folder / "empty",
            "Dir::Etc::PreferencesParts": folder / "empty",
            "Acquire::Languages": "none",
        }
        # The host's hooks would refresh the host's own caches.
        hooks = "".join(f"#clear APT::Update::{when};\n" for when in ("Post-Invoke", "Post-Invoke-Success"))
        (folder / "apt.conf").write_text(hooks)
        self._options = ["-c", str(folder / "apt.conf"), *(f"-o{key}={x}" for key, x in options.items())]

    def update(self, suite: str) -> None:
        source = f"deb [arch=arm64 target=Packages signed-by={KEYRING}] {debian_mirror()} {suite} main\n"
        (self._folder / "sources.list").write_text(source)
        tools.run("apt-get", *self._options, "update", "--error-on=any")

    def show(self, package: str) -> str:
        return tools.text("apt-cache", *self._options, "show", package)

    def extract(self, packages: list[str], into: Path) -> None:
        """Downloads packages, checked against Debian's signed hashes, and unpacks their files."""
        tools.run("apt-get", *self._options, "download", *packages, cwd=self._folder)
        for deb in self._folder.glob("*.deb"):
            tools.run("dpkg-deb", "--extract", deb, into)
            deb.unlink()

    def simulate_install(self, debs: list[Path]) -> None:
        tools.run(
            "apt-get",
            *self._options,
            "install",
            "--simulate",
            "--no-remove",
            "--allow-downgrades",
            "--yes",
            *debs,
        )

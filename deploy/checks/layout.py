"""Stand-ins with the layout of Raspberry Pi OS and of a driver's package. The ordinary tests use them too."""

from pathlib import Path

from voxloc_deploy import tools

DISK_ID = "1a2b3c4d"
BOOT_OFFSET = 8 << 20
FSTAB = f"""\
proc /proc proc defaults 0 0
PARTUUID={DISK_ID}-01 /boot/firmware vfat defaults 0 2
PARTUUID={DISK_ID}-02 / ext4 defaults,noatime 0 1
"""
BOOT_FILES = {
    "cmdline.txt": f"console=tty1 root=PARTUUID={DISK_ID}-02 rootfstype=ext4 fsck.repair=yes rootwait\n",
    "config.txt": "dtparam=audio=on\ndtoverlay=vc4-kms-v3d\n\n[cm4]\notg_mode=1\n",
    "user-data": "#cloud-config\n",
    "overlays/wm8960-soundcard.dtbo": "a stand-in\n",
}


def write_files(folder: Path, files: dict[str, str] | dict[str, bytes] | dict[str, str | bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def make_image(image: Path, boot: Path, root: Path, boot_mib: int, root_mib: int) -> None:
    """From the two partitions' files, in the folders `boot` and `root`."""
    root_offset = BOOT_OFFSET + (boot_mib << 20)
    with image.open("wb") as file:
        file.truncate(root_offset + (root_mib << 20))
    table = (
        f"label: dos\nlabel-id: 0x{DISK_ID}\n{BOOT_OFFSET // 512},{boot_mib}MiB,c\n{root_offset // 512},,83\n"
    )
    tools.run("sfdisk", image, stdin=table.encode())
    tools.run(
        "mkfs.fat", "-F32", "-s1", "-nbootfs", f"--offset={BOOT_OFFSET // 512}", image, str(boot_mib << 10)
    )
    tools.run("mcopy", "-s", "-i", f"{image}@@{BOOT_OFFSET}", *boot.iterdir(), "::")
    options = ("-F", "-b4096", "-Lrootfs", "-O^64bit,^huge_file", f"-Eoffset={root_offset},nodiscard")
    tools.run("mkfs.ext4", *options, "-d", root, image, f"{root_mib}M")


def make_deb(
    deb: Path, name: str, files: dict[str, str | bytes], version: str = "1", fields: str = ""
) -> Path:
    control = f"Package: {name}\nVersion: {version}\nArchitecture: arm64\n{fields}"
    tree = deb.with_suffix(".tree")
    write_files(tree, files | {"DEBIAN/control": f"{control}Maintainer: nobody\nDescription: a stand-in\n"})
    (tree / "DEBIAN").chmod(0o755)
    tools.run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, deb)
    return deb

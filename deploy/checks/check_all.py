"""check_all.py CACHE [RELEASE...]. Start it through `run`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from check_boot import check_boot
from check_package import check_package

from voxloc_deploy.releases import RELEASES


def main(cache: Path, names: list[str]) -> None:
    for name in names or RELEASES:
        print(f"\n{name}")
        root = cache / f"root-{name}"
        if not root.exists():
            subprocess.run(["bash", Path(__file__).with_name("make-root"), name, root], check=True)
        with tempfile.TemporaryDirectory(prefix="work-", dir=cache) as work:
            check_package(name, root, Path(work))
            check_boot(name, root, cache, Path(work))
    print("\nEverything holds.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])

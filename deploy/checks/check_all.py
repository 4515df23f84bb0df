"""check_all.py CACHE [RELEASE...]. Start it through `run`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from check_boot import check_boot
from check_package import check_package
from verdict import Failure

from voxloc_deploy.releases import RELEASES


def main(cache: Path, names: list[str]) -> int:
    failures = 0
    for name in names or list(RELEASES)[::-1]:
        print(f"\n{name}")
        root = cache / f"root-{name}"
        if not root.exists():
            subprocess.run(["bash", Path(__file__).with_name("make-root"), name, root], check=True)
        for check in (check_package, check_boot):
            with tempfile.TemporaryDirectory(prefix="work-", dir=cache) as work:
                try:
                    check(name, root, Path(work))
                except Failure as failure:
                    print(f"FAILED  {failure}")
                    failures += 1
    print(f"\n{failures} of the checks failed." if failures else "\nEverything holds.")
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main(Path(sys.argv[1]), sys.argv[2:]))

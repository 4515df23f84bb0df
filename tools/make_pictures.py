"""Makes the docs' pictures from the demos: the README's plot, and the page. Needs chromium on PATH."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

IMAGES = Path(__file__).parents[1] / "docs/images"
DEMO = [sys.executable, "-m", "voxloc", "demo"]
# The demo, the window's size, and the time from which to wait for two talkers.
PAGES = {
    "page.png": ("directions", 1280, 800, "0:06"),
    "page-room.png": ("room", 1280, 800, "0:05"),
    "page-phone.png": ("directions", 390, 800, "0:06"),
}


def photograph(browser: Browser, path: Path, kind: str, width: int, height: int, clock: str) -> None:
    page = browser.new_page(viewport={"width": width, "height": height})
    command = [*DEMO, kind, "--serve", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as demo:
        page.goto(re.search(r"http\S+", demo.stderr.readline())[0])
        while page.text_content("#clock") < clock or page.text_content("#count") != "2 speaking":
            if demo.poll() is not None:
                sys.exit(f"The {kind} demo never showed two talkers after {clock}.")
            page.wait_for_timeout(50)
        page.screenshot(path=path)
        demo.terminate()
    page.close()


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    subprocess.run([*DEMO, "--plot", IMAGES / "tracks.png"], check=True, stdout=subprocess.DEVNULL)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for name, picture in PAGES.items():
            photograph(browser, IMAGES / name, *picture)


if __name__ == "__main__":
    main()

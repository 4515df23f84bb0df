"""service.py FOLDER: `voxloc track` with the settings in FOLDER, keeping its messages for the status file."""

import logging
import os
import sys
import time
from pathlib import Path

from voxloc import cli
from voxloc.files import atomic_path

MAX_NOTES = 10  # for each run, since each is a write to the SD card
MAX_PAUSE_S = 120


class Status(logging.Filter):
    """A filter and not a handler, because live tracking swaps the handlers."""

    def __init__(self, path: Path, settings: Path) -> None:
        super().__init__()
        self._path = path
        self._lines = [f"The first messages of voxloc's latest start, with {settings}:", ""]
        self._notes = 0
        self.error = ""

    def filter(self, record: logging.LogRecord) -> bool:
        self._notes += 1
        if record.levelno >= logging.ERROR:
            self.error = record.getMessage()
            self._add(f"STOPPED: {self.error}")
        elif self._notes <= MAX_NOTES:
            self._add(record.getMessage())
        return True

    def _add(self, line: str) -> None:
        self._lines.append(line)
        with atomic_path(self._path) as partial:
            partial.write_text("\n".join(self._lines) + "\n", encoding="utf-8", errors="replace")


def pause_s(record: Path, error: str) -> float:
    """As long as this same error has been recurring, so that restarts thin out and spare the journal."""
    content = error.encode(errors="replace")
    if record.exists() and record.read_bytes() == content:
        return min(max(time.time() - record.stat().st_mtime, 0), MAX_PAUSE_S)
    record.write_bytes(content)
    return 0


def main(folder: Path, runtime: Path) -> int:
    settings, password = folder / "voxloc.toml", folder / "voxloc-mqtt-password.txt"
    if password.exists():
        os.environ.setdefault("VOXLOC_MQTT_PASSWORD_FILE", str(password))
    log, status = logging.getLogger("voxloc"), Status(runtime / "status", settings)
    log.addFilter(status)
    try:
        exit_status = cli.main(["track", "--config", str(settings)])
    except Exception as error:
        sys.excepthook(*sys.exc_info())
        log.error("An unexpected %s. For details, run: journalctl -u voxloc", type(error).__name__)
        exit_status = 1
    if exit_status == 1:
        time.sleep(pause_s(runtime / "error", status.error))
    return exit_status


if __name__ == "__main__":
    raise SystemExit(main(Path(sys.argv[1]), Path(os.environ["RUNTIME_DIRECTORY"])))

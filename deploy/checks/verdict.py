"""Stating what must hold."""

import subprocess
from pathlib import Path


def expect(holds: object, claim: str, evidence: object = "") -> None:
    """Prints the claim. If it is false, prints the evidence too and ends the run."""
    if not holds:
        raise SystemExit(f"FAILED  {claim}\n{evidence}")
    print(f"ok      {claim}")


def make(*arguments: str | Path) -> None:
    """Runs a host command of voxloc as a user who is not root and has no privilege."""
    output_of("unshare", "--map-user=1000", "--map-group=1000", "voxloc", *arguments)


def output_of(*command: str | Path, fine: tuple[int, ...] = (0,)) -> str:
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=3600, check=False)
    if done.returncode not in fine:
        told = " ".join(map(str, command))
        raise SystemExit(
            f"FAILED  {told} (exit status {done.returncode})\n{done.stdout[-3000:]}{done.stderr}"
        )
    return done.stdout

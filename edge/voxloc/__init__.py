"""Who is talking where, from a microphone array."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# onnxruntime reads this once, on import. Nothing may leave the device.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from voxloc.errors import VoxlocError
    from voxloc.frames import Frame, Talker
    from voxloc.tracker import Tracker

__all__ = ["Frame", "Talker", "Tracker", "VoxlocError"]

# Loaded on first use, so that the command line can limit numpy's threads before numpy starts.
_MODULES = {"Frame": "frames", "Talker": "frames", "Tracker": "tracker", "VoxlocError": "errors"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'voxloc' has no attribute {name!r}")
    return getattr(import_module(f"voxloc.{_MODULES[name]}"), name)

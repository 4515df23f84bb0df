"""The model file: a zip archive of `model.json`, `network.onnx` and `network.tflite`."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from voxloc.directions.features import FeatureSettings
from voxloc.errors import VoxlocError

FORMAT = 1
BUNDLED = Path(__file__).with_name("default.voxloc")
MAX_MEMBER_BYTES = 200_000_000


@dataclass(frozen=True)
class Model:
    features: FeatureSettings
    graph: bytes


def feature_settings(table: dict) -> FeatureSettings:
    """From JSON, which has lists where the settings have tuples."""
    values: dict = {key: tuple(x) if isinstance(x, list) else x for key, x in table.items()}
    return FeatureSettings(**values)


def load_model(path: Path, backend: str) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            if max(member.file_size for member in archive.infolist()) > MAX_MEMBER_BYTES:
                raise ValueError(f"a part of it is over {MAX_MEMBER_BYTES // 10**6} MB")
            description = json.loads(archive.read("model.json"))
            if description["format"] > FORMAT:
                raise VoxlocError(
                    f"{path} has model format {description['format']}, and this voxloc reads up to {FORMAT}. "
                    "Upgrade voxloc."
                )
            if archive.testzip():
                raise ValueError("a checksum is wrong")
            return Model(feature_settings(description["features"]), archive.read(f"network.{backend}"))
    except VoxlocError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise VoxlocError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> VoxlocError:
    cause = str(error).partition("\n")[0][:120]
    return VoxlocError(
        f"{path} is damaged, or is not a voxloc model file ({cause}). "
        "Copy it again, or make it again with `voxloc export`."
    )

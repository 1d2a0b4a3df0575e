"""What a model file says about itself. It is a member of a ZIP: a `.keras` is one, a `.tflite` has one appended."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from pi_runtime.camera import Camera, ray_angles_deg
from pi_runtime.errors import InputError

FORMAT_VERSION = 1
MEMBER = "ld_keras.json"

# `log_depth`: metres = exp(output). `sigmoid`: metres = sigmoid(output) x the far end of the depth range.
Encoding = Literal["log_depth", "sigmoid"]


@dataclass(frozen=True)
class TrustedRegion:
    """The ray angles at which the training frames had labels. Right and up are positive."""

    azimuth_deg: tuple[float, float]
    elevation_deg: tuple[float, float]

    def contains(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Which of the rays (x, y, 1) lie inside."""
        azimuth, elevation = ray_angles_deg(x, y)
        (left, right), (bottom, top) = self.azimuth_deg, self.elevation_deg
        return (left <= azimuth) & (azimuth <= right) & (bottom <= elevation) & (elevation <= top)


@dataclass(frozen=True)
class Description:
    """All that is needed to turn a network's output into metres, and to say where the network came from."""

    model: str
    width: float
    encoding: Encoding
    depth_range_m: tuple[float, float]
    reference: Camera  # The network's input; its output is depth as this focal length would see it.
    focal_range_px: tuple[float, float]  # Seen in training, in the input's pixels.
    training_fov_deg: float  # Of the training frames; assumed for a frame that comes without a camera.
    trusted: TrustedRegion
    training_data: str
    training_recordings: tuple[
        int, ...
    ]  # CRC-32 of the name of each that the weights have seen, before fine-tuning too.
    parameters: int
    gmac: float
    precision: str = "float32"
    scores: dict[str, Any] = field(default_factory=dict)
    graph_bytes: int = 0  # Of a .tflite: what comes before the ZIP.
    graph_crc32: int = 0

    @property
    def input_size(self) -> tuple[int, int]:
        """(height, width)"""
        return self.reference.height, self.reference.width

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, "input_size": self.input_size, **asdict(self)})


def read_description(path: Path, content: bytes | None = None) -> Description:
    """The description inside the model file at `path`, whose `content` the caller may have read already."""
    try:
        with zipfile.ZipFile(path if content is None else io.BytesIO(content)) as archive:
            text = archive.read(MEMBER)
    except (zipfile.BadZipFile, KeyError):
        raise InputError(
            f"{path}: no ld-keras description inside. The file is cut short, or ld-keras did not write it"
        ) from None
    try:
        return _parse(json.loads(text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: its description is damaged ({error!r})") from None


def _parse(fields: dict[str, Any]) -> Description:
    version = fields.pop("format_version")
    if version > FORMAT_VERSION:
        raise InputError(f"model format {version} is newer than this ld-keras reads ({FORMAT_VERSION}); upgrade it")
    if fields["encoding"] not in get_args(Encoding):
        raise InputError(f"unknown output encoding {fields['encoding']!r}")
    del fields["input_size"]  # For other programs' benefit: it is the reference camera's size.
    fields["reference"] = Camera(**fields["reference"])
    fields["trusted"] = TrustedRegion(**{name: tuple(bounds) for name, bounds in fields["trusted"].items()})
    fields |= {name: tuple(value) for name, value in fields.items() if isinstance(value, list)}
    return Description(**fields)

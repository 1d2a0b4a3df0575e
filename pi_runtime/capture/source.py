"""What every running camera gives."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pi_runtime.errors import InputError
from pi_runtime.geometry.camera import Camera


class CameraError(InputError):
    """A camera cannot be opened, or has stopped."""


@dataclass(frozen=True, eq=False)
class Capture:
    rgb: np.ndarray
    camera: Camera | None
    time_s: float  # On time.monotonic()'s clock.


class Source(Protocol):
    def read(self) -> Capture:
        """Wait for the next frame. Raise if none can come."""

    def close(self) -> None: ...

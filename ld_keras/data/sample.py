"""The one kind of sample that every reader yields, and the data set that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from pi_runtime import Camera


@dataclass(frozen=True, eq=False)
class Sample:
    rgb: np.ndarray  # uint8, (height, width, 3)
    depth_m: np.ndarray  # float32, (height, width), along the optical axis; 0 where there is no label
    camera: Camera
    recording: str


class Frame(Protocol):
    """A sample that has not been read yet. Small, since a data set may hold hundreds of thousands."""

    @property
    def name(self) -> str:
        """What a message calls it: usually the image's path."""

    @property
    def recording(self) -> str: ...

    def load(self) -> Sample:
        """Read it, from any thread. A bad or absent file raises an InputError that names it."""


class Window(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Dataset:
    name: str  # Goes into model files, so it is not a full path.
    layout: str
    train: Sequence[Frame]
    val: Sequence[Frame]
    protocol: str = "full"  # How its field scores it: a key of evaluation.protocols.PROTOCOLS.
    train_window: Window | None = None  # Training crops stay inside this part of a frame.
    simulated: bool = False
    notes: tuple[str, ...] = ()  # What a report on this data must say.

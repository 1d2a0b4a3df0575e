"""What a program may give as a frame."""

import os

import numpy as np
from PIL import Image

from pi_runtime.errors import InputError

Frame = np.ndarray | Image.Image | str | os.PathLike


def rgb_of(frame: Frame) -> np.ndarray:
    """From an array, a PIL image or a picture's path."""
    if isinstance(frame, np.ndarray):
        if frame.dtype == np.uint8 and frame.ndim == 3 and frame.shape[2] == 3:
            return frame
        found = f"{frame.dtype} of shape {frame.shape}"
    else:
        # The picture formats are slow to load, and a robot's arrays need none of them.
        from pi_runtime.capture.images import as_rgb, read_rgb

        if isinstance(frame, str | os.PathLike):
            return read_rgb(frame)
        if isinstance(frame, Image.Image):
            return as_rgb(frame, getattr(frame, "filename", ""))
        found = type(frame).__name__
    raise InputError(f"a frame must be a path, a PIL image or uint8 RGB of shape (height, width, 3), not {found}")

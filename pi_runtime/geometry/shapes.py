"""Which (height, width) a network's input takes for a camera."""

import math
from typing import Literal, TypeAlias, get_args

import numpy as np

from pi_runtime.geometry.camera import Camera
from pi_runtime.geometry.view import covering_focal

Shape: TypeAlias = tuple[int, int]
Size = Literal["small", "medium", "large"]
SIZES: tuple[Size, ...] = get_args(Size)
SIZE_HELP = "of the network's input: a larger one is slower and more accurate (default: medium)"
STRIDE = 32  # Each side of an input is a multiple of it.

_VERY_WIDE_DEG = 85
_VERY_WIDE_ALLOWANCE = 4 / 3
# A shape may give up this much of the pixels for a wider view, and this much of the view for more pixels.
_PIXELS_TRADED, _VIEW_TRADED = 0.25, 0.04


def choose_shape(
    frame: Camera,
    budget_px: float,
    focal_range_px: tuple[float, float] = (0, math.inf),
    shortest_side: float = STRIDE,
    wanted: tuple[float, float] | None = None,
) -> Shape:
    """The shape that shows most of the frame in about `budget_px` pixels, at a focal length within the range.

    `wanted` is the height and width, at a depth of 1, of the part of the frame that is worth showing.
    """
    shortest, longest = focal_range_px
    extent = np.array(wanted or (frame.height / frame.fy, frame.width / frame.fx))
    if frame.fov_deg > _VERY_WIDE_DEG and extent.prod() * shortest**2 > budget_px:
        budget_px *= _VERY_WIDE_ALLOWANCE
    sides = range(STRIDE * math.ceil(shortest_side / STRIDE), int(budget_px / shortest_side) + 1, STRIDE)
    shapes = np.array([(height, width) for height in sides for width in sides if height * width <= budget_px])
    focals = np.array([max(covering_focal(frame, shape), shortest) for shape in shapes])
    shares = np.minimum(shapes / focals[:, None] / extent, 1)  # Of the wanted height and width.
    pixels, view = shapes.prod(axis=1), shares.prod(axis=1)

    fit = focals <= max(longest, focals.min())
    fit &= pixels >= (1 - _PIXELS_TRADED) * pixels[fit].max()
    fit &= view >= (1 - _VIEW_TRADED) * view[fit].max()
    height, width = shapes[np.argmax(fit * pixels * shares.min(axis=1))].tolist()
    return height, width

"""Which pixels and depths each benchmark scores."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

MIN_DEPTH_M = 0.001


@dataclass(frozen=True)
class Protocol:
    """A depth range, and a crop in shares of the full-size label. None for the range means the model's own."""

    max_depth_m: float | None
    rows: tuple[float | Fraction, float | Fraction] = (0, 1)
    columns: tuple[float | Fraction, float | Fraction] = (0, 1)

    def crop(self, height: int, width: int) -> tuple[slice, slice]:
        (top, bottom), (left, right) = self.rows, self.columns
        return slice(int(top * height), int(bottom * height)), slice(int(left * width), int(right * width))

    def scored(self, labels_m: np.ndarray, max_depth_m: float) -> np.ndarray:
        """The mask of the labels that count."""
        crop, mask = self.crop(*labels_m.shape), np.zeros(labels_m.shape, bool)
        mask[crop] = (labels_m[crop] > MIN_DEPTH_M) & (labels_m[crop] < max_depth_m)
        return mask


_GARG = (0.40810811, 0.99189189), (0.03594771, 0.96405229)
_EIGEN = (0.3324324, 0.91351351), (0.0359477, 0.96405229)

PROTOCOLS = {
    "kitti-garg": Protocol(80, *_GARG),
    "kitti-garg-50": Protocol(50, *_GARG),
    "kitti-eigen": Protocol(80, *_EIGEN),
    "kitti-eigen-50": Protocol(50, *_EIGEN),
    "nyu": Protocol(10, (Fraction(45, 480), Fraction(471, 480)), (Fraction(41, 640), Fraction(601, 640))),
    "sunrgbd": Protocol(10),
    "full": Protocol(None),
}

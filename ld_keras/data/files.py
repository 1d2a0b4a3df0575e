"""Images and depth maps on disk, and the frame that pairs them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ld_keras.data.sample import Sample
from pi_runtime import Camera, InputError


@dataclass(frozen=True, slots=True)
class FilePair:
    name: str
    label: str
    recording: str
    focal_px: float
    unit_m: float

    def load(self) -> Sample:
        try:
            rgb = np.asarray(Image.open(self.name).convert("RGB"))
            depth_m = np.asarray(Image.open(self.label), np.float32) * np.float32(self.unit_m)
        except OSError as error:
            raise InputError(f"{Path(self.name)}: {error}") from None
        return Sample(rgb, depth_m, Camera.from_focal(self.focal_px, rgb.shape[1], rgb.shape[0]), self.recording)

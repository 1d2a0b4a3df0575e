"""A trained model as a source of labels."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np

from ld_keras.data.sample import Dataset, Sample
from ld_keras.evaluation.scoring import leaked
from ld_keras.model_file import batch_network, load_keras, model_path
from pi_runtime import Camera, InputError
from pi_runtime.decoding import Decoder
from pi_runtime.description import read_description
from pi_runtime.network import Output


class Teacher:
    """Any run or `.keras` file. Its network is loaded only when there is something to label."""

    def __init__(self, source: Path) -> None:
        self.path = model_path(source)
        if self.path.suffix != ".keras":
            raise InputError(f"{self.path}: a teacher is a run or a .keras file")
        self.description = read_description(self.path)
        self._decoder = lru_cache(maxsize=8)(partial(Decoder, self.description, size="large"))
        self._own_decoder = lru_cache(maxsize=8)(
            lambda view: Decoder(self.description.fixed_at((view.height, view.width)), view)
        )

    def check_suits(self, dataset: Dataset, max_depth_m: float) -> None:
        if max_depth_m > (farthest_m := self.description.depth_range_m[1]):
            raise InputError(
                f"{self.path} sees only to {farthest_m:g} m, and would teach that all beyond is at that distance. "
                f"Set max_depth_m={farthest_m:g}, or use a teacher that sees to {max_depth_m:g} m"
            )
        if frames := leaked(dataset, self.description):
            raise InputError(
                f"{self.path} has trained on {frames[0].recording}, which is validated on here, and would hand on "
                "what it knows of it. Train the teacher on the same split"
            )

    def label(self, rgb: np.ndarray, camera: Camera | None) -> Sample:
        """What the teacher sees of a picture, and its depth there: 0 outside its trusted region, such as in the sky."""
        if camera is None:
            rgb = _cut_to_shape(rgb, self.description.reference)
            camera = self.description.reference.resized(rgb.shape[1], rgb.shape[0])
        view = self._decoder(camera).view
        pixels = view.fit(rgb)
        straight, mirrored = self._network(np.array([pixels, pixels[:, ::-1]]))
        decoder = self._own_decoder(view.network)
        metres = decoder.enlarge(decoder.trusted_metres((straight.encoded + mirrored.mirrored().encoded) / 2))
        return Sample(pixels, np.nan_to_num(metres, nan=0), view.network, recording="")

    @cached_property
    def _network(self) -> Callable[[np.ndarray], list[Output]]:
        return batch_network(load_keras(self.path)[0])


def _cut_to_shape(rgb: np.ndarray, shape: Camera) -> np.ndarray:
    """With the picture's middle row on the camera's axis, where there is room."""
    scale = min(rgb.shape[0] / shape.height, rgb.shape[1] / shape.width)
    height, width = max(1, round(scale * shape.height)), max(1, round(scale * shape.width))
    above_axis = round(2 * height * shape.horizon)  # In half rows.
    top, left = np.clip((rgb.shape[0] - above_axis) // 2, 0, rgb.shape[0] - height), (rgb.shape[1] - width) // 2
    return rgb[top : top + height, left : left + width]

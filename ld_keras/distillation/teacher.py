"""A trained model as a source of labels."""

from functools import cache, cached_property, lru_cache, partial

import numpy as np

from ld_keras.data.sample import Dataset, Sample
from ld_keras.evaluation.scoring import leaked
from ld_keras.model_file import find_keras, keras_network, load_keras
from pi_runtime import Camera, InputError
from pi_runtime.estimator import DepthModel, Runner
from pi_runtime.inference.decoding import Decoder
from pi_runtime.inference.description import read_description
from pi_runtime.inference.locate import Given


class Teacher:
    """Any run or `.keras` file. Its network is loaded only when there is something to label."""

    def __init__(self, source: Given) -> None:
        self.path = find_keras(source)
        self.description = read_description(self.path)
        self._decoder = lru_cache(maxsize=8)(partial(Decoder, self.description, size="large"))
        self._at_shape = cache(lambda shape: DepthModel(self._network, self.description.fixed_at(shape), flip=True))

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
        metres = self._at_shape(pixels.shape[:2]).infer(pixels, view.network).metres
        return Sample(pixels, np.nan_to_num(metres, nan=0), view.network, recording="")

    @cached_property
    def _network(self) -> Runner:
        return keras_network(load_keras(self.path)[0])


def _cut_to_shape(rgb: np.ndarray, shape: Camera) -> np.ndarray:
    """With the picture's middle row on the camera's axis, where there is room."""
    scale = min(rgb.shape[0] / shape.height, rgb.shape[1] / shape.width)
    height, width = max(1, round(scale * shape.height)), max(1, round(scale * shape.width))
    above_axis = round(2 * height * shape.horizon)  # In half rows.
    top, left = np.clip((rgb.shape[0] - above_axis) // 2, 0, rgb.shape[0] - height), (rgb.shape[1] - width) // 2
    return rgb[top : top + height, left : left + width]

"""The members' disagreement."""

from dataclasses import replace

import keras
import numpy as np

from ld_keras.model_file import find_keras, keras_network, load_keras
from ld_keras.models.ensemble import ENSEMBLE
from ld_keras.models.graph.frozen import frozen_parts
from ld_keras.models.head import passing_head
from pi_runtime import Camera, InputError
from pi_runtime.estimator import DepthModel
from pi_runtime.inference.locate import Given


class Members:
    """What each member of a saved ensemble makes of a frame."""

    def __init__(self, ensemble: Given) -> None:
        model, description = load_keras(find_keras(ensemble))
        if description.model != ENSEMBLE:
            raise InputError(f"{ensemble}: a {description.model} model has no members; an ensemble is needed")
        rgb, description = keras.Input(model.input_shape[1:]), replace(description, encoding="log_depth")
        alone = (passing_head(rgb, keras.ops.log(part(rgb)[1] + 1e-6), "member") for part in frozen_parts(model))
        self._members = [DepthModel(keras_network(member), description) for member in alone]

    def metres(self, rgb: np.ndarray, camera: Camera) -> np.ndarray:
        """(members, height, width), worst member first. Unmasked, and extended past the view's edges."""
        return np.array([member.infer(rgb, camera).extended()[0] for member in self._members])

    def disagreement(self, rgb: np.ndarray, camera: Camera) -> np.ndarray:
        """The standard deviation of the members' log depths, at the frame's size: 0.1 is about 10 % of the depth."""
        return np.log(self.metres(rgb, camera)).std(axis=0)

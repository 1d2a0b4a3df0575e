"""Depth in metres from one camera, with NumPy, OpenCV and a TFLite interpreter. Never imports TensorFlow."""

from pi_runtime.camera import Camera
from pi_runtime.errors import InputError
from pi_runtime.estimator import Depth, DepthEstimator
from pi_runtime.geometry import Mount, Obstacles

__all__ = ["Camera", "Depth", "DepthEstimator", "InputError", "Mount", "Obstacles"]

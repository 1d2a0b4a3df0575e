"""The runtime's front door: a frame in, metres out."""

import logging
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from pi_runtime.camera import Camera, check_frame_size, checked
from pi_runtime.decoding import Decoder
from pi_runtime.errors import InputError
from pi_runtime.geometry import Mount, Obstacles, nearest_obstacles, point_cloud
from pi_runtime.locate import Given, find_model
from pi_runtime.network import Network, Output, read_model
from pi_runtime.shapes import Size

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Depth:
    """One frame's result. Each property is computed when first read."""

    output: Output
    decoder: Decoder

    @property
    def camera(self) -> Camera:
        """The camera of the frame, and so of `metres`."""
        return self.decoder.view.frame

    @cached_property
    def metres(self) -> np.ndarray:
        """float32 depth along the optical axis for each pixel of the frame, NaN where it is not to be trusted."""
        return self.decoder.enlarge(self.coarse_metres)

    @cached_property
    def coarse_metres(self) -> np.ndarray:
        """`metres` at the network's pixel scale: all that the network knows, in far fewer pixels."""
        return self.decoder.trusted_metres(self.output.encoded)

    @cached_property
    def relative_error(self) -> np.ndarray | None:
        """Like `metres`: the expected |error| / distance. None from a model that has no such output."""
        log_spread = self.output.log_spread
        return None if log_spread is None else self.decoder.enlarge(self.decoder.trusted_error(log_spread))

    @property
    def coarse_camera(self) -> Camera:
        return self.decoder.coarse

    def points(self) -> np.ndarray:
        """(N, 3) metres in the optical frame, one point for each finite pixel of `coarse_metres`, row by row."""
        return point_cloud(self.coarse_metres, self.decoder.rays)

    def obstacles(
        self, mount: Mount, step_deg: float = 2.0, min_height_m: float | None = None, max_height_m: float | None = None
    ) -> Obstacles:
        """The nearest obstacle by bearing, with the ground removed; see `geometry.nearest_obstacles`."""
        return nearest_obstacles(self.points(), mount, step_deg, min_height_m, max_height_m)


class DepthEstimator:
    """`indoor`, `street` or a `.tflite` from ld-keras, on `threads` cores (all by default).

    `size` is "small", "medium" or "large": more pixels for the network give better metres, in more time.
    Use it from one thread at a time.
    """

    def __init__(self, model: Given, threads: int | None = None, size: Size = "medium") -> None:
        self.path = find_model(model)
        graph, self.description = read_model(self.path)
        self.size = self.description.size_for(size)
        self.network = Network(graph, threads)
        self._decoder = lru_cache(maxsize=4)(self._new_decoder)

    def predict(self, rgb: np.ndarray, camera: Camera | None = None) -> Depth:
        """Depth for a uint8 RGB frame of any size. Without its camera, the metres rest on an assumed lens."""
        decoder = self.prepare(rgb, camera)
        self.network.invoke()
        return Depth(self.network.output(), decoder)

    def prepare(self, rgb: np.ndarray, camera: Camera | None = None) -> Decoder:
        """The first stage of `predict`: fit the frame and hand it to the network."""
        if not isinstance(rgb, np.ndarray) or rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
            found = f"{rgb.dtype} of shape {rgb.shape}" if isinstance(rgb, np.ndarray) else type(rgb).__name__
            raise InputError(f"a frame must be a uint8 array of shape (height, width, 3) in RGB order, not {found}")
        if not isinstance(camera, Camera | None):
            raise InputError(
                f"camera must be a Camera, not {type(camera).__name__}. Make one with Camera.from_fov or "
                "read_calibration, or take one from CAMERA_MODULES"
            )
        decoder = self._decoder(camera, rgb.shape[1], rgb.shape[0])
        self.network.feed(decoder.view.fit(rgb))
        return decoder

    def _new_decoder(self, camera: Camera | None, width: int, height: int) -> Decoder:
        check_frame_size(width, height)
        if camera is None:
            camera = Camera.from_fov(self.description.training_fov_deg, width, height)
            logger.warning(
                "No camera given: assuming the training camera's %.1f degree view (focal length %.0f px at %dx%d). "
                "With another lens every distance is off by the ratio of the focal lengths.",
                *(self.description.training_fov_deg, camera.fx, width, height),
            )
        decoder = Decoder(self.description, checked(camera).for_frame(width, height), self.size)
        if (known := decoder.trusted.mean()) < 0.5:
            logger.warning(
                "Only %.0f %% of this frame is in directions that the model knows. The rest will be NaN.", 100 * known
            )
        excess = decoder.view.network.fx / self.description.focal_range_px[1]
        if excess > 1.05:
            logger.warning(
                "This camera magnifies %.1f times more than any that the model was trained with. "
                "The metres are scaled for it, but are less sure.",
                excess,
            )
        return decoder

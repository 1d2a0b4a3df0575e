"""Holding a loop to a frame rate, in the same way for the bench and for a live stream."""

import math
import time

from pi_runtime.errors import InputError


class RateLimiter:
    """With no `fps`, it never waits."""

    def __init__(self, fps: float | None) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"fps must be a positive number of frames a second, not {fps}")
        self._fps, self._due_s = fps, time.monotonic()

    def wait(self) -> None:
        """Sleep until the next frame is due. A late frame is not made up for with a burst."""
        if self._fps:
            self._due_s = max(self._due_s + 1 / self._fps, time.monotonic())
            time.sleep(max(0, self._due_s - time.monotonic()))

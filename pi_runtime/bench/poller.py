"""Sensors are read in a thread of their own, beside the timed loop."""

import threading
import time
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from pi_runtime.hardware.meters import MeterError

Reading = TypeVar("Reading")
_GOLDEN = (5**0.5 - 1) / 2


def period_beside(fps: float | None, about_s: float) -> float:
    """A polling period that meets every phase of a paced frame equally often, so that snapshots do not alias.

    The ratio of the two periods is a whole number plus the golden section, which no fraction comes close to.
    """
    if not fps:
        return about_s
    if (polls := 1 / (fps * about_s)) >= 1:
        return 1 / (fps * (int(polls) + _GOLDEN))
    return (int(1 / polls) - 1 + _GOLDEN) / fps


class Poller(Generic[Reading]):
    """Reads on entry, every `period_s`, and on exit, so that the readings enclose the block. A MeterError ends it."""

    def __init__(self, read: Callable[[], Reading], period_s: float, zero_s: float) -> None:
        self._read, self._period_s, self._zero_s = read, period_s, zero_s
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)
        self.readings: list[tuple[float, Reading]] = []  # Seconds since `zero_s` on the monotonic clock.
        self.error: MeterError | None = None

    def __enter__(self) -> Self:
        self._take()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join(timeout=5)
        if self._thread.is_alive():
            self.error = MeterError("the meter stopped answering")
        time.sleep(0.02)  # An energy counter needs a moment to move.
        self._take()

    def _poll(self) -> None:
        # By the clock, so that the time that a reading takes does not stretch the period. A missed turn is skipped.
        while not self._done.wait(self._period_s - (time.monotonic() - self._zero_s) % self._period_s):
            self._take()

    def _take(self) -> None:
        if self.error is None:
            try:
                reading = self._read()
                self.readings.append((time.monotonic() - self._zero_s, reading))
            except MeterError as error:
                self.error = error

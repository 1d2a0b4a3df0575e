"""Power over time, and the energy figures that follow from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pi_runtime.hardware.meters import MeterError

# No meter resolves one inference. MLPerf also takes power and speed from one window of at least this long.
MIN_WINDOW_S = 10.0
MAX_GAP_S = 2.5
LEAST_WATTS = 0.25  # Half of what an idle Pi Zero draws.

Span = tuple[float, float]  # Seconds from the start of a benchmark.


@dataclass(frozen=True, eq=False)
class PowerTrace:
    times_s: np.ndarray  # Rising.
    watts: np.ndarray
    timing_error_s: float = 0  # Readings this near a span's ends may belong to what came before or after it.

    def mean_watts(self, span: Span) -> float:
        """The trapezoid integral over this span, less any timing error, divided by its length."""
        start, end = span[0] + self.timing_error_s, span[1] - self.timing_error_s
        first, last = np.searchsorted(self.times_s, start, "right") - 1, np.searchsorted(self.times_s, end)
        if first < 0 or last >= len(self.times_s):
            have = f"from {self.times_s[0]:.1f} to {self.times_s[-1]:.1f} s" if len(self.times_s) else "nothing"
            raise MeterError(f"the readings miss the window from {start:.1f} to {end:.1f} s: they cover {have}")
        if (gap := np.diff(self.times_s[first : last + 1]).max()) > MAX_GAP_S:
            raise MeterError(f"the readings have a gap of {gap:.1f} s inside the window")
        if (least := self.watts[first : last + 1].min()) < LEAST_WATTS:
            raise MeterError(
                f"the meter read {least:.2g} W, too little for a running machine: is the machine behind it?"
            )
        times = np.concatenate([[start], self.times_s[first + 1 : last], [end]])
        watts = np.interp(times, self.times_s, self.watts)
        return float(np.sum(np.diff(times) * (watts[1:] + watts[:-1]) / 2) / (end - start))


def energy_report(
    seconds_per_frame: float,
    battery_wh: float | None,
    source: str = "none",
    watts: float | None = None,
    idle_watts: float | None = None,
    covers: str | None = None,
    problem: str | None = None,
) -> dict[str, Any]:
    """A report's `energy`. It counts as measured only with `covers`, which only `measured_energy` gives."""
    return {
        "source": source,
        "measured": covers is not None,
        "covers": covers,
        "watts": watts,
        "idle_watts": idle_watts,
        "watt_seconds_per_frame": watts and watts * seconds_per_frame,
        "above_idle_watt_seconds_per_frame": (watts - idle_watts) * seconds_per_frame if watts and idle_watts else None,
        "battery_wh": battery_wh,
        "battery_hours": battery_wh / watts if battery_wh and watts else None,
        "problem": problem,
    }


def measured_energy(
    trace: PowerTrace, source: str, covers: str, load: Span, idle: Span | None, frames: int, battery_wh: float | None
) -> dict[str, Any]:
    seconds = load[1] - load[0]
    if seconds < MIN_WINDOW_S:
        raise MeterError(f"the run lasted {seconds:.1f} s, and a measurement needs {MIN_WINDOW_S:g}")
    watts = trace.mean_watts(load)
    return energy_report(seconds / frames, battery_wh, source, watts, idle and trace.mean_watts(idle), covers)

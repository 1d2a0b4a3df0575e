"""A USB meter's log, written on another computer and joined to a benchmark by Unix time."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from pi_runtime.errors import InputError
from pi_runtime.files import read_text
from pi_runtime.hardware.meters import MeterError
from pi_runtime.hardware.trace import PowerTrace

COVERS = "everything fed through the USB meter"
MAX_LOG_BYTES = 200_000_000  # Eight hours at 100 readings a second.

# The time, voltage and current columns of fnirsi-usb-power-data-logger and of rd-usb.
_COLUMNS = (("timestamp", "voltage_v", "current_a"), ("unix time", "voltage (v)", "current (a)"))
_MOST_VOLTS, _MOST_AMPERES = 55, 10
_STEP_S = 5.0  # Power is compared over this long on either side of a step.


def read_log(path: Path, clock_offset_s: float = 0) -> PowerTrace:
    """The log's power, in Unix time on the Pi's clock, which the logger's is `clock_offset_s` ahead of."""
    lines = read_text(path, MAX_LOG_BYTES).split("\n")
    header_number, delimiter, columns = _find_header(path, lines)
    readings = []
    # The last line has no end if the logger was stopped in the middle of it. It is left out then, as is the empty
    # string after a line end. Logs that were joined together repeat their header.
    for number, line in enumerate(lines[header_number:-1], header_number + 1):
        if line == lines[header_number] or not line.strip(f" \t\r{delimiter}"):
            continue
        try:
            cells = _cells(line, delimiter)
            time_s, volts, amperes = (float(cells[column].replace(",", ".") or "nan") for column in columns)
        except (ValueError, IndexError):
            raise InputError(
                f"{path}, line {number}: expected a time, a voltage and a current: {line[:80]!r}"
            ) from None
        if time_s > 1e11:
            raise InputError(f"{path}, line {number}: the time must be Unix seconds, and {time_s:g} is too large")
        if volts > _MOST_VOLTS or abs(amperes) > _MOST_AMPERES:
            raise InputError(
                f"{path}, line {number}: USB cannot carry {volts:g} V and {amperes:g} A. "
                "Are these millivolts or milliamps?"
            )
        if math.isfinite(time_s + volts * amperes):  # A blank reading is a gap, which matters only inside a window.
            readings.append((time_s, volts * abs(amperes)))
    if not readings:
        raise InputError(f"{path}: it has a header and no readings")
    times, watts = np.array(sorted(readings, key=lambda reading: reading[0])).T
    distinct, first, which, counts = np.unique(times, return_index=True, return_inverse=True, return_counts=True)
    if (distinct % 1).any():  # Equal times, as of the samples in one packet, are averaged.
        return PowerTrace(distinct - clock_offset_s, np.bincount(which, watts) / counts)
    # A logger that counts whole seconds took its readings in order, somewhere within each.
    within = (np.arange(times.size) - first[which] + 0.5) / counts[which]
    return PowerTrace(times + within - clock_offset_s, watts, timing_error_s=1)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return line.split()
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[int]]:
    for number, line in enumerate(lines[:50]):
        delimiter = found[0] if (found := re.search(r"[;,\t]", line)) else " "
        names = [" ".join(cell.lower().split()) for cell in _cells(line, delimiter)]
        for wanted in _COLUMNS:
            if all(names.count(name) == 1 for name in wanted):
                return number, delimiter, [names.index(name) for name in wanted]
    raise InputError(
        f"{path}: no header with the columns `timestamp`, `voltage_V` and `current_A`, "
        "or `Unix time`, `Voltage (V)` and `Current (A)`"
    )


def check_clock(trace: PowerTrace, began_s: float) -> None:
    """A Pi has no clock battery. If its time is off, power does not step up at the moment when the work began."""
    times, watts = trace.times_s, trace.watts
    joules = np.concatenate([[0], np.cumsum(np.diff(times) * (watts[1:] + watts[:-1]) / 2)])

    def step_at(moments_s: np.ndarray) -> np.ndarray:
        before, at, after = (np.interp(moments_s + shift, times, joules) for shift in (-_STEP_S, 0, _STEP_S))
        return (after - 2 * at + before) / _STEP_S

    near = np.abs(times - began_s) <= 2 * _STEP_S
    # From the differences of neighbours, whose median a step does not move.
    noise = 1.05 * np.median(np.abs(np.diff(watts[near]))) * np.sqrt(8 / near.sum())
    moments = np.append(times[(times >= times[0] + _STEP_S) & (times <= times[-1] - _STEP_S)], began_s)
    steps, distances = step_at(moments), np.abs(moments - began_s)
    clearest_nearby = steps[distances <= _STEP_S].max()
    # A tenth of the step is half a second of error.
    if steps[-1] > 2 * noise + 0.02 and steps[-1] >= 0.9 * clearest_nearby - 2 * noise:
        return
    advice = "Is it another run's log, or is the load too light to show?"
    if steps.max() > max(4 * noise, 0.1):
        nearest = moments[np.where(steps >= steps.max() / 2, distances, np.inf).argmin()]
        likeliest = moments[np.where(np.abs(moments - nearest) <= _STEP_S, steps, -np.inf).argmax()]
        advice = f"If the clocks disagree, add {likeliest - began_s:+.1f} to --clock-offset: the nearest step is there"
    raise MeterError(f"power does not step up when the work begins. {advice}")

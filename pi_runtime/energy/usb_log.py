"""A USB meter's log, written on another computer and joined to a benchmark by Unix time."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from pi_runtime.energy.meters import MeterError
from pi_runtime.energy.trace import PowerTrace, Span
from pi_runtime.errors import InputError
from pi_runtime.files import read_text

COVERS = "everything fed through the USB meter"
MAX_LOG_BYTES = 200_000_000  # Eight hours at 100 readings a second.

# The time, voltage and current columns of fnirsi-usb-power-data-logger and of rd-usb.
_COLUMNS = (("timestamp", "voltage_v", "current_a"), ("unix time", "voltage (v)", "current (a)"))
_CLOCK_SEARCH_S = 10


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
            time_s, volts, amperes = (float(cells[column].replace(",", ".")) for column in columns)
            if not math.isfinite(time_s + volts + amperes):
                raise ValueError
        except (ValueError, IndexError):
            raise InputError(
                f"{path}, line {number}: expected a time, a voltage and a current: {line[:80]!r}"
            ) from None
        readings.append((time_s - clock_offset_s, volts * abs(amperes)))
    if not readings:
        raise InputError(f"{path}: it has a header and no readings")
    # Equal times, as from a logger that counts whole seconds, are averaged.
    times, which = np.unique([time_s for time_s, _ in readings], return_inverse=True)
    return PowerTrace(times, np.bincount(which, [watts for _, watts in readings]) / np.bincount(which))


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


def check_clocks(trace: PowerTrace, load: Span, idle: Span) -> None:
    """A Pi has no clock battery. If its time is off, power rises at another moment than the one when work began."""

    def rise(shift_s: float) -> float:
        loaded, resting = (trace.mean_watts((start + shift_s, end + shift_s)) for start, end in (load, idle))
        return loaded - resting

    rises = {0.0: rise(0)}
    for shift_s in np.arange(-_CLOCK_SEARCH_S, _CLOCK_SEARCH_S + 0.1, 0.25).tolist():
        try:
            rises[shift_s] = rise(shift_s)
        except MeterError:
            continue  # The log does not reach that far.
    # Warm-up makes a range of shifts fit alike, and the smallest of them is named.
    fitting = [shift for shift, watts in rises.items() if watts >= 0.97 * max(rises.values()) - 0.02]
    if 0 not in fitting:
        raise MeterError(
            f"power rises about {min(fitting, key=abs):+.1f} s from when the work began, so the two clocks disagree. "
            "Add that to --clock-offset"
        )
    if rises[0] <= 0.02:
        raise MeterError("power does not rise when the work begins: the clocks disagree, or it is another run's log")

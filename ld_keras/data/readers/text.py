"""The small text formats that data sets share, and pairing by time."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pi_runtime import InputError
from pi_runtime.files import read_text

MAX_LIST_BYTES = 200_000_000  # Over a million frames.


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is neither blank nor a comment, with forward slashes, after where it is: "FILE, line N"."""
    for number, found in enumerate(re.finditer("(?m)^.*$", read_text(path, MAX_LIST_BYTES)), 1):
        if (line := found[0].strip()) and not line.startswith("#"):
            yield f"{path}, line {number}", line.replace("\\", "/")


def numbers(text: str, count: int, where: object) -> list[float]:
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        raise InputError(f"{where}: expected {'a number' if count == 1 else f'{count} numbers'}, not {text[:80]!r}")
    return values


def pair_by_time(first_s: Sequence[float], second_s: Sequence[float], max_gap_s: float) -> list[tuple[int, int]]:
    """Indices of the times that are each other's nearest and no farther apart than the gap, earliest first."""
    if not first_s or not second_s:
        return []
    first, second = np.array(first_s), np.array(second_s)
    partner, back = _nearest(first, second), _nearest(second, first)
    good = (back[partner] == np.arange(len(first))) & (np.abs(second[partner] - first) <= max_gap_s)
    return [(index, int(partner[index])) for index in np.argsort(first, kind="stable").tolist() if good[index]]


def _nearest(times: np.ndarray, among: np.ndarray) -> np.ndarray:
    order = np.argsort(among, kind="stable")
    return order[np.searchsorted((among[order][1:] + among[order][:-1]) / 2, times)]

"""How well the relative error that a model states ranks and matches its real one."""

from typing import Any

import numpy as np

# Pixels are pooled in bins of their stated error, 2 % wide, so that memory does not grow with the frames.
_LEAST, _BIN_WIDTH, _BINS = 1e-3, 0.02, 500


class ErrorTally:
    def __init__(self) -> None:
        self._sums = np.zeros((3, _BINS))  # Pixels, their stated errors and their real ones.

    def add(self, stated: np.ndarray, real: np.ndarray) -> None:
        bins = (np.log(np.maximum(stated, _LEAST) / _LEAST) / _BIN_WIDTH).astype(np.intp).clip(max=_BINS - 1)
        self._sums += [np.bincount(bins, weights, _BINS) for weights in (None, stated, real)]

    def report(self) -> dict[str, Any] | None:
        """The two means over all pixels, and over each fifth of them from the best stated. None if none was added."""
        pixels, *running = np.pad(self._sums[:, self._sums[0] > 0].cumsum(axis=1), ((0, 0), (1, 0)))
        if not pixels[-1]:
            return None
        edges = np.linspace(0, pixels[-1], 6)
        stated, real = (np.diff(np.interp(edges, pixels, sums)) / np.diff(edges) for sums in running)
        return {
            "stated": float(stated.mean()),
            "real": float(real.mean()),
            "stated_by_fifth": stated.tolist(),
            "real_by_fifth": real.tolist(),
        }

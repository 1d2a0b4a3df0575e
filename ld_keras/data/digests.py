"""Names that follow from content, for caches that can never be stale."""

import hashlib
from pathlib import Path

import numpy as np


def digest(*arrays: np.ndarray) -> str:
    summary = hashlib.sha256()
    for array in arrays:
        summary.update(repr((array.shape, array.dtype)).encode())
        summary.update(array.tobytes())
    return summary.hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

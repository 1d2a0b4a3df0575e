"""Whether a run that is being continued still has the data that it began with."""

import hashlib
import logging
import os
import zlib
from collections.abc import Sequence
from typing import Any

from ld_keras.data.sample import Dataset, Frame, name_hash
from ld_keras.data.sampling import allowed_losses
from ld_keras.data.splitting import spread
from pi_runtime import InputError

logger = logging.getLogger(__name__)

_PROBED_FRAMES = 8


def fingerprint(dataset: Dataset) -> dict[str, Any]:
    """Which frames are trained on, and how a few of them read: that shows a changed unit, camera or mount."""
    return {
        "frames": [name_hash(frame.name) for frame in dataset.train],
        "readings": {frame.name: _reading(frame) for frame in spread(dataset.train, _PROBED_FRAMES)},
    }


def identity(frames: Sequence[Frame]) -> str:
    """The same for the same frames, wherever they are kept."""
    names = [(frame.recording, os.path.basename(frame.name)) for frame in frames]
    readings = [_reading(frame, with_picture=True) for frame in spread(frames, _PROBED_FRAMES)]
    return hashlib.sha256(ascii([names, readings]).encode()).hexdigest()[:12]


def change_since(stored: dict[str, Any], dataset: Dataset) -> str | None:
    """What forbids going on. A few lost files do not, as they would not have ended the run."""
    before, now = set(stored["frames"]), {name_hash(frame.name) for frame in dataset.train}
    lost, added = len(before - now), len(now - before)
    if max(lost, added) > allowed_losses(len(before)) or any(
        name_hash(frame.name) in before - now for frame in dataset.val
    ):
        return f"{lost} training frames have gone and {added} are new"
    for frame in dataset.train:
        if (old := stored["readings"].get(frame.name)) and _reading(frame) not in (old, None):
            return f"{frame.name} now has other labels or another camera"
    if lost or added:
        logger.warning("%d training frames have gone and %d are new, so the order of the data changes.", lost, added)
    return None


def _reading(frame: Frame, with_picture: bool = False) -> int | None:
    try:
        sample = frame.load()
    except InputError:
        return None  # The sampler names and counts it.
    picture = sample.rgb.tobytes() if with_picture else b""
    return zlib.crc32(sample.depth_m.tobytes() + picture, name_hash(repr(sample.camera)))

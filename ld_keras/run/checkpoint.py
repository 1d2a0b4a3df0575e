"""Checkpoints: all that a run needs to go on as if it had never stopped."""

import json
import logging
import math
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pi_runtime import InputError
from pi_runtime.files import check_version, written_whole

if TYPE_CHECKING:
    import keras

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2  # Format 1 has no names: only the variables, in order.
_KEPT = 2  # The second is for a disk that damages the first.


@dataclass
class State:
    """What is not in a variable. The data order and the learning rate follow from the step."""

    data_fingerprint: dict[str, Any]
    history: list[dict[str, Any]] = field(default_factory=list)
    curriculum: dict[str, Any] = field(default_factory=dict)
    skipped_frames: list[str] = field(default_factory=list)
    seconds: float = 0.0
    frozen_weights: str | None = None  # Their digest. The weights themselves are not in a checkpoint.

    @property
    def step(self) -> int:
        """How many are done."""
        return len(self.history)


class Stored(NamedTuple):
    """A variable, and the names and shapes of its parts. The optimizer keeps many weights' moments in one vector."""

    variable: "keras.Variable"
    parts: dict[str, tuple[int, ...]]


class Checkpoints:
    def __init__(self, folder: Path, stored: Sequence[Stored]) -> None:
        self._folder, self._stored = folder, stored

    def save(self, state: State) -> None:
        arrays: dict[str, Any] = {}
        for variable, parts in self._stored:
            pieces = np.split(variable.numpy().ravel(), np.cumsum([math.prod(shape) for shape in parts.values()]))
            arrays |= {name: piece.reshape(parts[name]) for name, piece in zip(parts, pieces, strict=False)}
        if not all(np.isfinite(value).all() for value in arrays.values()):
            raise InputError(f"the weights are not finite at step {state.step}; the last good checkpoint is kept")
        self._folder.mkdir(exist_ok=True)
        text = json.dumps({"format_version": FORMAT_VERSION, **vars(state)}).encode()
        path = self._folder / f"step-{state.step:09d}.npz"
        with written_whole(path) as scratch:
            np.savez(scratch, state=np.frombuffer(text, np.uint8), **arrays)
        for old in [other for other in self._newest_first() if other <= path][_KEPT:]:
            old.unlink()

    def restore(self) -> State | None:
        """Load the newest checkpoint that is whole into the variables. None if the run has saved none."""
        paths = self._newest_first()
        for path in paths:
            try:
                with np.load(path) as archive:  # Reading a member checks its CRC.
                    arrays = dict(archive)
                fields = json.loads(arrays.pop("state").tobytes())
            except (zipfile.BadZipFile, ValueError, EOFError, KeyError, OSError) as error:
                logger.warning("%s is damaged (%s); trying the one before", path, error)
                continue
            check_version(version := fields.pop("format_version"), FORMAT_VERSION, path, "checkpoint")
            in_order = [Stored(each, {f"arr_{n}": tuple(each.shape)}) for n, (each, _) in enumerate(self._stored)]
            _assign(in_order if version == 1 else self._stored, arrays, path)
            return State(**fields)
        if paths:
            raise InputError(f"{self._folder}: every checkpoint is damaged. Start again in a new RUN")
        return None

    def discard(self) -> None:
        for path in [*self._newest_first(), *self._folder.glob(".partial-step-*")]:
            path.unlink()
        with suppress(OSError):  # Whatever else was put there stays.
            self._folder.rmdir()

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob("step-*.npz"), reverse=True)


def _assign(stored: Sequence[Stored], arrays: dict[str, np.ndarray], path: Path) -> None:
    wanted = {name: shape for _, parts in stored for name, shape in parts.items()}
    for name, _ in sorted(wanted.items() ^ {name: value.shape for name, value in arrays.items()}.items()):
        raise InputError(f"{path}: its weights are not those of this recipe's model, from {name} on")
    for variable, parts in stored:
        variable.assign(np.concatenate([arrays[name].ravel() for name in parts]).reshape(variable.shape))

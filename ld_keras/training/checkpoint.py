"""Checkpoints: all that a run needs to go on as if it had never stopped."""

import json
import logging
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keras
import numpy as np

from pi_runtime import InputError
from pi_runtime.files import written_whole

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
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


class Checkpoints:
    def __init__(self, folder: Path, variables: Sequence[keras.Variable]) -> None:
        self._folder, self._variables = folder, variables

    def save(self, state: State) -> None:
        values = [variable.numpy() for variable in self._variables]
        if not all(np.isfinite(value).all() for value in values):
            raise InputError(f"the weights are not finite at step {state.step}; the last good checkpoint is kept")
        self._folder.mkdir(exist_ok=True)
        text = json.dumps({"format_version": FORMAT_VERSION, **vars(state)}).encode()
        path = self._folder / f"step-{state.step:09d}.npz"
        with written_whole(path) as scratch:
            np.savez(scratch, *values, state=np.frombuffer(text, np.uint8))
        for old in [other for other in self._newest_first() if other <= path][_KEPT:]:
            old.unlink()

    def restore(self) -> State | None:
        """Load the newest checkpoint that is whole into the variables. None if the run has saved none."""
        paths = self._newest_first()
        for path in paths:
            try:
                with np.load(path) as archive:  # Reading a member checks its CRC.
                    fields = json.loads(archive["state"].tobytes())
                    values = [archive[f"arr_{index}"] for index in range(len(archive.files) - 1)]
            except (zipfile.BadZipFile, ValueError, EOFError, KeyError, OSError) as error:
                logger.warning("%s is damaged (%s); trying the one before", path, error)
                continue
            if (version := fields.pop("format_version")) > FORMAT_VERSION:
                raise InputError(f"{path}: checkpoint format {version} is newer than this ld-keras reads; upgrade it")
            if [value.shape for value in values] != [tuple(variable.shape) for variable in self._variables]:
                raise InputError(f"{path}: its weights are not those of this recipe's model")
            for variable, value in zip(self._variables, values, strict=True):
                variable.assign(value)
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

"""A run's folder: which one a command gets, and who may write it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock
import yaml

from ld_keras.training.recipe import Recipe, differences, recipe_fields
from pi_runtime import InputError
from pi_runtime.files import written_whole
from pi_runtime.locate import RUNS

_LATEST = RUNS / "latest"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def recipe_file(self) -> Path:
        return self.folder / "recipe.yaml"

    @property
    def metrics_file(self) -> Path:
        return self.folder / "metrics.json"

    @property
    def finished(self) -> bool:
        """The metrics are written last."""
        return self.metrics_file.exists()

    def recipe(self) -> Recipe:
        return Recipe(**recipe_fields(self.recipe_file))

    def refusal(self, recipe: Recipe) -> str | None:
        """Why this recipe cannot start or continue here, if it cannot."""
        if not self.recipe_file.exists():
            ours = (".lock", f".partial-{self.recipe_file.name}")
            occupied = self.folder.is_file() or any(path.name not in ours for path in self.folder.glob("*"))
            return "is not empty and is not a run" if occupied else None
        if self.finished:
            return "holds a finished run, which is never overwritten"
        changed = differences(self.recipe(), recipe)
        return f"holds an unfinished run of another recipe ({'; '.join(changed)})" if changed else None

    @contextmanager
    def claimed(self, recipe: Recipe) -> Iterator[None]:
        """Hold the folder for this process. The system frees the lock however the process ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.folder}: another process is training this run") from None
        with lock:
            choose_run(recipe, self.folder)  # Again, now that nobody else can change the answer.
            if not self.recipe_file.exists():
                with written_whole(self.recipe_file) as scratch:
                    fields = recipe.model_dump(mode="json")
                    scratch.write_text(yaml.safe_dump(fields, sort_keys=False, default_flow_style=None))
            yield

    def mark_latest(self) -> None:
        if _LATEST.is_symlink():
            _LATEST.unlink()
        if not _LATEST.exists():
            RUNS.mkdir(exist_ok=True)
            inside = self.folder.resolve().parent == RUNS.resolve()
            _LATEST.symlink_to(self.folder.resolve().name if inside else self.folder.resolve())


def choose_run(recipe: Recipe, folder: Path | None, name: str = "run") -> Run:
    """The folder asked for. Else this recipe's unfinished run under runs/, or the first free name there."""
    if folder is not None:
        if reason := Run(folder).refusal(recipe):
            raise InputError(f"{folder} {reason}. Choose another folder with RUN=")
        return Run(folder)
    for path in sorted(RUNS.glob("*/recipe.yaml")):
        if path.parent.name.startswith(name) and not Run(path.parent).refusal(recipe):
            return Run(path.parent)
    runs = (Run(RUNS / (name if number == 1 else f"{name}-{number}")) for number in itertools.count(1))
    return next(run for run in runs if not run.refusal(recipe))


def latest_run() -> Run:
    """The run that finished last, of those trained from the current folder."""
    finished = sorted(RUNS.glob("*/metrics.json"), key=lambda path: path.parent.is_symlink())
    if not finished:
        raise InputError(f"no finished run in {RUNS}/. Run `make train` first, or name one with RUN=")
    return Run(max(finished, key=lambda path: path.stat().st_mtime).parent)

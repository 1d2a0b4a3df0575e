"""Runs for a study. One that is finished is used again, and one that was stopped goes on."""

import subprocess
import sys
from typing import Any

from ld_keras.backend import load_for_training
from ld_keras.data.checks import trainable
from ld_keras.data.sample import Dataset
from ld_keras.training.recipe import differences
from ld_keras.training.recipe_files import resolve
from ld_keras.training.run import Run, choose_run
from pi_runtime import DepthEstimator
from pi_runtime.errors import command_line
from pi_runtime.locate import EXPORT_NAME, RUNS


def trained(folder: str, name: str, dataset: Dataset | None = None, **changes: Any) -> Run:
    """The named recipe with these changes, in runs/`folder`. `dataset` stands in for the recipe's own."""
    with command_line():
        run, (_, recipe) = Run(RUNS / folder), resolve(name, changes)
        if not run.finished:
            load_for_training(recipe.smallest_batch)
            from ld_keras.training.devices import find_devices
            from ld_keras.training.train import train

            print(f"Training {run.folder}", flush=True)
            ongoing = choose_run(recipe, run.folder).continued(recipe)
            train(ongoing, trainable(dataset or ongoing.dataset()), run, find_devices())
    if changed := differences(run.recipe(), recipe):
        sys.exit(f"{run.folder} is of another recipe ({'; '.join(changed)}); move it away")
    return run


def student(scene: str, data: str, unlabelled: str, suffix: str = "", **changes: Any) -> Run:
    """The run of `distil-indoor` or `distil-street`, after its teacher's."""
    teacher, recipe = trained(f"teacher-{scene}", f"teacher-{scene}", data=data), f"distil-{scene}"
    return trained(recipe + suffix, recipe, data=data, teacher=str(teacher.folder), unlabelled=unlabelled, **changes)


def exported(run: Run) -> DepthEstimator:
    if not (run.folder / EXPORT_NAME).exists():
        subprocess.run([sys.executable, "-m", "export", run.folder], check=True)
    return DepthEstimator(run.folder / EXPORT_NAME)

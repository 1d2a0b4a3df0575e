"""Runs for a study. One that is finished is used again, and one that was stopped goes on."""

import sys
from typing import Any

import export
import ld_keras
from ld_keras import Run
from ld_keras.data.sample import Dataset
from ld_keras.recipes.resolving import resolve
from ld_keras.recipes.schema import differences
from pi_runtime import DepthEstimator
from pi_runtime.errors import command_line
from pi_runtime.inference.locate import EXPORT_NAME, RUNS


def trained(folder: str, name: str, dataset: Dataset | None = None, **changes: Any) -> Run:
    """The named recipe with these changes, in runs/`folder`. `dataset` stands in for the recipe's own."""
    with command_line():
        if not (run := Run(RUNS / folder)).finished:
            return ld_keras.train(name, run=run, dataset=dataset, **changes)
    if changed := differences(run.recipe(), resolve(name, changes)[1]):
        sys.exit(f"{run.folder} is of another recipe ({'; '.join(changed)}); move it away")
    return run


def student(scene: str, data: str, unlabelled: str, suffix: str = "", **changes: Any) -> Run:
    """The run of `distil-indoor` or `distil-street`, after its teacher's."""
    teacher, recipe = trained(f"teacher-{scene}", f"teacher-{scene}", data=data), f"distil-{scene}"
    return trained(recipe + suffix, recipe, data=data, teacher=str(teacher.folder), unlabelled=unlabelled, **changes)


def exported(run: Run) -> DepthEstimator:
    return DepthEstimator(run if (run.folder / EXPORT_NAME).exists() else export.export(run, verbose=True))

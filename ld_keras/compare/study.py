"""The way into a comparison: its checks, before TensorFlow is loaded."""

import os
from pathlib import Path
from typing import Any

from ld_keras.backend import load_for_training
from ld_keras.data.checks import check_files, trainable
from ld_keras.data.readers.sources import open_dataset
from ld_keras.recipes.members import member_entries, smallest_batch
from ld_keras.recipes.resolving import dataset_of, resolve
from ld_keras.recipes.rules import check_models
from pi_runtime import InputError
from pi_runtime.inference.locate import RUNS


def compare(recipe: str, also: str | None, seeds: int, out: Path | None, **keys: Any) -> tuple[dict[str, Any], Path]:
    """The report on an ensemble recipe's members, and the folder that holds it. `also` is more data to score on."""
    name, resolved = resolve(recipe, keys)
    entries = member_entries(resolved)
    if not entries or resolved.snapshots or len({entry["model"] for entry in entries}) < len(entries):
        raise InputError(f"{recipe}: a comparison needs a recipe whose members are all different models")
    if any(isinstance(entry, dict) and "seed" in entry for entry in resolved.members):
        raise InputError(f"{recipe}: a comparison chooses the members' seeds, so they cannot have their own")
    if os.environ.get("TF_CONFIG"):
        raise InputError("a comparison runs on one machine, so unset TF_CONFIG. It uses members trained on others")
    dataset, elsewhere = trainable(dataset_of(resolved)), open_dataset(also) if also else None
    check_files(dataset, resolved.max_depth_m)

    load_for_training(smallest_batch(resolved))
    from ld_keras.compare.comparison import run_comparison
    from ld_keras.training.devices import find_devices

    devices, folder = find_devices(), out or RUNS / f"compare-{name}"
    check_models(resolved, devices.replicas)
    return run_comparison(resolved, dataset, elsewhere, seeds, folder, devices), folder

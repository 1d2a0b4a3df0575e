"""A finished run's scores on other frames, worked out once and kept in its folder."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import keras

from ld_keras.cache.features import cached_network
from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import MAX_VAL_FRAMES
from ld_keras.evaluation.scoring import score, score_summary
from ld_keras.model_file import TrainedModel, find_keras, keras_network, load_keras, read_mean_depth
from ld_keras.models.graph.frozen import frozen_parts
from ld_keras.run.fingerprint import identity
from ld_keras.run.folder import Run
from pi_runtime.files import write_json
from pi_runtime.inference.description import Description


def scores_on(run: Run, dataset: Dataset, cache: Path | None = None) -> dict[str, Any]:
    """On `dataset.val`. A `cache` of features saves running frozen parts that other runs share."""
    path = run.folder / "scores" / f"{dataset.protocol}-{identity(dataset.val)}.json"
    if not path.exists():
        model = opened(run, cache if len(dataset.val) <= MAX_VAL_FRAMES else None)  # More would fill a disk.
        write_json(path, score_summary(score(model, dataset)))
    return json.loads(path.read_text())


def opened(run: Run, cache: Path | None = None) -> TrainedModel:
    model, description = loaded(run)
    network = cached_network(model, cache) if cache and frozen_parts(model) else keras_network(model)
    return TrainedModel(network, description, read_mean_depth(find_keras(run.folder)))


def loaded(run: Run) -> tuple[keras.Model, Description]:
    """Loading takes seconds, so the last few models are kept."""
    path = find_keras(run.folder).resolve()
    return _loaded(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=8)
def _loaded(path: Path, _changed_ns: int) -> tuple[keras.Model, Description]:
    return load_keras(path)

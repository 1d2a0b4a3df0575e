"""What the chief writes into a run's folder, during training and at its end."""

import csv
import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ld_keras.data.sample import Dataset, Sample
from ld_keras.data.sampling import Sampler
from ld_keras.data.splitting import spread
from ld_keras.evaluation.scoring import evaluate, score_summary
from ld_keras.model_file import TrainedModel, append_description
from ld_keras.models import measure_statistics
from ld_keras.pictures import draw_loss, draw_panels
from ld_keras.training.checkpoint import Checkpoints, State
from ld_keras.training.features import discard_cache
from ld_keras.training.run import Run
from pi_runtime import Depth
from pi_runtime.decoding import Decoder
from pi_runtime.files import write_json, written_whole
from pi_runtime.locate import KERAS_NAME

logger = logging.getLogger(__name__)

_VALIDATED = ("abs_rel", "rmse", "delta1")
_COLUMNS = ("step", "loss", "learning_rate", "syllabus", "label_window", *(f"val_{name}" for name in _VALIDATED))


class RunRecorder:
    """`learner` is being trained. `keeper` is its float32 twin at the inference size, which `model` runs."""

    def __init__(
        self,
        run: Run,
        learner: keras.Model,
        keeper: keras.Model,
        model: TrainedModel,
        dataset: Dataset,
        sampler: Sampler,
        checkpoints: Checkpoints,
    ) -> None:
        self._run, self._learner, self._keeper = run, learner, keeper
        self._dataset, self._sampler, self._checkpoints = dataset, sampler, checkpoints
        self._model = model
        self._tensorboard = tf.summary.create_file_writer(str(run.folder / "tensorboard"), flush_millis=10_000)

    def validate(self) -> dict[str, float]:
        self._update_keeper()
        report = evaluate(self._model, self._dataset)
        logger.info("validation: AbsRel %.3f, delta1 %.3f", report["abs_rel"], report["delta1"])
        return {f"val_{name}": report[name] for name in _VALIDATED}

    def log(self, row: dict) -> None:
        with self._tensorboard.as_default(row["step"]):
            for name in row.keys() - {"step"}:
                tf.summary.scalar(name, row[name])

    def save(self, state: State) -> None:
        state.skipped_frames = sorted(self._sampler.skipped)
        self._checkpoints.save(state)
        self._write_history(state.history)

    def finish(self, state: State, pictures: Iterable[np.ndarray], extra: dict[str, Any]) -> dict[str, Any]:
        """Score and save the last step's weights. Validation never picks among them."""
        self._update_keeper()
        measure_statistics(self._keeper, pictures)
        report, folder = evaluate(self._model, self._dataset), self._run.folder
        final = {f"val_{name}": report[name] for name in _VALIDATED}
        if state.history:  # Plain averaging takes no steps.
            state.history[-1] |= final
            self._write_history(state.history)
            draw_loss(folder / "loss.png", state.history)
        self.log({"step": state.step, **final})
        self._tensorboard.close()
        with written_whole(folder / KERAS_NAME) as scratch:
            self._keeper.save(scratch)
            description = replace(self._model.description, scores={"float32": score_summary(report)})
            append_description(scratch, description, self._model.mean_depth_m)
        readable = [frame for frame in self._dataset.val if frame.name not in report["unreadable_frames"]]
        draw_panels(folder / "panels.png", [frame.load() for frame in spread(readable, 4)], self._trusted_metres)
        report |= {
            "steps": state.step,
            "training_seconds": round(state.seconds, 1),
            "non_finite_steps": sum(not np.isfinite(row["loss"]) for row in state.history),
            "skipped_training_frames": sorted(self._sampler.skipped),
            **extra,
        }
        write_json(self._run.metrics_file, report)
        self._checkpoints.discard()
        discard_cache(self._run.cache_folder)
        return report

    def _update_keeper(self) -> None:
        if self._keeper is not self._learner:
            self._keeper.set_weights(self._learner.get_weights())

    def _trusted_metres(self, sample: Sample) -> np.ndarray:
        decoder = Decoder(self._model.description, sample.camera)
        return Depth(self._model.network(decoder.view.fit(sample.rgb)), decoder).metres

    def _write_history(self, history: list[dict]) -> None:
        with written_whole(self._run.folder / "history.csv") as scratch, scratch.open("w", newline="") as file:
            writer = csv.DictWriter(file, _COLUMNS)
            writer.writeheader()
            writer.writerows(history)

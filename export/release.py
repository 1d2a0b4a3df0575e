"""From a run to a verified `.tflite`."""

import logging
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from export.bias import without_bias
from export.convert import convert
from export.equalise import equalise
from ld_keras import models
from ld_keras.data.sample import Dataset
from ld_keras.data.sampling import Sampler
from ld_keras.evaluation.scoring import evaluate, score_summary
from ld_keras.model_file import (
    TrainedModel,
    affordable_frames,
    append_description,
    keras_network,
    load_keras,
    read_mean_depth,
)
from pi_runtime import DepthEstimator, InputError
from pi_runtime.decoding import Decoder
from pi_runtime.description import Description
from pi_runtime.files import written_whole
from pi_runtime.network import Network

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Export:
    keras_report: dict[str, Any]
    report: dict[str, Any]
    partitions: int
    ops_outside_xnnpack: list[str]

    @property
    def cost(self) -> float:
        """The share by which AbsRel grew."""
        return self.report["abs_rel"] / self.keras_report["abs_rel"] - 1


def calibration_pictures(dataset: Dataset, description: Description) -> list[np.ndarray]:
    """Training frames, drawn as in training and fitted by the runtime's own code, at each zoom that the model knows."""
    sampler, rng = Sampler(dataset.train), np.random.default_rng(0)
    shortest, longest = description.focal_range_px
    count = affordable_frames(description, most=min(128, 2 * len(dataset.train)))
    pictures = []
    for index, focal_px in enumerate(np.linspace(shortest, longest, count)):
        sample = sampler.draw(rng)
        zoomed = replace(description, focal_range_px=(focal_px if index % 2 else shortest, longest))
        pictures.append(Decoder(zoomed, sample.camera).view.fit(sample.rgb))
    return pictures


def export(source: Path, target: Path, dataset: Dataset, precision: str, max_cost: float) -> Export:
    """Convert the `.keras` at `source`. `target` is written only if AbsRel grows by at most the share `max_cost`."""
    model, description = load_keras(source)
    mean_depth_m = read_mean_depth(source)
    exact = keras_network(model)
    keras_report = evaluate(TrainedModel(exact, description, mean_depth_m), dataset)
    if precision == "int8":
        pictures = calibration_pictures(dataset, description)
        logger.info("Calibrating on %d training frames; a large network takes minutes.", len(pictures))
        equalise(model, pictures)
        graph = convert(models.encoded_output(model), precision, pictures)
        graph = without_bias(graph, pictures, [exact(pixels) for pixels in pictures])
    else:
        graph = convert(models.encoded_output(model), precision)
    network, converted = Network(graph), replace(description, precision=precision)
    result = Export(
        keras_report,
        evaluate(TrainedModel(network, converted, mean_depth_m), dataset),
        *network.delegation(),
    )
    if result.cost > max_cost:
        raise InputError(
            f"{precision} takes AbsRel from {result.keras_report['abs_rel']:.4f} to {result.report['abs_rel']:.4f}, "
            f"{result.cost:.1%} worse, and the limit is {max_cost:.1%}. {target} was not written. "
            f"Accept it with --max-cost {np.ceil(100 * result.cost):.0f}, or use --precision float32"
        )
    scores = {"float32": score_summary(result.keras_report), precision: score_summary(result.report)}
    converted = replace(converted, scores=scores, graph_bytes=len(graph), graph_crc32=zlib.crc32(graph))
    with written_whole(target) as scratch:
        scratch.write_bytes(graph)
        append_description(scratch, converted, mean_depth_m)
        DepthEstimator(scratch)  # The finished file must open as it will on the Pi.
    return result

import math
from types import SimpleNamespace

import numpy as np
import pytest

from ld_keras.data.sample import Dataset, Sample
from ld_keras.evaluation.metrics import depth_metrics
from ld_keras.evaluation.protocols import PROTOCOLS
from ld_keras.evaluation.scoring import score as evaluate
from ld_keras.evaluation.stated_error import ErrorTally
from ld_keras.model_file import TrainedModel
from pi_runtime import Camera, InputError
from pi_runtime.inference.description import read_description
from pi_runtime.inference.network import Output


def test_each_metric_on_a_case_worked_by_hand():
    scores = depth_metrics(np.array([1.0, 2, 4, 10]), np.array([1.0, 3, 2, 18]))
    logs = [math.log(1.5), math.log(2), math.log(1.8)]
    assert scores == pytest.approx(
        {
            "abs_rel": (0.5 + 0.5 + 0.8) / 4,
            "sq_rel": (0.5 + 1 + 6.4) / 4,
            "rmse": math.sqrt(69 / 4),
            "rmse_log": math.sqrt(sum(value**2 for value in logs) / 4),
            "log10": math.log10(1.5 * 2 * 1.8) / 4,
            "delta1": 0.25,
            "delta2": 0.5,
            "delta3": 0.75,
        }
    )


@pytest.mark.parametrize(
    ("name", "size", "crop"),
    [
        ("kitti-garg", (375, 1242), np.s_[153:371, 44:1197]),
        ("kitti-eigen", (375, 1242), np.s_[124:342, 44:1197]),
        ("nyu", (480, 640), np.s_[45:471, 41:601]),
        ("sunrgbd", (530, 730), np.s_[0:530, 0:730]),
    ],
)
def test_crops_at_the_usual_sizes(name, size, crop):
    assert PROTOCOLS[name].crop(*size) == crop


@pytest.fixture
def score(tiny_model):
    """Scores a model that says 10 m everywhere, on frames with these labels by (row, column)."""
    description = read_description(tiny_model)
    model = TrainedModel(
        lambda *pictures: [Output(np.full((32, 104), np.log(10), np.float32))] * len(pictures),
        description,
        np.full((2, 2), 20, np.float32),
    )

    def run(*frames, camera=description.reference, **options):
        samples = [
            Sample(np.zeros((camera.height, 416, 3), np.uint8), np.zeros((camera.height, 416), "f"), camera, "")
            for _ in frames
        ]
        for sample, labels in zip(samples, frames, strict=True):
            for pixel, depth_m in labels.items():
                sample.depth_m[pixel] = depth_m
        frames = [
            SimpleNamespace(name="frame", recording="drive", load=lambda sample=sample: sample) for sample in samples
        ]
        return evaluate(model, Dataset("test", [], frames), **options)

    run.reference = description.reference
    return run


def test_scores_are_per_image_inside_the_crop_and_the_range_without_alignment(score):
    first = {(100, 200): 5, (10, 200): 1, (100, 201): 60}  # The last two are outside the crop, and past 50 m.
    report = score(first, {(100, 200): 20, (101, 200): 20, (102, 200): 20}, {}, protocol="kitti-garg-50")
    assert report["abs_rel"] == pytest.approx((1 + 0.5) / 2)
    assert report["mean_depth_baseline"]["abs_rel"] == pytest.approx((3 + 0) / 2)
    assert (report["frames_scored"], report["frames_skipped"]) == (2, 1)
    bands = [(band["from_m"], band["share_of_labels"], band["rmse"]) for band in report["by_distance"]]
    assert np.array(bands) == pytest.approx(np.array([(5, 0.25, 5), (20, 0.75, 10)]), rel=1e-5)
    assert score({(100, 200): 5}, align=True, flip=True)["abs_rel"] == pytest.approx(0, abs=1e-6)


def test_a_longer_lens_scales_the_metres_and_labels_outside_the_view_are_scored_and_counted(score):
    tall = Camera.from_focal(2 * score.reference.fx, 416, 400)
    report = score({(200, 200): 20, (390, 200): 20}, camera=tall)
    assert report["abs_rel"] == pytest.approx(0, abs=1e-5) and report["labels_outside_view"] == 0.5


def test_labels_in_a_wrong_unit_are_refused(score):
    with pytest.raises(InputError, match="unit is wrong"):
        score({(100, 200): 5000, (100, 201): 7000, (100, 202): 70})


@pytest.mark.parametrize("seed", range(5))
def test_the_stated_errors_fifths_are_those_of_sorting_every_pixel(seed):
    rng, tally = np.random.default_rng(seed), ErrorTally()
    assert tally.report() is None
    stated = rng.lognormal(-2.5, 0.6, 50_000)
    real = rng.exponential(1.5 * stated)
    for part in np.array_split(np.arange(stated.size), 7):
        tally.add(stated[part], real[part])
    fifths, report = np.argsort(stated).reshape(5, -1), tally.report()
    assert report["real_by_fifth"] == pytest.approx(real[fifths].mean(axis=1), rel=0.01)
    assert (report["stated"], report["real"]) == pytest.approx((stated.mean(), real.mean()))

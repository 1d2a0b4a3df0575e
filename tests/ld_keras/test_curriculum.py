import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from ld_keras import curriculum
from ld_keras.curriculum import CurriculumCallback, Lesson, Pacer, Syllabus, dilate
from ld_keras.training.losses import SILog
from pi_runtime import InputError

# Table 3 of the paper: iterations, kernel, height, width, and the curricula that have it.
TABLE_3 = """
8 2 1 2 -    | 7 2 2 4 -    | 4 3 3 6 AB     | 6 2 4 8 -     | 2 7 5 10 B     | 1 37 6 13 A   | 2 6 7 14 BC
5 2 8 16 -   | 3 3 9 18 AB  | 2 5 10 20 C    | 1 22 11 23 B  | 1 20 12 25 A   | 1 19 13 26 BC | 1 18 14 28 -
1 17 15 30 AB | 4 2 16 32 - | 1 15 17 34 BC  | 1 14 18 36 A  | 1 13 19 39 B   | 1 12 21 42 B  | 1 11 23 46 ABC
1 10 25 51 - | 2 3 28 56 B  | 3 2 32 64 A    | 1 7 36 73 BC  | 1 6 42 85 A    | 1 5 51 102 B  | 2 2 64 128 C
1 3 85 170 ABC | 1 2 128 256 C | 0 1 256 512 ABC
"""
ROWS = [row.split() for line in TABLE_3.strip().splitlines() for row in line.split("|")]


def test_the_syllabuses_at_the_papers_size_are_table_3():
    derived = [(each.iterations, each.kernel, *each.output_size) for each in curriculum.syllabuses((256, 512))]
    assert derived == [tuple(map(int, row[:4])) for row in ROWS] and len(derived) == 31


@pytest.mark.parametrize(("name", "count"), [("A", 11), ("B", 16), ("C", 10)])
def test_curricula_are_the_tables_membership_column(name, count):
    heights = [lesson.syllabus.output_size[0] for lesson in curriculum.lessons(name, (256, 512), 106_000)]
    assert heights == [int(row[2]) for row in ROWS if name in row[4]] and len(heights) == count


def test_patience_scales_with_the_run():
    patiences = [lesson.patience for lesson in curriculum.lessons("A", (256, 512), 10_600)]
    assert patiences == [20, 30, 40, 50, 60, 70, 80, 90, 90, 90, 0]


@pytest.mark.parametrize("size", [(32, 96), (128, 416), (192, 256), (375, 1242), (416, 128)])
@pytest.mark.parametrize("name", ["none", "A", "B", "C"])
def test_at_any_size_lessons_get_strictly_finer_and_end_with_the_true_labels(name, size):
    sizes = [lesson.syllabus.output_size for lesson in curriculum.lessons(name, size, 1000)]
    assert sizes == sorted(set(sizes)) and sizes[-1] == size and min(sizes[0]) >= 1


def test_a_users_own_curriculum():
    lessons = curriculum.lessons([(2, 4, 50), (1, 3, 20)], (64, 64), 1000)
    assert [(lesson.syllabus.window, lesson.patience) for lesson in lessons] == [(16, 50), (3, 20), (1, 0)]
    with pytest.raises(InputError, match="shorter side, 64"):
        curriculum.lessons([(4, 3, 10)], (64, 128), 1000)


def dilated(labels, window, filling):
    return dilate(np.array(labels, np.float32)[None, ..., None], window, filling).numpy()[0, ..., 0]


@pytest.mark.parametrize(("filling", "left", "right"), [("max", 6, 9), ("min", 2, 9), ("mean", 4, 9)])
def test_fillings_on_a_case_worked_by_hand(filling, left, right):
    labels = [[2, 0, 0, np.nan], [0, 6, 9, 0], [0, 0, 0, 0], [0, 0, 0, 0]]
    assert dilated(labels, 2, filling).tolist() == [[left, left, right, right]] * 2 + [[0] * 4] * 2


@pytest.mark.parametrize("seed", range(12))
def test_max_filling_is_algorithm_1_done_with_tensorflows_pooling(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(9, 70, 2).tolist()
    labels = (rng.uniform(1, 80, (2, *size, 1)) * (rng.random((2, *size, 1)) < 0.1)).astype(np.float32)
    syllabus = rng.choice(curriculum.syllabuses(size))
    pooled = labels
    for _ in range(syllabus.iterations):
        pooled = tf.nn.max_pool2d(pooled, syllabus.kernel, syllabus.kernel, "VALID")
    assert pooled.shape[1:3] == syllabus.output_size
    np.testing.assert_array_equal(dilate(labels, syllabus.window), tf.image.resize(pooled, size, "nearest"))


def test_gaussian_filling_weighs_only_the_labels():
    labels = np.zeros((9, 12))
    labels[4, 2], labels[4, 5] = 10, 20
    near, far = math.exp(-0.5), math.exp(-2)  # One and two sigmas from column 3, in a window of 4.
    filled = dilated(labels, 4, "gaussian")
    assert filled[4, 3] == pytest.approx((10 * near + 20 * far) / (near + far))
    assert filled[6, 0] == pytest.approx(10) and filled[4, 8] == filled[1, 2] == 0


def lessons_after(losses, rule, steps=1000, **options):
    lessons = [Lesson(Syllabus(1, kernel, (64, 64)), patience) for kernel, patience in ((8, 2), (4, 2), (1, 0))]
    pacer, taught = Pacer(lessons, steps, rule, **options), []
    for loss in losses:
        pacer.record(loss)
        taught.append(pacer.progress.lesson)
    return taught


def test_the_three_rules_on_cases_worked_by_hand():
    losses = [10, 10, 5, 5, 9, 6, 7, 7]  # Steps 2, 4, 5, 7 and 8 are above 0.9 x the step before.
    assert lessons_after(losses, "cumulative") == [0, 0, 0, 1, 1, 1, 2, 2]
    assert lessons_after(losses, "consecutive") == [0, 0, 0, 0, 1, 1, 1, 2]
    # A run of 1000 steps warms up for 5. Then the best is 10, and from the third step on 5, across syllabuses.
    assert lessons_after([1] * 5 + losses, "best") == [0] * 5 + [0, 0, 0, 0, 1, 1, 2, 2]


def test_as_printed_a_lesson_also_ends_after_a_pass_over_the_data():
    assert lessons_after([0.5**step for step in range(6)], "cumulative", steps_per_pass=3) == [0, 0, 1, 1, 1, 2]


@pytest.mark.parametrize("rule", ["best", "consecutive", "cumulative"])
def test_the_true_labels_get_the_last_half_however_the_loss_goes(rule):
    assert lessons_after([0.5**step for step in range(20)], rule, steps=20) == [0] * 4 + [1] * 5 + [2] * 11


def test_under_plain_fit_training_labels_are_dilated_without_retracing_and_validation_is_untouched():
    labels = np.zeros((8, 16, 16, 1), np.float32)
    labels[:, 5, 5] = 3
    model = keras.Sequential([keras.Input((16, 16, 3)), keras.layers.Conv2D(1, 1, activation="exponential")])
    curriculum = CurriculumCallback([(1, 8, 2), (1, 2, 2)], (16, 16), steps=12, rule="cumulative")
    traces = []

    def labelled_pixels(y_true, y_pred):
        traces.append(None)
        return tf.reduce_sum(tf.sign(y_true), (1, 2, 3)) + 0 * tf.reduce_mean(y_pred)

    model.compile("sgd", curriculum.loss(labelled_pixels))
    data, counts = tf.data.Dataset.from_tensor_slices((np.ones((8, 16, 16, 3), "f"), labels)).batch(8), []
    count_traces = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: counts.append(len(traces)))
    history = model.fit(data, epochs=8, validation_data=data, callbacks=[curriculum, count_traces], verbose=0).history

    assert history["loss"] == [64, 64, 64, 4, 4, 4, 1, 1]
    assert history["val_loss"] == [1] * 8 and history["syllabus"][-1] == 2
    assert len(set(counts)) == 1


def test_a_model_compiled_with_the_curriculum_saves_and_loads_with_its_plain_loss():
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(1, 1, activation="exponential")])
    model.compile("sgd", CurriculumCallback("A", (8, 8), 100).loss(SILog()))
    model.save("model.keras")
    assert isinstance(keras.saving.load_model("model.keras").loss, SILog)


@pytest.mark.parametrize(("size", "window"), [((32, 64), 4), ((64, 32), 8), ((16, 32), 2)])
def test_labels_of_another_size_get_a_window_of_the_same_share_of_their_height(size, window):
    curriculum = CurriculumCallback([(1, 4, 9)], (32, 64), 100, other_sizes=[(64, 32), (16, 32)])
    labels = np.random.default_rng(0).uniform(1, 9, (1, *size, 1)).astype("f")
    np.testing.assert_array_equal(curriculum.dilate(tf.constant(labels)), labels)
    curriculum.on_train_begin()
    pooled = labels.reshape(8, window, -1, window).max(axis=(1, 3))
    np.testing.assert_array_equal(curriculum.dilate(tf.constant(labels))[0, ::window, ::window, 0], pooled)


@pytest.mark.parametrize("loss", ["mse", keras.losses.Huber(), lambda true, predicted: (true - predicted) ** 2])
def test_no_loss_trains_on_the_holes(loss):
    labels = np.float32(5 * (np.random.default_rng(0).random((8, 8, 8)) < 0.4))
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(1, 1)])
    curriculum = CurriculumCallback("none", (8, 8), 80)
    model.compile(keras.optimizers.SGD(0.3), curriculum.loss(loss))
    model.fit(np.zeros((80, 8, 8, 3)), np.tile(labels, (10, 1, 1)), batch_size=1, callbacks=[curriculum], verbose=0)
    assert np.mean(model(np.zeros((1, 8, 8, 3)))) == pytest.approx(5, abs=0.05)


def test_a_saved_model_goes_on_leaving_the_holes_out():
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Conv2D(1, 1)])
    model.compile("sgd", CurriculumCallback("A", (8, 8), 100).loss("mse"))
    model.save("model.keras")
    labels = np.float32([[[0, 3], [0, 0]]])
    assert keras.saving.load_model("model.keras").loss(labels, np.ones((1, 2, 2, 1), "f")) == 4

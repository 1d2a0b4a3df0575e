"""The loss, a step, the loop's answer to bad steps, and checkpoints, on a network of three layers."""

import errno
import math
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf

from ld_keras.curriculum import CurriculumCallback
from ld_keras.recipes.schema import Recipe
from ld_keras.run.checkpoint import Checkpoints, State, Stored
from ld_keras.training.adamw import AdamW
from ld_keras.training.devices import Devices
from ld_keras.training.fast_ops import fast_ops
from ld_keras.training.loop import fit
from ld_keras.training.losses import gradient_mismatch, silog, spread_likelihood
from ld_keras.training.step import Stepper
from pi_runtime import InputError
from tests.support import save

RNG = np.random.default_rng(0)
GOOD = (
    tf.constant(RNG.uniform(0, 255, (2, 8, 8, 3)), tf.float32),
    tf.constant(RNG.uniform(1, 9, (2, 8, 8, 1)), tf.float32),
)
BAD = (GOOD[0] * np.nan, GOOD[1])


def test_silog_on_a_case_worked_by_hand():
    labels = tf.reshape([1.0, 2, 0, np.nan], (1, 2, 2, 1))
    errors = np.log([2, 1])  # A 1x1 prediction of 2 m, enlarged to meet the labels.
    expected = 10 * math.sqrt(np.mean(errors**2) - 0.85 * np.mean(errors) ** 2)
    assert silog(labels, tf.fill((1, 1, 1, 1), 2.0)).numpy() == pytest.approx([expected])


def test_the_gradient_loss_against_a_loop_over_neighbours_at_any_scale():
    rng = np.random.default_rng(1)
    labels, predicted = np.float32(rng.uniform(1, 9, (2, 40, 36)))
    labels[rng.random(labels.shape) < 0.3] = 0
    expected = 0
    for gap in (4, 16):
        grid = [(y, x) for y in range(0, 40, gap) for x in range(0, 36, gap) if labels[y, x]]
        errors = {point: math.log(predicted[point] / labels[point]) for point in grid}
        pairs = [((y, x), other) for y, x in grid for other in ((y + gap, x), (y, x + gap)) if other in errors]
        expected += 10 * sum(abs(errors[a] - errors[b]) for a, b in pairs) / len(grid)
    both = gradient_mismatch(np.array([labels, labels])[..., None], np.array([predicted, 3 * predicted])[..., None])
    assert both.numpy() == pytest.approx([expected, expected], rel=1e-4)


def test_a_step_adds_the_recipes_weight_of_the_gradient_loss():
    plain = stepper_for(Recipe(batch_size=2))[1](0, GOOD).loss
    model, step = stepper_for(Recipe(batch_size=2, gradient_loss=0.5))
    mismatch = np.mean(gradient_mismatch(GOOD[1], model(GOOD[0], training=True)))
    assert step(0, GOOD).loss - plain == pytest.approx(0.5 * mismatch, rel=1e-3) and mismatch > 1


@pytest.mark.parametrize("loss_of", [silog, gradient_mismatch])
@pytest.mark.parametrize("label", [0, np.nan, np.inf, -1, 3])
def test_empty_labels_and_perfect_predictions_give_no_loss_and_finite_gradients(loss_of, label):
    predicted = tf.Variable(tf.fill((1, 4, 4, 1), 3.0))
    with tf.GradientTape() as tape:
        loss = loss_of(tf.fill((1, 4, 4, 1), float(label)), predicted)
    assert (
        loss.numpy() == pytest.approx([0], abs=2e-5 * (label == 3))
        and np.isfinite(tape.gradient(loss, predicted)).all()
    )


def test_the_likelihood_is_least_at_the_mean_log_error_and_leaves_the_depth_alone():
    labels = np.float32(np.exp(np.random.default_rng(0).laplace(0, 0.2, (1, 64, 64, 1))))
    labels[:, ::2] = 0
    predicted, spreads = tf.Variable(tf.ones((1, 8, 8, 1))), np.linspace(0.1, 0.3, 41, dtype="f")
    with tf.GradientTape() as tape:
        losses = [spread_likelihood(labels, predicted, tf.fill((1, 4, 4, 1), np.log(each))) for each in spreads]
    assert spreads[np.argmin(losses)] == pytest.approx(np.abs(np.log(labels[labels > 0])).mean(), abs=0.005)
    assert tape.gradient(losses, predicted) is None


def stepper_for(recipe, policy="float32"):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Conv2D(4, 1, use_bias=False, dtype=policy), keras.layers.BatchNormalization(dtype=policy)]
    head = keras.layers.Conv2D(1, 1, activation="exponential")
    model = keras.Sequential([keras.Input((8, 8, 3)), keras.Sequential(layers, name="encoder"), head])
    return model, Stepper(model, recipe, Devices(tf.distribute.get_strategy(), policy), lambda labels: labels)


def values(stepper):
    return np.concatenate([np.ravel(variable.numpy()) for variable, _ in stepper.stored])


@pytest.mark.parametrize("policy", ["float32", "mixed_float16"])
def test_the_encoder_learns_at_its_share_of_the_rate(policy):
    model, step = stepper_for(Recipe(batch_size=2, schedule="stepped", learning_rate=0.01, weight_decay=0), policy)
    before = [variable.numpy() for variable in model.trainable_variables]
    assert any(math.isfinite(step(0, GOOD).loss) for _ in range(20))  # float16 may first have to lower its loss scale.
    moves = [
        np.abs(variable.numpy() - old).max() for variable, old in zip(model.trainable_variables, before, strict=True)
    ]
    assert moves == pytest.approx([0.0025] * 3 + [0.01] * 2, rel=0.01)  # Adam's first step is as long as its rate.


def test_the_last_steps_train_the_network_as_it_will_infer():
    model, step = stepper_for(Recipe(batch_size=2, steps=10, fixed_norm_share=0.2))
    norm = model.get_layer("encoder").layers[1]
    for number in range(10):
        mean, gamma = norm.moving_mean.numpy(), norm.gamma.numpy()
        inferred = float(np.mean(silog(GOOD[1], model(GOOD[0], training=False))))
        same_loss = step(number, GOOD).loss == pytest.approx(inferred, rel=1e-4)
        assert same_loss == np.array_equal(norm.moving_mean, mean) == (number >= 8)
        assert not np.array_equal(norm.gamma, gamma)


def test_our_adamw_follows_kerass():
    ours, theirs = (keras.Variable(np.arange(6.0, dtype="f").reshape(2, 3)) for _ in range(2))
    optimizer, reference = AdamW([ours], [0.5], [0.1], 1e-7), keras.optimizers.AdamW(0.01, weight_decay=0.1)
    for gradient in np.random.default_rng(0).normal(size=(30, 2, 3)).astype("f"):
        optimizer.apply(tf.constant(gradient.ravel()), tf.constant(0.02))
        reference.apply([tf.constant(gradient)], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-5)


def test_a_step_that_is_not_finite_changes_nothing():
    _, step = stepper_for(Recipe(batch_size=2))
    step(0, GOOD)
    before = values(step)
    assert math.isnan(step(1, BAD).loss)
    np.testing.assert_array_equal(values(step), before)


def test_bad_steps_are_reported_and_divergence_keeps_the_good_checkpoint(tmp_path, caplog):
    recipe = Recipe(batch_size=2, steps=40, checkpoint_every=2)
    _, step = stepper_for(recipe)
    checkpoints = Checkpoints(tmp_path / "checkpoints", step.stored)
    recorder = SimpleNamespace(log=lambda row: None, save=checkpoints.save)
    with pytest.raises(InputError, match="diverged"):
        fit(
            recipe,
            step,
            CurriculumCallback("none", (8, 8), 40),
            [GOOD, BAD, GOOD, GOOD] + [BAD] * 36,
            State({}),
            recorder,
        )
    assert "step 2: the loss or a gradient is not finite" in caplog.text
    assert checkpoints.restore().step == 4 and np.isfinite(values(step)).all()


@pytest.fixture
def saved(tmp_path):
    """Checkpoints of steps 1 to 3, in each of which a variable holds the step."""
    variable = keras.Variable(np.zeros(500, np.float32))
    checkpoints = Checkpoints(tmp_path / "checkpoints", [Stored(variable, {"steps": (500,)})])
    for step in (1, 2, 3):
        variable.assign(np.full(500, step))
        checkpoints.save(State({}, [{}] * step))
    return checkpoints, variable


@pytest.mark.parametrize(
    "damage", [lambda data: data[:900], lambda data: b"", lambda data: data[:1500] + b"x" + data[1501:]]
)
def test_a_torn_checkpoint_gives_way_to_the_one_before(saved, damage):
    checkpoints, variable = saved
    newest = max(Path("checkpoints").iterdir())
    save(newest, damage(newest.read_bytes()))
    assert checkpoints.restore().step == 2 and (variable.numpy() == 2).all()


def test_a_checkpoint_finds_its_weights_and_their_moments_by_name_in_any_order(tmp_path):
    def build(names):
        rgb = keras.Input((8, 8, 3))
        branches = {name: keras.layers.Conv2D(2, 1, name=name)(rgb / 255) for name in names}
        joined = keras.layers.Add()(list(branches.values()))
        model = keras.Model(rgb, keras.layers.Conv2D(1, 1, activation="exponential")(joined))  # Keras names this one.
        return model, Stepper(model, Recipe(batch_size=2), Devices(tf.distribute.get_strategy()), lambda labels: labels)

    (first, step), (second, other_step) = build(["left", "right"]), build(["right", "left"])
    assert [layer.name for layer in first.layers if layer.weights][:2] != [
        each.name for each in second.layers if each.weights
    ][:2]
    step(0, GOOD)
    Checkpoints(tmp_path / "saved", step.stored).save(State({}, [{}]))
    Checkpoints(tmp_path / "saved", other_step.stored).restore()
    step(1, GOOD), other_step(1, GOOD)
    for name in ("left", "right"):
        np.testing.assert_allclose(first.get_layer(name).kernel, second.get_layer(name).kernel, rtol=1e-6)
    with pytest.raises(InputError, match="not those of this recipe's model, from adam_mean/middle"):
        Checkpoints(tmp_path / "saved", build(["left", "middle"])[1].stored).restore()


def test_a_full_disk_leaves_the_last_checkpoint_usable(saved, monkeypatch):
    def fill_the_disk(path, *_, **__):
        save(path, b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(InputError, match=r"step-000000004\.npz.*No space"):
        saved[0].save(State({}, [{}] * 4))
    assert saved[0].restore().step == 3 and len(list(Path("checkpoints").iterdir())) == 2


@pytest.mark.parametrize(("strides", "padding"), [(1, "same"), (2, "valid"), (2, "same")])
def test_the_quicker_depthwise_gradient_is_kerass(strides, padding):
    x = tf.random.stateless_normal((2, 10, 13, 8), (0, 1))
    model = keras.Sequential(
        [keras.Input(x.shape[1:]), keras.layers.DepthwiseConv2D(5, strides, padding, use_bias=False)]
    )
    results = []
    for context in (nullcontext, fast_ops):
        with context(model), tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(model(x) ** 2)
        results.append(tape.gradient(loss, [x, *model.trainable_variables]))
    for plain, quick in zip(*results, strict=True):
        np.testing.assert_allclose(quick, plain, rtol=1e-4, atol=1e-4)


def test_fused_batch_norm_gives_kerass_outputs_gradients_and_statistics():
    results = []
    for context in (nullcontext, fast_ops):
        model, _ = stepper_for(Recipe())
        with context(model), tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(GOOD[0], training=True) * GOOD[1])
        norm = model.get_layer("encoder").layers[1]
        # The fused op corrects the variance by n / (n - 1), as PyTorch does, and Keras does not.
        count = np.prod(GOOD[0].shape[:3])
        variance = (norm.moving_variance.numpy() - norm.momentum) * ((count - 1) / count if context is fast_ops else 1)
        results.append([loss, norm.moving_mean.numpy(), variance, *tape.gradient(loss, model.trainable_variables)])
        assert "call" not in vars(norm)
    for plain, fused in zip(*results, strict=True):
        np.testing.assert_allclose(fused, plain, rtol=1e-3, atol=1e-5)

"""From a recipe to a finished run: put the parts together and call the fit loop."""

import logging
import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from ld_keras import models
from ld_keras.curriculum import CurriculumCallback
from ld_keras.curriculum.pacing import Progress
from ld_keras.data.augment import Augmenter, Framing
from ld_keras.data.pipeline import batches
from ld_keras.data.sample import Dataset, name_hash
from ld_keras.data.sampling import Sampler
from ld_keras.data.splitting import spread
from ld_keras.data.survey import SURVEYED_FRAMES, Survey, survey
from ld_keras.evaluation.protocols import MIN_DEPTH_M
from ld_keras.evaluation.scoring import evaluate, score_summary
from ld_keras.model_file import affordable_frames, load_keras, model_path, open_model
from ld_keras.training.checkpoint import Checkpoints, State
from ld_keras.training.devices import Devices
from ld_keras.training.fingerprint import change_since, fingerprint
from ld_keras.training.loop import fit
from ld_keras.training.recipe import Recipe
from ld_keras.training.recorder import RunRecorder
from ld_keras.training.run import Run
from ld_keras.training.step import Stepper
from pi_runtime import InputError
from pi_runtime.description import Description, read_description

logger = logging.getLogger(__name__)


def train(recipe: Recipe, dataset: Dataset, run: Run, devices: Devices) -> dict[str, Any] | None:
    """Start or continue the run. The chief gets its report; other workers get None."""
    if recipe.batch_size % devices.replicas:
        raise InputError(f"batch_size {recipe.batch_size} cannot be shared evenly by {devices.replicas} devices")
    keras.utils.set_random_seed(recipe.seed)
    sampler = Sampler(dataset.train)
    facts = survey(sampler.readable(spread(dataset.train, SURVEYED_FRAMES)), recipe.max_depth_m)
    framing = Framing(recipe.input_size, recipe.training_size, recipe.frame_crop)

    keeper = models.build(
        recipe.model, recipe.input_size, recipe.pretrained and not recipe.init_from, recipe.max_depth_m, recipe.width
    )
    description = _describe(recipe, dataset, framing, facts, keeper)
    if recipe.init_from:
        _take_weights(keeper, Path(recipe.init_from), recipe.max_depth_m)
    else:
        models.start_at_depth(keeper, facts.typical_depth_m)
    with devices.strategy.scope():
        learner = _learner(keeper, recipe, devices)
        course = _course(recipe, len(dataset.train))
        stepper = Stepper(learner, recipe, devices, course.dilate)
    augment = Augmenter(
        framing,
        description.reference.fx,
        recipe.max_depth_m,
        recipe.zoom,
        recipe.roll_deg,
        recipe.colour,
        dataset.label_window,
        recipe.vertical_shift,
    )
    extra = {}
    if recipe.init_from and devices.is_chief:
        before = evaluate(open_model(Path(recipe.init_from)), dataset, range_m=recipe.max_depth_m)
        extra["before_fine_tuning"] = score_summary(before)
        logger.info("before fine-tuning: AbsRel %.3f", extra["before_fine_tuning"]["abs_rel"])

    with run.claimed(recipe) if devices.is_chief else nullcontext():
        checkpoints = Checkpoints(run.checkpoint_folder, stepper.variables)
        state = _resume(run, checkpoints, dataset, course, sampler, devices)
        recorder = (
            RunRecorder(run, learner, keeper, description, facts.mean_depth_m, dataset, sampler, checkpoints)
            if devices.is_chief
            else None
        )
        remaining = range(state.step, recipe.steps)
        stream = devices.strategy.distribute_datasets_from_function(
            lambda shard: batches(sampler, augment, recipe.batch_size, remaining, recipe.seed, shard)
        )
        report = None
        with _plain_errors(sampler, run):
            fit(recipe, stepper, course, stream, state, recorder)
            if recorder:
                pictures = _whole_batches(recipe, sampler, augment, description, len(dataset.train))
                report = recorder.finish(state, pictures, extra)
            devices.agree(state.step)  # A worker that left early would look like a failure to the chief.
        return report


def _describe(recipe: Recipe, dataset: Dataset, framing: Framing, facts: Survey, model: keras.Model) -> Description:
    views = sorted((framing.whole_view(camera) for camera in facts.cameras), key=lambda view: view.fx)
    reference = views[len(views) // 2]
    recordings = {name_hash(frame.recording) for frame in dataset.train}
    if recipe.init_from:
        source = read_description(model_path(Path(recipe.init_from)))
        recordings.update(source.training_recordings)
        # The weights give depth for the focal length that they were trained at, so that one stays the reference.
        reference = replace(reference, fx=source.reference.fx, fy=source.reference.fy)
    return Description(
        model=recipe.model,
        width=recipe.width,
        encoding=models.MODELS[recipe.model].encoding,
        depth_range_m=(MIN_DEPTH_M, recipe.max_depth_m),
        reference=reference,
        focal_range_px=(views[0].fx, views[-1].fx * recipe.zoom),
        training_fov_deg=statistics.median(camera.fov_deg for camera in facts.cameras),
        trusted=facts.trusted,
        training_data=dataset.name,
        training_recordings=tuple(sorted(recordings)),
        parameters=models.parameter_count(model),
        gmac=models.gmac(model),
    )


def _course(recipe: Recipe, frames: int) -> CurriculumCallback:
    pacing = (recipe.advance_rule, recipe.min_decrease, math.ceil(frames / recipe.batch_size))
    return CurriculumCallback(recipe.curriculum, recipe.training_size, recipe.steps, recipe.filling, *pacing)


def _whole_batches(
    recipe: Recipe, sampler: Sampler, augment: Augmenter, description: Description, frames: int
) -> tf.data.Dataset:
    """Training pictures at the inference size, for batch norm's final statistics."""
    count = affordable_frames(description, most=min(256, 2 * frames))
    size = min(recipe.batch_size, count)
    whole = replace(augment, framing=replace(augment.framing, crop_size=recipe.input_size))
    steps = range(recipe.steps, recipe.steps + count // size)
    return batches(sampler, whole, size, steps, recipe.seed).map(lambda pixels, _: pixels)


def _take_weights(model: keras.Model, source: Path, max_depth_m: float) -> None:
    trained, description = load_keras(model_path(source))
    if [weight.shape for weight in trained.weights] != [weight.shape for weight in model.weights]:
        raise InputError(f"{source}: its {description.model} model has other layers than this recipe's model and width")
    model.set_weights(trained.get_weights())
    models.keep_metres(model, description.depth_range_m[1], max_depth_m)


def _learner(keeper: keras.Model, recipe: Recipe, devices: Devices) -> keras.Model:
    """The keeper's twin for training: at the crop's size, in the devices' precision, mirrored on each."""
    keras.config.set_dtype_policy(devices.dtype_policy)
    try:
        learner = models.build(recipe.model, recipe.training_size, False, recipe.max_depth_m, recipe.width)
    finally:
        keras.config.set_dtype_policy("float32")
    learner.set_weights(keeper.get_weights())
    for norm in models.batch_norms(learner):
        norm.synchronized = devices.replicas > 1  # Over the global batch: the result must not depend on the devices.
    return learner


def _resume(
    run: Run, checkpoints: Checkpoints, dataset: Dataset, course: CurriculumCallback, sampler: Sampler, devices: Devices
) -> State:
    state = checkpoints.restore() or State(fingerprint(dataset))
    if state.step and (change := change_since(state.data_fingerprint, dataset)):
        raise InputError(
            f"{run.folder}: since it began, {change}. Put the data back, or choose another folder with RUN="
        )
    if not devices.agree(state.step):
        raise InputError(f"{run.folder}: the workers found different checkpoints. They must all see this folder")
    if state.step:
        course.resume(Progress(**state.curriculum))
        sampler.skipped.update(state.skipped_frames)
        logger.info("Continuing from step %d.", state.step)
    return state


@contextmanager
def _plain_errors(sampler: Sampler, run: Run) -> Iterator[None]:
    """Failures inside TensorFlow that a user can act on, without its pages of graph detail."""
    resume = "The same command continues from the last checkpoint"
    try:
        yield
    except tf.errors.OpError as error:
        if sampler.failure:
            raise sampler.failure from None
        reason = error.message.strip().splitlines()[0 if "No space" in error.message else -1][:300]
        if isinstance(error, tf.errors.ResourceExhaustedError):
            raise InputError(f"{run.folder}: out of disk space or memory ({reason}). {resume}") from None
        if isinstance(error, tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError):
            raise InputError(f"a worker was lost ({reason}). Restart them all. {resume}") from None
        raise

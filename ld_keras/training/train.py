"""From a recipe to a finished run: put the parts together and call the fit loop."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from ld_keras import models
from ld_keras.curriculum import CurriculumCallback
from ld_keras.curriculum.pacing import Progress
from ld_keras.data.augment import Augmenter, Framing
from ld_keras.data.pipeline import Examples, augmented, batches
from ld_keras.data.sample import Dataset
from ld_keras.data.sampling import Sampler
from ld_keras.data.splitting import spread, two_levels
from ld_keras.data.survey import SURVEYED_FRAMES, survey
from ld_keras.distillation.student import Teaching
from ld_keras.distillation.teacher import Teacher
from ld_keras.evaluation.scoring import evaluate, score_summary
from ld_keras.model_file import TrainedModel, affordable_frames, keras_network, open_model
from ld_keras.models.frozen import after_frozen_parts, frozen_parts
from ld_keras.training.checkpoint import Checkpoints, State
from ld_keras.training.describing import describe
from ld_keras.training.devices import Devices
from ld_keras.training.features import cached_network, frozen_digest
from ld_keras.training.fingerprint import change_since, fingerprint, teaching_change_since
from ld_keras.training.loop import fit
from ld_keras.training.networks import Start, began_from_earlier_indoor, learner_for, single_start
from ld_keras.training.recipe import Recipe
from ld_keras.training.recorder import RunRecorder
from ld_keras.training.run import Run
from ld_keras.training.shapes import with_shapes
from ld_keras.training.step import Stepper
from ld_keras.training.views import CachedViews
from pi_runtime import InputError
from pi_runtime.description import Description

logger = logging.getLogger(__name__)


def train(
    recipe: Recipe,
    dataset: Dataset,
    run: Run,
    devices: Devices,
    make_start: Callable[[Recipe, float], Start] = single_start,
    shared_cache: Path | None = None,
    extra: dict[str, Any] | None = None,
) -> dict[str, Any] | None:
    """Start or continue the run. The chief gets its report, with `extra` in it; other workers get None.

    `make_start` is given the recipe and the typical depth. A `shared_cache` of features outlives the run.
    """
    recipe = with_shapes(recipe, dataset)
    whole_recipe, recipe, extra = recipe, recipe.last_level(), dict(extra or {})
    surveyed = dataset  # What the model's description is drawn from: for an ensemble, all that its members saw.
    if recipe.members or recipe.train_on == "members_share":
        surveyed, for_mixer = two_levels(dataset)
        dataset = for_mixer if recipe.members else surveyed
    if recipe.batch_size % devices.replicas:
        raise InputError(f"batch_size {recipe.batch_size} cannot be shared evenly by {devices.replicas} devices")
    teaching = None
    if recipe.teacher:  # Before the seed is set, since loading a teacher draws random numbers.
        with devices.chief_first():
            teaching = Teaching(recipe, Teacher(Path(recipe.teacher)), dataset, run.folder.resolve().parent)
        extra["distillation"] = teaching.summary()
    keras.utils.set_random_seed(recipe.seed)
    sampler = Sampler(dataset.train)
    reader = Sampler(surveyed.train) if recipe.members else sampler
    facts = survey(reader.readable(spread(surveyed.train, SURVEYED_FRAMES)), recipe.max_depth_m, dataset.label_window)

    start = make_start(recipe, facts.typical_depth_m)
    description = describe(recipe, dataset, facts, start)
    description = teaching.credited(description) if teaching else description
    logger.info("Input sizes: %s.", ", ".join("{}x{}".format(*framing.input_size) for framing in recipe.framings))
    with devices.strategy.scope():
        learner = learner_for(start, recipe.training_size, devices)
        if recipe.other_sizes:
            models.accept_any_size(learner)
        course = _course(recipe, len(dataset.train))
        stepper = Stepper(
            after_frozen_parts(learner) if recipe.cached_views else learner, recipe, devices, course.dilate
        )
    augment = _augmenter(recipe, description, dataset)

    def examples_at(framing: Framing) -> Examples:
        resized = replace(augment, framing=framing)
        return teaching.among(augmented(sampler, resized), resized) if teaching else augmented(sampler, resized)

    if recipe.init_from and devices.is_chief and not began_from_earlier_indoor(recipe):
        before = evaluate(open_model(Path(recipe.init_from)), dataset, range_m=recipe.max_depth_m)
        extra["before_fine_tuning"] = score_summary(before)
        logger.info("before fine-tuning: AbsRel %.3f", extra["before_fine_tuning"]["abs_rel"])

    with run.claimed(whole_recipe) if devices.is_chief else nullcontext():
        checkpoints, cache = Checkpoints(run.checkpoint_folder, stepper.stored), shared_cache or run.cache_folder
        state = _resume(run, checkpoints, dataset, teaching, frozen_digest(start.keeper), course, sampler, devices)
        recorder = None
        if devices.is_chief:
            is_cached = frozen_parts(start.keeper) and (recipe.cached_views or shared_cache)
            network = cached_network(start.keeper, cache) if is_cached else keras_network(start.keeper)
            model = TrainedModel(network, description, facts.mean_depth_m)
            recorder = RunRecorder(run, learner, start.keeper, model, dataset, sampler, checkpoints)
        source: Callable[..., tf.data.Dataset] = partial(
            batches, {framing.crop_size: examples_at(framing) for framing in recipe.framings}
        )
        if recipe.cached_views:
            with devices.chief_first():
                source = CachedViews(learner, dataset.train, sampler, augment, recipe.cached_views, cache).batches
        stream = devices.strategy.distribute_datasets_from_function(
            partial(source, recipe.batch_size, range(state.step, recipe.steps), recipe.seed)
        )
        report = None
        with _plain_errors([sampler, teaching.sampler] if teaching else [sampler], run):
            fit(recipe, stepper, course, stream, state, recorder)
            if recorder:
                whole = examples_at(replace(recipe.framing, crop_size=recipe.input_size))
                pictures = _whole_batches(recipe, whole, description, len(dataset.train))
                # Weights that have settled around fixed statistics must keep them.
                report = recorder.finish(state, () if recipe.norms_fixed_at(recipe.steps - 1) else pictures, extra)
            devices.agree(state.step)  # A worker that left early would look like a failure to the chief.
        return report


def _augmenter(recipe: Recipe, description: Description, dataset: Dataset) -> Augmenter:
    return Augmenter(
        recipe.framing,
        description.reference.fx,
        recipe.max_depth_m,
        recipe.zoom,
        recipe.roll_deg,
        recipe.colour,
        dataset.label_window,
        recipe.vertical_shift,
        recipe.colour_chance,
        recipe.saturation,
        recipe.pitch_deg,
    )


def _course(recipe: Recipe, frames: int) -> CurriculumCallback:
    pacing = (recipe.advance_rule, recipe.min_decrease, math.ceil(frames / recipe.batch_size))
    return CurriculumCallback(
        recipe.curriculum, recipe.training_size, recipe.steps, recipe.filling, *pacing, recipe.other_sizes
    )


def _whole_batches(recipe: Recipe, examples: Examples, description: Description, frames: int) -> tf.data.Dataset:
    """Training pictures at the inference size, for batch norm's final statistics.

    A student's come in the mix that it trained on. From the sensor's frames alone, its metres would be biased.
    """
    count = affordable_frames(description, most=min(256, 2 * frames))
    size = min(recipe.batch_size, count)
    steps = range(recipe.steps, recipe.steps + count // size)
    return batches({recipe.input_size: examples}, size, steps, recipe.seed).map(lambda pixels, _: pixels)


def _resume(
    run: Run,
    checkpoints: Checkpoints,
    dataset: Dataset,
    teaching: Teaching | None,
    frozen: str | None,
    course: CurriculumCallback,
    sampler: Sampler,
    devices: Devices,
) -> State:
    taught = teaching.fingerprint() if teaching else {}
    state = checkpoints.restore() or State(fingerprint(dataset) | taught, frozen_weights=frozen)
    if state.frozen_weights != frozen:
        raise InputError(
            f"{run.folder}: since it began, its frozen encoder or its members have changed. "
            "Put them back, or choose another folder with RUN="
        )
    stored = state.data_fingerprint
    if state.step and (change := change_since(stored, dataset) or (taught and teaching_change_since(stored, taught))):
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
def _plain_errors(samplers: Sequence[Sampler], run: Run) -> Iterator[None]:
    """Failures inside TensorFlow that a user can act on, without its pages of graph detail."""
    resume = "The same command continues from the last checkpoint"
    try:
        yield
    except tf.errors.OpError as error:
        for failure in filter(None, (sampler.failure for sampler in samplers)):
            raise failure from None
        reason = error.message.strip().splitlines()[0 if "No space" in error.message else -1][:300]
        if isinstance(error, tf.errors.ResourceExhaustedError):
            raise InputError(f"{run.folder}: out of disk space or memory ({reason}). {resume}") from None
        if isinstance(error, tf.errors.UnavailableError | tf.errors.AbortedError | tf.errors.CancelledError):
            raise InputError(f"a worker was lost ({reason}). Restart them all. {resume}") from None
        raise

"""From a task to a finished run."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

import tensorflow as tf

from ld_keras.cache.features import frozen_digest
from ld_keras.curriculum import CurriculumCallback
from ld_keras.curriculum.pacing import Progress
from ld_keras.data.sampling import Sampler
from ld_keras.run.checkpoint import Checkpoints, State
from ld_keras.run.folder import Run
from ld_keras.training.batches import statistics_batches, training_batches
from ld_keras.training.devices import Devices
from ld_keras.training.loop import fit
from ld_keras.training.networks import training_copy
from ld_keras.training.recorder import RunRecorder
from ld_keras.training.step import Stepper
from ld_keras.training.task import Task
from pi_runtime import InputError

logger = logging.getLogger(__name__)


def train(task: Task, run: Run, devices: Devices) -> None:
    """Start the run or resume it. Every worker calls this, and the chief writes the folder."""
    recipe, cache = task.recipe, task.shared_cache or run.cache_folder
    with devices.strategy.scope():
        model = training_copy(task.network, recipe.training_size, devices)
        curriculum = _curriculum(task)
        stepper = Stepper(model, recipe, devices, curriculum.dilate)

    with run.claimed(task.stored_recipe) if devices.is_chief else nullcontext():
        checkpoints = Checkpoints(run.checkpoint_folder, stepper.stored)
        state = _resume(task, run, checkpoints, curriculum, devices)
        recorder = RunRecorder(task, run, model, checkpoints, cache) if devices.is_chief else None
        batches = training_batches(task, model, cache, state.step, devices)
        with _plain_errors(task.samplers, run):
            fit(recipe, stepper, curriculum, batches, state, recorder)
            if recorder:
                recorder.finish(state, statistics_batches(task))
            devices.agree(state.step)  # A worker that left early would look like a failure to the chief.


def _curriculum(task: Task) -> CurriculumCallback:
    recipe = task.recipe
    pacing = (recipe.advance_rule, recipe.min_decrease, math.ceil(len(task.dataset.train) / recipe.batch_size))
    return CurriculumCallback(
        recipe.curriculum, recipe.training_size, recipe.steps, recipe.filling, *pacing, recipe.other_sizes
    )


def _resume(task: Task, run: Run, checkpoints: Checkpoints, curriculum: CurriculumCallback, devices: Devices) -> State:
    frozen = frozen_digest(task.network.model)
    state = checkpoints.restore() or State(task.fingerprint, frozen_weights=frozen)
    change = "its frozen encoder or its members have changed" if state.frozen_weights != frozen else None
    if state.step and (change := change or task.change_since(state.data_fingerprint)):
        raise InputError(f"{run.folder}: since it began, {change}. Put that back, or choose another folder with RUN=")
    if not devices.agree(state.step):
        raise InputError(f"{run.folder}: the workers found different checkpoints. They must all see this folder")
    if state.step:
        curriculum.resume(Progress(**state.curriculum))
        task.samplers[0].skipped.update(state.skipped_frames)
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

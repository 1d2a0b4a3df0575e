"""A task's batches: augmented pictures, or the cached features of a fixed set of them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import keras
import tensorflow as tf

from ld_keras.cache.views import CachedViews
from ld_keras.data.augment import Augmenter, Framing
from ld_keras.data.pipeline import batches
from ld_keras.model_file import affordable_frames
from ld_keras.recipes.shapes import framings
from ld_keras.training.devices import Devices
from ld_keras.training.schedule import norms_fixed_at
from ld_keras.training.task import Task


def training_batches(task: Task, model: keras.Model, cache: Path, first_step: int, devices: Devices) -> Iterable:
    recipe, augmenters = task.recipe, [_augmenter(task, framing) for framing in framings(task.recipe)]
    source: Callable[..., tf.data.Dataset]
    if recipe.cached_views:
        with devices.chief_first():
            source = CachedViews(
                model, task.dataset.train, task.samplers[0], augmenters[0], recipe.cached_views, cache
            ).batches
    else:
        source = partial(batches, {each.framing.crop_size: task.examples(each) for each in augmenters})
    steps = range(first_step, recipe.steps)
    return devices.strategy.distribute_datasets_from_function(partial(source, recipe.batch_size, steps, recipe.seed))


def statistics_batches(task: Task) -> Iterable:
    """Pictures at the inference size, in the mix that was trained on, for batch norm's final statistics."""
    recipe = task.recipe
    if norms_fixed_at(recipe, recipe.steps - 1):  # Weights that have settled around fixed statistics must keep them.
        return ()
    count = affordable_frames(task.description, most=min(256, 2 * len(task.dataset.train)))
    size = min(recipe.batch_size, count)
    examples = task.examples(_augmenter(task, replace(framings(recipe)[0], crop_size=recipe.input_size)))
    steps = range(recipe.steps, recipe.steps + count // size)
    return batches({recipe.input_size: examples}, size, steps, recipe.seed).map(lambda pixels, _: pixels)


def _augmenter(task: Task, framing: Framing) -> Augmenter:
    keys = {"max_depth_m", "zoom", "roll_deg", "pitch_deg", "vertical_shift", "colour", "colour_chance", "saturation"}
    settings = task.recipe.model_dump(include=keys)
    return Augmenter(framing, task.description.reference.fx, label_window=task.dataset.label_window, **settings)

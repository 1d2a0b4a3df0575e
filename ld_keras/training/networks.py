"""The network that a run starts from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import keras

from ld_keras import models
from ld_keras.model_file import BUNDLED_WEIGHTS, load_keras, model_path
from ld_keras.models.densenet import pad_as_in_format_1
from ld_keras.training.devices import Devices
from ld_keras.training.recipe import Recipe
from pi_runtime import InputError
from pi_runtime.description import Description, read_description


@dataclass(frozen=True)
class Start:
    keeper: keras.Model  # In float32, at the inference size: what is scored and saved.
    rebuild: Callable[[tuple[int, int]], keras.Model]  # The same layers for another size, with any weights.
    ancestor: Description | None = None  # Of weights that already give metres: their reference camera stays.


def check_buildable(recipe: Recipe) -> None:
    pretrained = not recipe.init_from and (recipe.encoder_file or recipe.pretrained)
    architecture = models.architecture(recipe.model, pretrained, recipe.width)
    if recipe.cached_views and not architecture.frozen_encoder:
        raise InputError(f"cached_views is for a model with a frozen encoder, and that of {recipe.model} learns")
    if recipe.other_sizes and not architecture.any_size:
        able = " and ".join(name for name, each in models.MODELS.items() if each.any_size)
        raise InputError(f"other_sizes is for {able}; {recipe.model} trains at one size")


def began_from_earlier_indoor(recipe: Recipe) -> bool:
    """When runs had format 1, `indoor` was a `pi`. The run's checkpoint has its weights; we keep its description."""
    source = str(BUNDLED_WEIGHTS.resolve() / "indoor.keras")
    return recipe.format_version == 1 and recipe.model == "pi" and recipe.init_from == source


def single_start(recipe: Recipe, typical_depth_m: float) -> Start:
    """One of the named models: new, on published encoder weights, or from `init_from`."""

    def build(size: tuple[int, int], pretrained: bool | Path = False) -> keras.Model:
        return models.build(recipe.model, size, pretrained, recipe.max_depth_m, recipe.width)

    check_buildable(recipe)
    if began_from_earlier_indoor(recipe):
        return Start(build(recipe.input_size), build, read_description(BUNDLED_WEIGHTS / "indoor-format1.zip"))
    if recipe.init_from:
        keeper = build(recipe.input_size)
        return Start(keeper, build, _take_weights(keeper, Path(recipe.init_from), recipe.max_depth_m))
    keeper = build(recipe.input_size, recipe.encoder_file or recipe.pretrained)
    if not recipe.model.startswith("lightdepth"):  # Its paper starts from a plain random head.
        models.start_at_depth(keeper, typical_depth_m)
    elif recipe.format_version == 1:
        pad_as_in_format_1(keeper)
    return Start(keeper, build)


def learner_for(start: Start, size: tuple[int, int], devices: Devices) -> keras.Model:
    """The keeper's twin for training: at the crop's size, in the devices' precision, mirrored on each."""
    if devices.is_plain and size == start.keeper.input_shape[1:3]:
        return start.keeper
    keras.config.set_dtype_policy(devices.dtype_policy)
    try:
        learner = start.rebuild(size)
    finally:
        keras.config.set_dtype_policy("float32")
    _copy(start.keeper, learner)
    for norm in models.batch_norms(learner):
        norm.synchronized = devices.replicas > 1  # Over the global batch: the result must not depend on the devices.
    return learner


def _take_weights(model: keras.Model, source: Path, max_depth_m: float) -> Description:
    trained, description = load_keras(model_path(source))
    if [weight.shape for weight in trained.weights] != [weight.shape for weight in model.weights]:
        raise InputError(f"{source}: its {description.model} model has other layers than this recipe's model and width")
    _copy(trained, model)
    models.keep_metres(model, description.depth_range_m[1], max_depth_m)
    return description


def _copy(source: keras.Model, model: keras.Model) -> None:
    model.set_weights(source.get_weights())
    pad_as_in_format_1(model, like=source)

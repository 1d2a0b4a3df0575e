"""The table of named models, and what can be asked of any of them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np
from keras import layers

from ld_keras.models import decoders, encoders
from pi_runtime import InputError
from pi_runtime.description import Encoding

STRIDE = 32
_ENCODED = "encoded"


@dataclass(frozen=True)
class Architecture:
    encoder: Callable[[tuple[int, int], bool, float], keras.Model]  # Gives features at strides 2, 4, 8, 16 and 32.
    decoder: Callable[[list, float], keras.KerasTensor]
    encoding: Encoding


MODELS = {
    "pi": Architecture(encoders.mobilenet_v4, decoders.separable, "log_depth"),
    "lightdepth": Architecture(partial(encoders.densenet, 169), decoders.dense_depth, "sigmoid"),
    "lightdepth-densenet121": Architecture(partial(encoders.densenet, 121), decoders.dense_depth, "sigmoid"),
    "lightdepth-efficientnet-b5": Architecture(encoders.efficientnet_b5, decoders.dense_depth, "sigmoid"),
}


def build(
    name: str,
    input_size: tuple[int, int] = (128, 416),
    pretrained: bool = True,
    max_depth_m: float = 80.0,
    width: float = 1.0,
) -> keras.Model:
    """The named model for (height, width) inputs. A `width` under 1 gives a narrow version, for quick trials."""
    if name not in MODELS:
        raise InputError(f"model must be one of {', '.join(MODELS)}, not {name!r}")
    if len(input_size) != 2 or any(side < STRIDE or side % STRIDE for side in input_size):
        raise InputError(f"input_size must be a height and a width that are multiples of {STRIDE}, not {input_size}")
    if pretrained and width != 1:
        raise InputError(f"pretrained weights exist only at width 1, not {width}; set pretrained=false")
    architecture = MODELS[name]
    rgb = keras.Input((*input_size, 3), name="rgb")
    features = architecture.decoder(architecture.encoder(input_size, pretrained, width)(rgb), width)
    # The last layers stay float32 under mixed precision: float16 has steps of 6 cm at 80 m.
    encoded = layers.Conv2D(1, 3, padding="same", name=_ENCODED, dtype="float32")(features)
    if architecture.encoding == "log_depth":
        metres = layers.Activation("exponential", name="metres", dtype="float32")(encoded)
    else:
        share = layers.Activation("sigmoid", name="share_of_range", dtype="float32")(encoded)
        metres = layers.Rescaling(max_depth_m, name="metres", dtype="float32")(share)
    return keras.Model(rgb, metres, name=name)


def encoded_output(model: keras.Model) -> keras.Model:
    """The model up to its log depth or logits: what is exported, since 256 levels of metres would be too coarse."""
    return keras.Model(model.input, model.get_layer(_ENCODED).output)


def start_at_depth(model: keras.Model, depth_m: float) -> None:
    """Make a new log-depth model's first guess a typical depth, so that no steps are spent on finding the scale."""
    if MODELS[model.name].encoding == "log_depth":
        head = model.get_layer(_ENCODED)
        head.kernel.assign(0.1 * head.kernel)
        head.bias.assign([math.log(depth_m)])


def keep_metres(model: keras.Model, old_range_m: float, new_range_m: float) -> None:
    """Weights that gave a share of another range go on giving the same metres, as nearly as a sigmoid can."""
    if MODELS[model.name].encoding == "sigmoid":
        head = model.get_layer(_ENCODED)
        head.bias.assign(head.bias + math.log(old_range_m / new_range_m))


def batch_norms(model: keras.Model) -> list[layers.BatchNormalization]:
    nested = [norm for layer in model.layers if isinstance(layer, keras.Model) for norm in batch_norms(layer)]
    return [*nested, *(layer for layer in model.layers if isinstance(layer, layers.BatchNormalization))]


def measure_statistics(model: keras.Model, batches: Iterable[np.ndarray]) -> None:
    """Set batch norm's moving statistics to their mean over these batches.

    Moving ones lag behind the weights. After a short run they lag so far that inference gives nonsense.
    """
    momenta = {norm: norm.momentum for norm in batch_norms(model)}
    for count, pixels in enumerate(batches):
        for norm in momenta:
            norm.momentum = count / (count + 1)
        model(keras.ops.cast(pixels, "float32"), training=True)
    for norm, momentum in momenta.items():
        norm.momentum = momentum


def parameter_count(model: keras.Model) -> int:
    """Trainable parameters, as the papers count them."""
    return sum(math.prod(weight.shape) for weight in model.trainable_weights)


def gmac(model: keras.Model) -> float:
    """Billions of multiply-accumulates in the convolutions, for one frame."""
    total = 0.0
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            total += gmac(layer)
        elif isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D):
            total += math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:3]) / 1e9
    return total

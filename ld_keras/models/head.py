"""The last layers of every model: an encoded output, which is what gets exported, and then metres."""

import math

import keras
import numpy as np
from keras import layers

from pi_runtime.inference.description import Encoding

ENCODED, LOG_SPREAD = "encoded", "log_spread"
_SHARE = "share_of_range"
_UNTRAINED_SPREAD = 0.3


def depth_head(features: keras.KerasTensor, encoding: Encoding, max_depth_m: float) -> keras.KerasTensor:
    # A head stays float32 under mixed precision: float16 has steps of 6 cm at 80 m.
    return _metres(layers.Conv2D(1, 3, padding="same", name=ENCODED, dtype="float32")(features), encoding, max_depth_m)


def depth_and_spread_head(
    features: keras.KerasTensor, encoding: Encoding, max_depth_m: float
) -> list[keras.KerasTensor]:
    """Metres at twice the features' size; and at their own, the log of the spread: the log error's expected size."""
    encoded = layers.Conv2DTranspose(1, 2, strides=2, name=ENCODED, dtype="float32")(features)
    start = keras.initializers.Constant(math.log(_UNTRAINED_SPREAD))
    spread = layers.Conv2D(1, 1, bias_initializer=start, name=LOG_SPREAD, dtype="float32")
    return [_metres(encoded, encoding, max_depth_m), spread(features)]


def passing_head(rgb: keras.KerasTensor, log_depth: keras.KerasTensor, name: str) -> keras.Model:
    """It only passes log depth on. Export needs a last convolution, whose bias takes up int8's constant error."""
    model = keras.Model(rgb, depth_head(log_depth, "log_depth", 0), name=name)
    head = model.get_layer(ENCODED)
    head.kernel.assign(np.pad([[1.0]], 1)[..., None, None])
    head.trainable = False
    return model


def _metres(encoded: keras.KerasTensor, encoding: Encoding, max_depth_m: float) -> keras.KerasTensor:
    if encoding == "log_depth":
        return layers.Activation("exponential", name="metres", dtype="float32")(encoded)
    share = layers.Activation("sigmoid", name=_SHARE, dtype="float32")(encoded)
    return layers.Rescaling(max_depth_m, name="metres", dtype="float32")(share)


def encoding_of(model: keras.Model) -> Encoding:
    return "sigmoid" if any(layer.name == _SHARE for layer in model.layers) else "log_depth"


def encoded_outputs(model: keras.Model) -> keras.Model:
    """What is exported: log depth or logits, as 256 levels of metres would be too coarse; then any log spread."""
    return keras.Model(model.input, [model.get_layer(ENCODED).output, *model.outputs[1:]])


def start_at_depth(model: keras.Model, depth_m: float) -> None:
    """Make a new model's first guess a typical depth, so that no steps are spent on finding the scale."""
    head = model.get_layer(ENCODED)
    head.kernel.assign(0.1 * head.kernel)
    if encoding_of(model) == "log_depth":
        head.bias.assign([math.log(depth_m)])
    else:
        share = min(depth_m / model.get_layer("metres").scale, 0.9)
        head.bias.assign([math.log(share / (1 - share))])


def keep_metres(model: keras.Model, old_range_m: float, new_range_m: float) -> None:
    """Weights that gave a share of another range go on giving the same metres, as nearly as a sigmoid can."""
    if encoding_of(model) == "sigmoid":
        head = model.get_layer(ENCODED)
        head.bias.assign(head.bias + math.log(old_range_m / new_range_m))

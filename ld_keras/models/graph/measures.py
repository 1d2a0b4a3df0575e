"""What can be measured on any model."""

import math
from collections.abc import Iterable
from typing import TypeVar

import keras
import numpy as np
from keras import layers

Layer = TypeVar("Layer", bound=layers.Layer)


def learning_layers(model: keras.Model, kind: type[Layer]) -> list[Layer]:
    """The layers of this kind that are not frozen, however deeply nested."""
    live = [layer for layer in model.layers if layer.trainable]
    nested = [found for layer in live if isinstance(layer, keras.Model) for found in learning_layers(layer, kind)]
    return [*nested, *(layer for layer in live if isinstance(layer, kind))]


def batch_norms(model: keras.Model) -> list[layers.BatchNormalization]:
    return learning_layers(model, layers.BatchNormalization)


def measure_statistics(model: keras.Model, batches: Iterable[np.ndarray]) -> None:
    """Set batch norm's moving statistics to their mean over these batches.

    Moving ones lag behind the weights. After a short run they lag so far that inference gives nonsense.
    """
    momenta = {norm: norm.momentum for norm in batch_norms(model)}
    for count, pixels in enumerate(batches if momenta else ()):
        for norm in momenta:
            norm.momentum = count / (count + 1)
        model(keras.ops.cast(pixels, "float32"), training=True)
    for norm, momentum in momenta.items():
        norm.momentum = momentum


def parameter_count(model: keras.Model) -> int:
    """As the papers count them: frozen ones too, but not batch norm's statistics."""
    return sum(
        math.prod(weight.shape)
        for weight in model.weights
        if "float" in weight.dtype and not weight.name.startswith("moving_")
    )


def gmac(model: keras.Model) -> float:
    """Billions of multiply-accumulates in convolutions, dense layers and attention, for one frame."""
    total, model = 0.0, keras.Model(model.inputs, model.outputs) if isinstance(model, keras.Sequential) else model
    # By call and not by layer, since the ranking mixer calls its layers once for each member.
    for call in (call for calls in model._nodes_by_depth.values() for call in calls):
        layer, shape = call.operation, call.outputs[0].shape
        if isinstance(layer, keras.Model):
            total += gmac(layer)
        elif isinstance(layer, layers.Conv2D | layers.DepthwiseConv2D | layers.Dense):
            total += math.prod(layer.kernel.shape) * math.prod(shape[1:-1]) / 1e9
        elif isinstance(layer, layers.Conv2DTranspose):
            total += math.prod(layer.kernel.shape) * math.prod(call.input_tensors[0].shape[1:3]) / 1e9
        elif hasattr(layer, "multiply_accumulates"):
            total += layer.multiply_accumulates(shape) / 1e9
    return total

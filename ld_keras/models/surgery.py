"""Reaching into a built model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import keras


def nested_layers(model: keras.Model) -> list[keras.Layer]:
    """The model and all that is in it, however deeply nested."""
    inside = [nested_layers(layer) if isinstance(layer, keras.Model) else [layer] for layer in model.layers]
    return [model, *(layer for layers in inside for layer in layers)]


def accept_any_size(model: keras.Model) -> None:
    """Lift Keras's check of the input's height and width. Only an `any_size` architecture then works at another."""
    for part in nested_layers(model):
        if isinstance(part, keras.Model):
            part.input_spec = keras.InputSpec(ndim=4)


@contextmanager
def calls_replaced(calls: Mapping[keras.Layer, Callable]) -> Iterator[None]:
    """Trace with other ops, and save the model with Keras's own. Each function is given its layer first."""
    for layer, call in calls.items():
        layer.call = partial(call, layer)
    try:
        yield
    finally:
        for layer in calls:
            del layer.call

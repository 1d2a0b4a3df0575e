"""A model's frozen parts: a foundation encoder, or an ensemble's members. Each maps the picture to a list of maps."""

import keras
from keras import layers


def freeze(part: keras.Model, rgb: keras.KerasTensor) -> list[keras.KerasTensor]:
    """Call the part as a frozen one. Its outputs are marked, so that the model can be cut there."""
    part.trainable = False
    return [layers.Identity(name=_mark(part, index))(x) for index, x in enumerate(part(rgb))]


def frozen_parts(model: keras.Model) -> dict[keras.Model, list[int]]:
    """Each part, in the order of their names, and which of its outputs the model uses."""
    names = {layer.name for layer in model.layers}
    nested = [layer for layer in model.layers if isinstance(layer, keras.Model) and not layer.trainable]
    used = {part: [i for i in range(len(part.outputs)) if _mark(part, i) in names] for part in nested}
    return {part: used[part] for part in sorted(used, key=lambda part: part.name) if used[part]}


def after_frozen_parts(model: keras.Model, last_layer: str = "metres") -> keras.Model:
    """The rest of the model, sharing its weights. It takes a tuple of the outputs that `frozen_parts` lists."""
    marks = [_mark(part, index) for part, used in frozen_parts(model).items() for index in used]
    return keras.Model(tuple(model.get_layer(mark).output for mark in marks), model.get_layer(last_layer).output)


def _mark(part: keras.Model, index: int) -> str:
    return f"{part.name}_gives_{index}"

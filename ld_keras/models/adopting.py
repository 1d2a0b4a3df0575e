"""A Keras model that a user trained, under the head that scoring and export expect."""

import keras

from ld_keras.models.encoders.catalogue import ENCODER
from ld_keras.models.head import ENCODED, passing_head
from pi_runtime import InputError

_LEAST_M = 0.001


def adopted(model: keras.Model) -> keras.Model:
    """The same function, with a layer that gives log depth. One from `models.build` has it already."""
    if not isinstance(model, keras.Model):
        raise InputError(f"model must be a Keras model, not {type(model).__name__}")
    if any(layer.name == ENCODED for layer in model.layers):
        return model
    shapes = [tuple(tensor.shape[1:]) for tensor in (*getattr(model, "inputs", ()), *getattr(model, "outputs", ()))]
    if len(shapes) != 2 or None in shapes[0] or [shape[2:] for shape in shapes] != [(3,), (1,)]:
        raise InputError(
            f"{model.name}: a Functional or Sequential model is needed, from (height, width, 3) of a fixed size to one "
            f"map of metres, (height, width, 1). Its input and output are {shapes}"
        )
    last, rgb = model.layers[-1], keras.Input(shapes[0], name="rgb")
    if last.get_config().get("activation") == "exponential":  # Left out, so that int8 need not hold metres.
        linear = type(last).from_config(last.get_config() | {"activation": "linear"})
        body = keras.Model(model.inputs[0], linear(last.input), name=ENCODER)
        linear.set_weights(last.get_weights())
        log_depth = body(rgb)
    else:
        log_depth = keras.ops.log(keras.ops.maximum(model(rgb), _LEAST_M))
    return passing_head(rgb, log_depth, model.name)

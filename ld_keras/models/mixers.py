"""TEDepth's four mixers. Each fuses the members' maps, which come worst member first, into the paper's F."""

from collections.abc import Callable

import keras
from keras import layers

Maps = list[keras.KerasTensor]


def uniform(maps: Maps, channels: int) -> keras.KerasTensor:
    """Equation 4."""
    return layers.Add(name="fused")(maps)


def confidence(maps: Maps, channels: int) -> keras.KerasTensor:
    """Equations 5 and 6. The confidences are independent: they need not add up to 1."""
    weighted = [_conv(1, "sigmoid", f"confidence_{index}")(x) * x for index, x in enumerate(maps)]
    return layers.Add(name="fused")(weighted)


def concatenation(maps: Maps, channels: int) -> keras.KerasTensor:
    """Equation 7."""
    return _conv(channels, "elu", "fused")(layers.Concatenate()(maps))


def ranking(maps: Maps, channels: int) -> keras.KerasTensor:
    """Equations 8 to 12: one ConvGRU reads the maps in turn, and all its states are kept."""
    update, reset = (_conv(channels, "sigmoid", name) for name in ("update", "reset"))
    candidate = _conv(channels, "tanh", "candidate")
    # The first state is zeros, which leaves nothing to reset or to keep.
    first = keras.ops.pad(maps[0], ((0, 0), (0, 0), (0, 0), (channels, 0)))
    states = [update(first) * candidate(first)]
    for x in maps[1:]:
        state = states[-1]
        both = layers.Concatenate()([state, x])
        proposal = candidate(layers.Concatenate()([reset(both) * state, x]))
        states.append(state + update(both) * (proposal - state))
    return layers.Concatenate(name="fused")(states)


def _conv(channels: int, activation: str, name: str) -> layers.Conv2D:
    return layers.Conv2D(channels, 3, padding="same", activation=activation, name=name)


MIXERS: dict[str, Callable[[Maps, int], keras.KerasTensor]] = {
    mixer.__name__: mixer for mixer in (uniform, confidence, concatenation, ranking)
}

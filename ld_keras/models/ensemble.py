"""Frozen members under a mixer, as one model (TEDepth, equation 3)."""

from collections.abc import Sequence

import keras
from keras import layers

from ld_keras.models.graph.blocks import resized
from ld_keras.models.graph.frozen import freeze
from ld_keras.models.head import ENCODED, depth_head, passing_head
from ld_keras.models.mixers import MIXERS

ENSEMBLE = "ensemble"


def build_ensemble(
    members: Sequence[keras.Model], input_size: tuple[int, int], mixer: str, fuse: str, max_depth_m: float
) -> keras.Model:
    """Members come worst first, and are frozen. Each may have its own input size, of the ensemble's shape.

    `mixer` is one of MIXERS, over the members' penultimate "features" or their final "depths"; or it is "average".
    """
    rgb = keras.Input((*input_size, 3), name="rgb")
    parts = [_as_part(member, f"member{rank:02d}", input_size) for rank, member in enumerate(members)]
    features, depths = zip(*(freeze(part, rgb) for part in parts), strict=True)
    if mixer == "average":
        return passing_head(rgb, keras.ops.log(layers.Average(dtype="float32")(_at_one_size(depths))), ENSEMBLE)
    channels = max(x.shape[-1] for x in features)
    if fuse == "depths":
        maps = [x * (1 / max_depth_m) for x in _at_one_size(depths)]
    else:
        maps = [_widened(x, channels) for x in _at_one_size(features)]
    return keras.Model(rgb, depth_head(MIXERS[mixer](maps, channels), "sigmoid", max_depth_m), name=ENSEMBLE)


def _as_part(member: keras.Model, name: str, input_size: tuple[int, int]) -> keras.Model:
    """From the ensemble's picture to the member's penultimate map and its metres."""
    opened = keras.Model(member.input, [member.get_layer(ENCODED).input, member.outputs[0]], name=member.name)
    rgb = keras.Input((*input_size, 3))
    return keras.Model(rgb, opened(resized(rgb, member.input_shape[1:3])), name=name)


def _at_one_size(maps: Sequence[keras.KerasTensor]) -> list[keras.KerasTensor]:
    finest = max(x.shape[1:3] for x in maps)
    return [resized(x, finest) for x in maps]


def _widened(x: keras.KerasTensor, channels: int) -> keras.KerasTensor:
    """With channels of zeros, which leave every equation as it is."""
    return x if x.shape[-1] == channels else keras.ops.pad(x, ((0, 0), (0, 0), (0, 0), (0, channels - x.shape[-1])))

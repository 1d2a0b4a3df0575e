"""The table of named models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import keras

from ld_keras.models import bts, decoders
from ld_keras.models.encoders import catalogue as encoders
from ld_keras.models.graph.frozen import freeze
from ld_keras.models.head import depth_and_spread_head, depth_head
from pi_runtime import InputError
from pi_runtime.geometry.shapes import STRIDE
from pi_runtime.inference.description import Encoding


@dataclass(frozen=True)
class Architecture:
    encoder: Callable[[tuple[int, int], bool | Path, float], keras.Model]
    decoder: Callable[[list, float], keras.KerasTensor]
    encoding: Encoding
    family: Literal["CNN", "Transformer"] = "CNN"
    frozen_encoder: bool = False
    head: Callable[[keras.KerasTensor, Encoding, float], keras.KerasTensor | list[keras.KerasTensor]] = depth_head
    any_size: bool = False  # No layer holds the input's size, so one model can train and run at several.


_BTS, _NARROW_BTS = partial(bts.decoder, bts.FULL), partial(bts.decoder, bts.NARROW)

MODELS = {
    "pi": Architecture(encoders.MOBILENET_V4, decoders.separable, "log_depth", any_size=True),
    "pi2": Architecture(
        encoders.MOBILENET_V4, decoders.contextual, "log_depth", head=depth_and_spread_head, any_size=True
    ),
    "lightdepth": Architecture(encoders.DENSENET_169, decoders.dense_depth, "sigmoid"),
    "lightdepth-densenet121": Architecture(encoders.DENSENET_121, decoders.dense_depth, "sigmoid"),
    "lightdepth-efficientnet-b5": Architecture(encoders.efficientnet_b5, decoders.dense_depth, "sigmoid"),
    "bts-resnet101": Architecture(encoders.RESNET_101, _BTS, "sigmoid"),
    "bts-resnext101": Architecture(encoders.RESNEXT_101, _BTS, "sigmoid"),
    "bts-densenet161": Architecture(encoders.DENSENET_161, _BTS, "sigmoid"),
    "bts-r50-vit": Architecture(encoders.R50_VIT_BASE, _BTS, "sigmoid", "Transformer"),
    "bts-conformer": Architecture(encoders.CONFORMER_B, _BTS, "sigmoid", "Transformer"),
    "bts-volo": Architecture(encoders.VOLO_D3, _BTS, "sigmoid", "Transformer"),
    "bts-resnet18": Architecture(encoders.RESNET_18, _NARROW_BTS, "sigmoid"),
    "bts-mobilenet": Architecture(encoders.MOBILENET_V4, _NARROW_BTS, "sigmoid"),
    "bts-vit-tiny": Architecture(encoders.VIT_TINY, _NARROW_BTS, "sigmoid", "Transformer"),
    **{
        name: Architecture(encoders.dinov2(size), decoders.token_head, "log_depth", "Transformer", frozen_encoder=True)
        for name, size in (("teacher", "small"), ("teacher-base", "base"), ("teacher-large", "large"))
    },
}
BUILT_IN = frozenset(MODELS)


def architecture(name: str, pretrained: bool | Path = False, width: float = 1.0) -> Architecture:
    """The table's entry, if it can be built so."""
    if name not in MODELS:
        raise InputError(
            f"model must be one of {', '.join(MODELS)}, or be registered (docs/own-networks.md), not {name!r}"
        )
    if pretrained and width != 1:
        raise InputError(f"pretrained weights exist only at width 1, not {width}; set pretrained=false")
    if pretrained is True and isinstance(encoder := MODELS[name].encoder, encoders.Ported) and not encoder.repository:
        raise InputError(
            f"the encoder weights of {name} are not on huggingface.co. Give them as encoder_weights={{{name}: FILE}} "
            "(docs/tedepth.md), or choose random weights with pretrained=false"
        )
    return MODELS[name]


def build(
    name: str,
    input_size: tuple[int, int] = (128, 416),
    pretrained: bool | Path = True,
    max_depth_m: float = 80.0,
    width: float = 1.0,
) -> keras.Model:
    """The named model for (height, width) inputs. A `width` under 1 gives a narrow version, for quick trials.

    `pretrained` may be a file that holds the encoder's published weights, which are otherwise downloaded.
    The output is metres; that of `pi2` is the list [metres, log spread].
    """
    parts = architecture(name, pretrained, width)
    if len(input_size) != 2 or any(side < STRIDE or side % STRIDE for side in input_size):
        raise InputError(f"input_size must be a height and a width that are multiples of {STRIDE}, not {input_size}")
    rgb, encoder = keras.Input((*input_size, 3), name="rgb"), parts.encoder(input_size, pretrained, width)
    levels = freeze(encoder, rgb) if parts.frozen_encoder else keras.tree.flatten(encoder(rgb))
    if len(levels) > 1 and not parts.frozen_encoder:
        levels = decoders.pyramid(levels, input_size, width)
    return keras.Model(rgb, parts.head(parts.decoder(levels, width), parts.encoding, max_depth_m), name=name)

"""Users' own networks, as named models. docs/own-networks.md has the contract."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import keras

from ld_keras.models.encoders.catalogue import ENCODER
from ld_keras.models.ensemble import ENSEMBLE
from ld_keras.models.registry import BUILT_IN, MODELS, Architecture
from pi_runtime import InputError

Builder = Callable[[tuple[int, int], bool | Path, float], keras.Model]


def register_encoder(
    name: str, build: Builder, decoder: Literal["pi", "pi2", "lightdepth", "bts-mobilenet"] = "pi"
) -> None:
    """Make `name` a model: your encoder under the decoder and head of one of ours.

    Args:
        name: What a recipe's `model` calls it.
        build: A function of (input_size, pretrained, width). It returns a Keras model from RGB, 0 to 255, to five
            feature maps at strides 2, 4, 8, 16 and 32. Its weights must not depend on the input's size.
        decoder: The model whose decoder and head it gets.
    """
    if decoder not in BUILT_IN or MODELS[decoder].frozen_encoder:
        raise InputError(f"decoder must name one of our models whose encoder learns, such as pi, not {decoder!r}")
    ours = MODELS[decoder]
    encoder = _checked(name, build, ENCODER, [(2, 4, 8, 16, 32)])
    _register(name, Architecture(encoder, ours.decoder, ours.encoding, head=ours.head))


def register_model(name: str, build: Builder) -> None:
    """Make `name` a model: your whole network, under one convolution of ours that gives log depth.

    Args:
        name: What a recipe's `model` calls it.
        build: As for `register_encoder`, but its model gives one feature map, at stride 1, 2 or 4.
    """
    network = _checked(name, build, "network", [(1,), (2,), (4,)])
    _register(name, Architecture(network, lambda levels, _: levels[0], "log_depth"))


def _register(name: str, architecture: Architecture) -> None:
    if name in BUILT_IN or name == ENSEMBLE or not name.replace("-", "_").isidentifier():
        raise InputError(f"a model's name must be new, and of letters, digits, - and _, not {name!r}")
    MODELS[name] = architecture


def _checked(name: str, build: Builder, part: str, strides: list[tuple[int, ...]]) -> Builder:
    if isinstance(build, keras.Model) or not callable(build):
        raise InputError(f"{name}: build must be a function of (input_size, pretrained, width) that returns a model")

    def checked(input_size: tuple[int, int], pretrained: bool | Path, width: float) -> keras.Model:
        model = build(input_size, pretrained, width)
        found = [tuple(output.shape[1:-1]) for output in getattr(model, "outputs", ())]
        wanted = [[(input_size[0] // stride, input_size[1] // stride) for stride in each] for each in strides]
        if found not in wanted:
            raise InputError(
                f"{name}: for {input_size} inputs its maps must be {' or '.join(map(str, wanted))}, not {found}"
            )
        return keras.Model(model.inputs[0], model.outputs, name=part)

    return checked

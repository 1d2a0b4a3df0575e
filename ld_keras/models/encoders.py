"""Encoders: models from RGB, 0 to 255, to five feature maps at strides 2, 4, 8, 16 and 32."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import keras
import numpy as np
from keras import layers

from ld_keras.models import mobilenet_v4 as mobilenet
from pi_runtime import InputError

ENCODER = "encoder"
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_STD = np.array([0.229, 0.224, 0.225])

# Layers in each dense block, and the weights on huggingface.co.
_DENSENETS = {
    121: ((6, 12, 24, 16), "timm/densenet121.ra_in1k"),
    169: ((6, 12, 32, 32), "timm/densenet169.tv_in1k"),
}
# DenseDepth's skips are the pooled maps, not the dense blocks' outputs.
_DENSENET_TAPS = ("conv1_relu", "pool1", "transition1_pool", "transition2_pool", "relu")
_EFFICIENTNET_TAPS = (*(f"block{stage}a_expand_activation" for stage in (2, 3, 4, 6)), "top_activation")


def mobilenet_v4(input_size: tuple[int, int], pretrained: bool, width: float) -> keras.Model:
    rgb = keras.Input((*input_size, 3))
    encoder = keras.Model(rgb, mobilenet.features(_standardised(rgb), width), name=ENCODER)
    if pretrained:
        with _fetching(f"{mobilenet.WEIGHTS} from huggingface.co"):
            mobilenet.load_imagenet_weights(encoder)
    return encoder


def densenet(depth: int, input_size: tuple[int, int], pretrained: bool, width: float) -> keras.Model:
    import keras_hub  # Takes seconds, and only these encoders need it.

    repeats, weights = _DENSENETS[depth]
    shape = (*input_size, 3)
    if pretrained:
        with _fetching(f"{weights} from huggingface.co"):
            backbone = keras_hub.models.Backbone.from_preset(f"hf://{weights}", image_shape=shape)
    else:
        backbone = keras_hub.models.DenseNetBackbone(
            [max(1, round(count * width)) for count in repeats], image_shape=shape, growth_rate=round(32 * width)
        )
    return _tapped(backbone, "conv1_conv", _DENSENET_TAPS)


def efficientnet_b5(input_size: tuple[int, int], pretrained: bool, width: float) -> keras.Model:
    """Its narrow version is B0, the same network before compound scaling."""
    application = keras.applications.EfficientNetB5 if width == 1 else keras.applications.EfficientNetB0
    with _fetching("of EfficientNet-B5 through keras.applications") if pretrained else nullcontext():
        weights = "imagenet" if pretrained else None
        backbone = application(weights=weights, include_top=False, input_shape=(*input_size, 3))
    # Keras's own standardisation is cut off: it differs with and without weights, so they could not be copied across.
    return _tapped(backbone, "stem_conv_pad", _EFFICIENTNET_TAPS)


def _standardised(rgb: keras.KerasTensor) -> keras.KerasTensor:
    # Repeated along a row, so that XNNPACK works on whole rows. Three values at a time took 9 % of `pi`'s inference.
    mean, std = (np.tile(values, (rgb.shape[2], 1)) for values in (_IMAGENET_MEAN, _IMAGENET_STD))
    return layers.Rescaling((1 / (255 * std)).tolist(), (-mean / std).tolist(), name="standardise")(rgb)


def _tapped(backbone: keras.Model, first_layer: str, taps: tuple[str, ...]) -> keras.Model:
    """An encoder of plain Keras layers, so that a saved network loads without keras-hub."""
    outputs = [backbone.get_layer(tap).output for tap in taps]
    trunk = keras.Model(backbone.get_layer(first_layer).input, outputs, name="trunk")
    rgb = keras.Input(backbone.input_shape[1:])
    return keras.Model(rgb, trunk(_standardised(rgb)), name=ENCODER)


@contextmanager
def _fetching(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Keras raises a bare Exception for a failed download.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot get the pretrained weights {what}: {reason}\n"
            "Connect and try again, or choose random weights with pretrained=false"
        ) from error

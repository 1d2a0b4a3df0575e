"""Encoders: models from RGB, 0 to 255, to five feature maps, fine to coarse.

Each is called with the input's size, `pretrained` and a width. `pretrained` is a flag, or a file of published weights.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import keras
import numpy as np
from keras import layers

from ld_keras.models.encoders import conformer, densenet, mobilenet_v4, resnet, vit, volo
from ld_keras.models.encoders.published import Tensors, fetching, load_tensors, read_tensors

ENCODER, STANDARDISE = "encoder", "standardise"

Statistics = tuple[tuple[float, float, float], tuple[float, float, float]]  # Each colour's mean and deviation.
_IMAGENET: Statistics = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CENTRED: Statistics = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)


@dataclass(frozen=True)
class Ported:
    """An encoder that is written here, and its published weights."""

    features: Callable[[keras.KerasTensor, float], list[keras.KerasTensor]]
    repository: str | None  # On huggingface.co.
    to_our_names: Callable[[Tensors], Tensors] = dict
    statistics: Statistics = _IMAGENET

    def __call__(self, input_size: tuple[int, int], pretrained: bool | Path, width: float) -> keras.Model:
        source = self.repository if pretrained is True else pretrained
        rgb = keras.Input((*input_size, 3))
        encoder = keras.Model(rgb, self.features(_standardised(rgb, self.statistics), width), name=ENCODER)
        if isinstance(source, str | Path):
            with fetching(source):
                load_tensors(encoder, self.to_our_names(read_tensors(source)))
        return encoder


MOBILENET_V4 = Ported(mobilenet_v4.features, "timm/mobilenetv4_conv_small.e2400_r224_in1k", mobilenet_v4.from_timm)
RESNET_18 = Ported(partial(resnet.resnet, 18), "timm/resnet18.a1_in1k")
RESNET_101 = Ported(partial(resnet.resnet, 101), "timm/resnet101.tv_in1k")
RESNEXT_101 = Ported(resnet.resnext, "timm/resnext101_32x8d.tv_in1k")
DENSENET_121 = Ported(partial(densenet.features, 121), "timm/densenet121.ra_in1k")
DENSENET_161 = Ported(partial(densenet.features, 161), "timm/densenet161.tv_in1k")
DENSENET_169 = Ported(partial(densenet.features, 169), "timm/densenet169.tv_in1k")
VIT_TINY = Ported(vit.tiny, "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k", vit.from_timm, _CENTRED)
R50_VIT_BASE = Ported(vit.r50_base, "timm/vit_base_r50_s16_384.orig_in21k_ft_in1k", vit.from_timm, _CENTRED)
CONFORMER_B = Ported(conformer.features, None)
VOLO_D3 = Ported(volo.features, "timm/volo_d3_224.sail_in1k")


def dinov2(size: str) -> Ported:
    return Ported(partial(vit.dinov2, vit.DINOV2[size]), f"facebook/dinov2-{size}", vit.from_dinov2)


_EFFICIENTNET_TAPS = (*(f"block{stage}a_expand_activation" for stage in (2, 3, 4, 6)), "top_activation")


def efficientnet_b5(input_size: tuple[int, int], pretrained: bool | Path, width: float) -> keras.Model:
    """Its narrow version is B0, the same network before compound scaling."""
    application = keras.applications.EfficientNetB5 if width == 1 else keras.applications.EfficientNetB0
    file = pretrained if isinstance(pretrained, Path) else None
    with fetching(file or "of EfficientNet-B5") if pretrained else nullcontext():
        weights = str(file or "imagenet") if pretrained else None
        backbone = application(weights=weights, include_top=False, input_shape=(*input_size, 3))
    # Keras's own standardisation is cut off: it differs with and without weights, so they could not be copied across.
    outputs = [backbone.get_layer(tap).output for tap in _EFFICIENTNET_TAPS]
    trunk = keras.Model(backbone.get_layer("stem_conv_pad").input, outputs, name="trunk")
    rgb = keras.Input((*input_size, 3))
    return keras.Model(rgb, trunk(_standardised(rgb)), name=ENCODER)


def _standardised(rgb: keras.KerasTensor, statistics: Statistics = _IMAGENET) -> keras.KerasTensor:
    mean, std = np.array(statistics)
    return layers.Rescaling((1 / (255 * std)).tolist(), (-mean / std).tolist(), name=STANDARDISE)(rgb)

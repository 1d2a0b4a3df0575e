"""Check each encoder against timm's features with the same weights. PyTorch stays in an environment of its own.

python -m benchmarks.timm_features PYTHON_WITH_TIMM [MODEL...]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import numpy as np

from benchmarks.recording import record
from ld_keras import models
from ld_keras.models.encoders import catalogue as encoders


class Check(NamedTuple):
    repository: str | None
    taps: tuple[str, ...]  # The modules of timm's model that should give our levels. A * puts one through `norm`.
    size: tuple[int, int] = (224, 224)


_RESNET_TAPS = ("act1", "layer1", "layer2", "layer3", "layer4")
_DENSENET_TAPS = tuple(f"features.{name}" for name in ("norm0", "pool0", "transition1", "transition2", "norm5"))
_HYBRID = "patch_embed.backbone"
CHECKS = {
    "pi": Check(encoders.MOBILENET_V4.repository, ("bn1", *(f"blocks.{stage}" for stage in range(4))), (128, 416)),
    "bts-resnet18": Check(encoders.RESNET_18.repository, _RESNET_TAPS),
    "bts-vit-tiny": Check(encoders.VIT_TINY.repository, tuple(f"*blocks.{index}" for index in (1, 4, 6, 9, 11))),
    "bts-resnet101": Check(encoders.RESNET_101.repository, _RESNET_TAPS),
    "bts-resnext101": Check(encoders.RESNEXT_101.repository, _RESNET_TAPS),
    "bts-densenet161": Check(encoders.DENSENET_161.repository, _DENSENET_TAPS),
    "lightdepth": Check(encoders.DENSENET_169.repository, _DENSENET_TAPS),
    "lightdepth-densenet121": Check(encoders.DENSENET_121.repository, _DENSENET_TAPS),
    "bts-r50-vit": Check(
        encoders.R50_VIT_BASE.repository,
        (f"{_HYBRID}.stem.norm", f"{_HYBRID}.stages.0", f"{_HYBRID}.stages.1", "*blocks.5", "*blocks.11"),
        (384, 384),
    ),
    "bts-volo": Check(
        encoders.VOLO_D3.repository,
        ("patch_embed.conv", "patch_embed.conv", "network.0", "*network.2", "*network.4"),
    ),
}


def check(name: str, python: str, folder: Path) -> dict:
    repository, taps, size = CHECKS[name]
    assert repository
    try:
        published = huggingface_hub.hf_hub_download(repository, "model.safetensors")
    except OSError:
        published = ""
    rgb = np.random.default_rng(0).uniform(0, 255, (1, *size, 3)).astype(np.float32)
    np.save(folder / "rgb.npy", rgb)
    script = Path(__file__).with_name("timm_side.py")
    subprocess.run([python, script, repository.removeprefix("timm/"), published, folder, *taps], check=True)
    encoder = models.MODELS[name].encoder(size, True if published else folder / "model.safetensors", 1)
    theirs = np.load(folder / "levels.npz").values()
    errors = [
        np.abs(ours.numpy().ravel() - level.ravel()).max() / np.abs(level).max()
        for ours, level in zip(encoder(rgb, training=False), theirs, strict=True)
    ]
    return {"weights": "published" if published else "random", "largest_difference": float(max(errors))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has timm")
    parser.add_argument("models", nargs="*", default=list(CHECKS))
    arguments, figures = parser.parse_args(), {}
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            figures[name] = check(name, arguments.python, Path(folder))
        print(name, figures[name], flush=True)
    worst = max(each["largest_difference"] for each in figures.values())
    record("timm-features", figures, {"within 1e-4 of the largest feature": worst < 1e-4})


if __name__ == "__main__":
    main()

"""Check our MobileNetV4 against timm's, with the published weights. PyTorch stays in an environment of its own.

python -m benchmarks.timm_features PYTHON_WITH_TIMM
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ld_keras.models import encoders, mobilenet_v4

_TIMM_SIDE = """
import sys, numpy, timm, torch
model = timm.create_model("hf_hub:" + sys.argv[1], pretrained=True).eval()
config = model.pretrained_cfg
x = (numpy.load(sys.argv[2] + "/rgb.npy") / 255 - config["mean"]) / config["std"]
with torch.no_grad():
    levels = [model.bn1(model.conv_stem(torch.tensor(x).float().permute(0, 3, 1, 2)))]
    for stage in model.blocks[:4]:
        levels.append(stage(levels[-1]))
numpy.savez(sys.argv[2] + "/levels.npz", *[level.permute(0, 2, 3, 1).numpy() for level in levels])
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has timm")
    python = parser.parse_args().python
    rgb = np.random.default_rng(0).uniform(0, 255, (1, 128, 416, 3)).astype(np.float32)
    ours = encoders.mobilenet_v4((128, 416), pretrained=True, width=1)(rgb, training=False)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder) / "rgb.npy", rgb)
        subprocess.run([python, "-c", _TIMM_SIDE, mobilenet_v4.WEIGHTS, folder], check=True)
        theirs = list(np.load(Path(folder) / "levels.npz").values())
    errors = [float(np.abs(a - b).max() / np.abs(b).max()) for a, b in zip(ours, theirs, strict=True)]
    print("largest difference over largest feature, strides 2 to 32:", *(f"{error:.1e}" for error in errors))
    sys.exit(max(errors) > 1e-4)


if __name__ == "__main__":
    main()

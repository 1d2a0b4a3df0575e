"""The half of `timm_features` that runs under PyTorch. It writes timm's weights and its features for FOLDER/rgb.npy.

python timm_side.py NAME PUBLISHED_WEIGHTS_OR_NOTHING FOLDER TAP...
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch


@torch.no_grad()
def main() -> None:
    name, published, folder, taps = sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4:]
    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    if published:
        model.load_state_dict(safetensors.torch.load_file(published))
    else:
        # Biases, scales and statistics start as zeros and ones, which would hide a mix-up among them.
        for tensor in model.state_dict().values():
            if tensor.ndim == 1:
                tensor += 0.2 * torch.rand_like(tensor)
    safetensors.torch.save_file(model.state_dict(), folder / "model.safetensors")

    seen = {}
    for tap in set(taps):
        module = model.get_submodule(tap.removeprefix("*"))
        module.register_forward_hook(lambda _, __, output, tap=tap: seen.update({tap: output.clone()}))
    rgb = (np.load(folder / "rgb.npy") / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    model(torch.tensor(rgb).float().permute(0, 3, 1, 2))

    levels = []
    for tap in taps:
        x = model.norm(seen[tap]) if tap.startswith("*") else seen[tap]
        if x.ndim == 3:
            x = x[:, 1:]  # Without the class token.
        elif "network" not in tap:  # VOLO's stages are channels-last already.
            x = x.permute(0, 2, 3, 1)
        levels.append(x.numpy())
    np.savez(folder / "levels.npz", *levels)


if __name__ == "__main__":
    main()

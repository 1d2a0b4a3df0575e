"""One frame's time through each of some runs' networks, on the CPU, in a process that is set up for inference."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ld_keras.backend import ONEDNN
from ld_keras.model_file import open_model

_TIMED_FRAMES = 9


def latencies_ms(runs: Sequence[Path]) -> list[float]:
    plain = {name: value for name, value in os.environ.items() if name != ONEDNN} | {"CUDA_VISIBLE_DEVICES": ""}
    return json.loads(subprocess.check_output([sys.executable, "-m", __name__, *runs], env=plain))


def _latency_ms(run: Path) -> float:
    model, times = open_model(run), []
    pixels = np.zeros((*model.description.input_size, 3), np.uint8)
    model.network(pixels)  # The first call traces.
    for _ in range(_TIMED_FRAMES):
        began = time.perf_counter()
        model.network(pixels)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


if __name__ == "__main__":
    print(json.dumps([_latency_ms(Path(run)) for run in sys.argv[1:]]))

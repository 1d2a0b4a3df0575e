"""The runtime's start-up time, its memory over 10,000 frames, and how soon it refuses a huge image.

python -m benchmarks.footprint [MODEL]      (default: indoor)
"""

import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.recording import record
from pi_runtime import Camera, DepthEstimator, Mount
from pi_runtime.hardware.board import memory_mb
from pi_runtime.inference.locate import find_export

FRAMES = 10_000
CAMERA = Camera(985, 985, 640.5, 359, 1280, 720, (-0.2, 0.05, 0.001, 0.001, 0))
_FIRST_DEPTH = f"""
import sys, numpy
from pi_runtime import Camera, DepthEstimator
DepthEstimator(sys.argv[1]).predict(numpy.zeros((720, 1280, 3), numpy.uint8), {CAMERA}).metres
"""
_HUGE_IMAGE = "import sys; from PIL import Image; Image.new('L', (12000, 12000)).save(sys.argv[1])"


def run_python(*arguments: object) -> tuple[float, subprocess.CompletedProcess]:
    start = time.perf_counter()
    process = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    return time.perf_counter() - start, process


def main() -> None:
    model = find_export(sys.argv[1] if sys.argv[1:] else "indoor")
    starts = [run_python("-c", _FIRST_DEPTH, model) for _ in range(5)]
    assert not any(process.returncode for _, process in starts)
    with tempfile.TemporaryDirectory() as folder:
        run_python("-c", _HUGE_IMAGE, f"{folder}/huge.png")
        refusal_s, refusal = run_python("-m", "pi_runtime.predict", model, f"{folder}/huge.png", "--out", folder)

    estimator, rng, resident = DepthEstimator(model), np.random.default_rng(0), {}
    rgb = rng.integers(0, 256, (CAMERA.height, CAMERA.width, 3), np.uint8)
    for frame in range(1, FRAMES + 1):
        depth = estimator.predict(rgb.copy(), CAMERA)
        assert depth.metres.size and depth.obstacles(Mount(1.65)).ranges_m.size
        if frame in (100, FRAMES):
            resident[frame] = memory_mb("VmRSS") or np.nan
    start_s, peak_mb = statistics.median(seconds for seconds, _ in starts), memory_mb() or np.nan
    record(
        "footprint",
        {
            "start_to_first_depth_and_exit_s": start_s,
            "peak_resident_mb": peak_mb,
            "resident_mb_at_frame": resident,
            "start_to_refusing_144_megapixels_s": refusal_s,
        },
        {
            "first depth in under 0.5 s": start_s < 0.5,
            "under 150 MB": peak_mb < 150,
            "memory is flat": resident[FRAMES] < 1.03 * resident[100],
            "refusal takes little more than starting": "megapixels" in refusal.stderr and refusal_s < 2 * start_s,
        },
    )


if __name__ == "__main__":
    main()

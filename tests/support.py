"""What several test files need: files to read, and commands to run."""

import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from ld_keras.data.simulator.streets import SimulatedFrame
from pi_runtime import Camera
from pi_runtime.capture import images  # noqa: F401  It teaches Pillow HEIC.

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SMALL_CAMERA = Camera.from_fov(81.4, 208, 64)
# The smallest network and input that still go through everything.
TINY = "width=0.05 pretrained=false input_size=[32,96] batch_size=2 encoder_rate=1"


def save(path, content):
    """Text, bytes, a .npy array or a picture."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif path.suffix == ".npy":
        np.save(path, content)
    else:
        Image.fromarray(content).save(path)
    return path


def save_video(path, frames, codec="libx264", times=None, container=None, sound_s=0, prepare=None, **conversion):
    """RGB frames at these seconds, or ten a second."""
    frames, tick = list(frames), Fraction(1, 30)
    Path(path).parent.mkdir(exist_ok=True)
    with av.open(str(path), "w", container) as file:
        stream = file.add_stream(codec, 30, options={"crf": "10"} if codec.startswith("lib") else {"qmax": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        sound = file.add_stream("aac", 8000, layout="mono") if sound_s else None
        if prepare:
            prepare(stream)
        for rgb, time_s in zip(frames, np.arange(len(frames)) / 10 if times is None else times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb)).reformat(format=stream.pix_fmt, **conversion)
            frame.pts, frame.time_base = round(time_s / tick), tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), "f"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux([*sound.encode(silence), *sound.encode(None)])
    return Path(path)


def photo(height=48, width=64, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def write_streets(folder):
    for name, seeds in (("train", range(12)), ("val", range(12, 16))):
        lines = []
        for seed in seeds:
            sample, drive = SimulatedFrame(seed, SMALL_CAMERA).load(), f"2000_01_01_drive_{seed // 4:04d}_sync"
            save(folder / drive / f"image/{seed}.png", sample.rgb)
            save(folder / drive / f"depth/{seed}.png", np.round(sample.depth_m * 256).astype(np.uint16))
            lines.append(f"{drive}/image/{seed}.png {drive}/depth/{seed}.png {SMALL_CAMERA.fx:.4f}\n")
        save(folder / f"{name}.txt", "".join(lines))
    return folder


def start(*arguments, env=None, **options):
    """Python in a child process, with its two outputs joined."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, **options}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **options)


def finish(process, expect=0):
    try:
        output = process.communicate(timeout=300)[0]
    finally:
        process.kill()
    assert process.returncode == expect, output
    assert "Traceback" not in output
    return output


def python(*arguments, expect=0, **options):
    return finish(start(*arguments, **options), expect)


def mutations(content, count, seed=0):
    """Damaged copies of a file: cut, spliced, or with bytes and awkward words put in."""
    rng = np.random.default_rng(seed)
    words = [
        b"nan",
        b"inf",
        b"-1",
        b"0",
        b"1e999",
        b"9" * 30,
        b"None",
        b"[]",
        b"{}",
        b"\n",
        b" ",
        b":",
        b'"',
        b",",
        b"*",
    ]
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(rng.integers(1, 4)):
            at = int(rng.integers(len(mutant) + 1))
            patch = [b"", rng.bytes(2), words[rng.integers(len(words))], bytes(mutant[: rng.integers(20)])][
                rng.integers(4)
            ]
            mutant[at : at + int(rng.choice([0, 1, 3, 8, 10**6], p=[0.3, 0.3, 0.2, 0.15, 0.05]))] = patch
        yield bytes(mutant)

"""`make test-arm`: the aarch64 wheels on an emulated Cortex-A72, the Pi 4's core. Its times mean nothing."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from ld_keras.data.simulator.render import render
from ld_keras.data.simulator.room import random_room
from ld_keras.data.simulator.streets import SimulatedFrame
from pi_runtime import Camera, Mount
from pi_runtime.predict import __main__ as predict
from tests.support import ROOT, save

pytestmark = pytest.mark.arm
ARM_ROOT = ROOT / ".arm-root"


def on_arm(*arguments):
    command = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", ARM_ROOT, ARM_ROOT / "usr/bin/python3", *arguments]
    subprocess.run(command, check=True, env={"PATH": os.environ["PATH"], "PYTHONPATH": f"{ROOT}:{ARM_ROOT / 'site'}"})


def test_the_metres_match_this_machines(tiny_model):
    save("street.png", SimulatedFrame(9).load().rgb)
    save("camera.yaml", "width: 620\nheight: 188\nK: [360, 0, 310, 0, 360, 94, 0, 0, 1]\nD: [-0.05, 0, 0, 0, 0]")
    arguments = [str(tiny_model), "street.png", "--calibration", "camera.yaml", "--out"]
    on_arm("-m", "pi_runtime.predict", *arguments, "arm")
    predict.main([*arguments, "here"])
    arm, here = np.load("arm/street.npy"), np.load("here/street.npy")
    assert (np.isnan(arm) != np.isnan(here)).mean() < 1e-3
    difference = np.abs(arm / here - 1)
    print(f"relative difference: mean {np.nanmean(difference):.1e}, largest {np.nanmax(difference):.1e}")
    # The two processors' int8 kernels may round differently. One level of the output is about 1.5 %.
    assert np.nanmean(difference) < 0.005 and np.nanmax(difference) < 0.05


def test_int8_is_one_xnnpack_partition_there_too(tiny_model):
    on_arm("-m", "pi_runtime.bench", tiny_model, "--seconds", "0.5", "--json", "bench.json")
    report = json.loads(Path("bench.json").read_text())
    assert "aarch64" in report["machine"]["processor"] and report["model"]["precision"] == "int8"
    assert (report["xnnpack_partitions"], report["ops_outside_xnnpack"]) == (1, 0)


def test_a_reshaped_graph_is_one_partition_and_gives_this_machines_metres_and_errors():
    save("room.png", render(random_room(1), Camera.from_fov(66, 384, 216), Mount(1.4, 8))[0])
    arguments = ["indoor", "room.png", "--fov", "66", "--size", "small", "--format", "npy", "error", "--out"]
    on_arm("-m", "pi_runtime.predict", *arguments, "arm")
    predict.main([*arguments, "here"])
    for name in ("room.npy", "room.error.npy"):
        assert np.nanmean(np.abs(np.load(f"arm/{name}") / np.load(f"here/{name}") - 1)) < 0.02
    on_arm("-m", "pi_runtime.bench", "indoor", "--size", "small", "--seconds", "0.5", "--json", "bench.json")
    report = json.loads(Path("bench.json").read_text())
    assert (report["model"]["input_size"], report["xnnpack_partitions"], report["ops_outside_xnnpack"]) == (
        [128, 192],
        1,
        0,
    )

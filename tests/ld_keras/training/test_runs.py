"""Whole runs, as users start them."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from ld_keras import models
from ld_keras.cli import main
from ld_keras.data.sampling import Sampler
from ld_keras.data.simulator.render import render
from ld_keras.data.simulator.scene import random_scene
from ld_keras.data.simulator.streets import lidar_labels
from ld_keras.recipes.resolving import dataset_of, parse_assignments, resolve
from ld_keras.run.checkpoint import Checkpoints
from ld_keras.run.folder import Run
from ld_keras.training.devices import Devices, find_devices
from ld_keras.training.recorder import RunRecorder
from ld_keras.training.step import Stepper
from ld_keras.training.task import single_model_task
from ld_keras.training.train import train
from pi_runtime import Camera, Mount
from pi_runtime.inference.description import read_description
from tests.ld_keras.training.drills import history, saved_step, wait_for_checkpoint, weights
from tests.support import FIXTURES, ROOT, TINY, finish, python, save, start


def test_a_run_holds_all_that_is_promised(drill):
    files = {"recipe.yaml", "model.keras", "metrics.json", "history.csv", "loss.png", "panels.png", "tensorboard"}
    assert {path.name for path in drill.folder.iterdir()} - {".lock"} == files
    assert all(
        text in drill.output for text in ("step 150/150", "loss", "left", "syllabus 2/4 (8x24)", "mean training depth")
    )
    rows = history(drill.folder)
    assert list(dict.fromkeys(row["label_window"] for row in rows)) == ["8", "4", "2", "1"]
    assert np.mean([float(row["loss"]) for row in rows[-20:]]) < np.mean([float(row["loss"]) for row in rows[:5]])
    metrics = json.loads((drill.folder / "metrics.json").read_text())
    assert [row["step"] for row in rows if row["val_abs_rel"]] == ["100", "150"]
    assert float(rows[-1]["val_abs_rel"]) == metrics["abs_rel"] and metrics["protocol"] == "kitti-garg"
    assert (drill.folder.parent / "runs/latest").resolve() == drill.folder


def test_a_run_stopped_and_then_killed_at_five_random_moments_ends_with_the_same_weights(drill):
    rng = np.random.default_rng(0)
    for stop in (signal.SIGTERM, *[signal.SIGKILL] * 5):
        process = start(*drill.command)
        wait_for_checkpoint(process, "run", saved_step("run") + 1)
        time.sleep(rng.uniform(0, 0.15))
        process.send_signal(stop)
        output = finish(process, expect=130 if stop == signal.SIGTERM else -stop)
        assert stop == signal.SIGKILL or f"Stopped at step {saved_step('run')}." in output
    assert "Continuing from step" in python(*drill.command)
    np.testing.assert_array_equal(weights("run"), weights(drill.folder))
    assert history("run") == history(drill.folder)


def test_files_that_go_bad_during_a_run_are_counted_and_too_many_end_it(streets, monkeypatch, capsys):
    images = sorted(shutil.copytree(streets, Path("data")).glob("*0000_sync/image/*"))
    # As for a data set too large for memory: a frame that is kept there is never read again.
    monkeypatch.setattr("ld_keras.training.task.Sampler", lambda frames: Sampler(frames, memory_bytes=0))
    monkeypatch.setattr(
        RunRecorder, "log", lambda _, row: [path.write_bytes(b"") for path in images[: 1 + row["step"] // 30]]
    )
    with pytest.raises(SystemExit, match="2 of 12 training frames cannot be read"):
        main(["train", "street", "--data", "data", "--set", f"{TINY} steps=200 checkpoint_every=29"])
    assert f"skipping a training frame: {images[0].resolve()}" in capsys.readouterr().err
    assert saved_step("runs/street") >= 29


def test_fine_tuning_to_another_camera_mount_range_and_size_improves_the_held_out_score(capsys):
    camera, mount = Camera.from_fov(62.2, 192, 144), Mount(0.6, pitch_down_deg=5)
    for seed in range(40):
        rgb, depth_m = render(random_scene(5000 + seed), camera, mount)
        save(f"robot/day{seed // 8}/rgb/{seed}.png", rgb)
        save(f"robot/day{seed // 8}/depth/{seed}.npy", lidar_labels(depth_m, camera, np.random.default_rng(seed)))
    save("robot/dataset.yaml", "fov_deg: 62.2\ndepth_unit_m: 1\nvalidation: [day4]")

    main(
        [
            "train",
            "--from",
            str(FIXTURES / "format1"),
            "--data",
            "robot",
            "--set",
            "steps=100 input_size=[96,128] max_depth_m=30",
        ]
    )

    metrics = json.loads(Path("runs/finetune/metrics.json").read_text())
    assert metrics["abs_rel"] < 0.7 * metrics["before_fine_tuning"]["abs_rel"] and metrics["frames_scored"] == 8
    assert "before fine-tuning" in capsys.readouterr().out
    description = read_description(Path("runs/finetune/model.keras"))
    assert (description.input_size, description.depth_range_m[1]) == ((96, 128), 30)
    assert description.training_fov_deg == pytest.approx(62.2)


def test_mixed_precision_trains_as_float32_does_and_saves_a_float32_model(streets):
    _, recipe = resolve("street", {"data": str(streets), **parse_assignments(f"{TINY} steps=60 learning_rate=0.01")})
    for folder, policy in (("run", "mixed_float16"), ("exact", "float32")):
        devices = Devices(tf.distribute.get_strategy(), policy)
        train(single_model_task(recipe, dataset_of(recipe)), Run(Path(folder)), devices)
    ours, exact = (np.array([float(row["loss"]) for row in history(folder)]) for folder in ("run", "exact"))
    # Steps overflow only while the loss scale finds its level, from 2 ** 12 down.
    assert np.isnan(ours).sum() <= 8 and np.isfinite(ours[30:]).mean() > 0.9
    assert np.nanmean(ours[-15:]) == pytest.approx(exact[-15:].mean(), rel=0.15)
    assert np.nanmean(ours[-15:]) < 0.8 * np.nanmean(ours[:15])
    assert keras.saving.load_model("run/model.keras").get_layer("decoder4_mix").compute_dtype == "float32"


def test_a_stored_format_1_checkpoint_opens():
    run = Run(FIXTURES / "format1" / "unfinished")
    recipe = run.recipe()
    model = models.build(recipe.model, recipe.input_size, False, width=recipe.width)
    state = Checkpoints(
        run.checkpoint_folder, Stepper(model, recipe, find_devices(), lambda labels: labels).stored
    ).restore()
    assert state.step == saved_step(run.folder) == state.curriculum["step"]
    # A new model has biases of 0. These were started at the streets' depth, some 14 m, and then trained.
    assert np.exp(model.get_layer("encoded").bias.numpy()) == pytest.approx([14], rel=0.3)


def test_the_devices_are_named_and_a_driver_without_a_gpu_is_warned_of(monkeypatch, caplog):
    save("bin/nvidia-smi", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: [])
    caplog.set_level("INFO", "ld_keras")
    find_devices()
    assert "Training on the CPU" in caplog.text and "in float32" in caplog.text and ".[gpu]" in caplog.text
    assert '".[gpu,dev]"' in subprocess.check_output(
        ["make", "-n", "-C", ROOT, "-W", "setup.cfg", "install"], text=True
    )

    grown = []
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda _: ["GPU:0"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *given: grown.append(given))
    assert find_devices().dtype_policy == "mixed_float16" and grown == [("GPU:0", True)]


def test_default_fine_tuning_keeps_batch_norms_statistics(streets):
    main(["train", "--from", str(FIXTURES / "format1"), "--data", str(streets), "--run", "run", "--set", "steps=3"])
    before, after = (keras.saving.load_model(folder / "model.keras") for folder in (FIXTURES / "format1", Path("run")))
    for old, new in zip(before.weights, after.weights, strict=True):
        assert np.array_equal(old, new) or not old.name.startswith("moving_")
    assert not np.array_equal(weights("run"), weights(FIXTURES / "format1"))

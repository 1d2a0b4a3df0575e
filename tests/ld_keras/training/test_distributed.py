"""Two replicas against one, at the same global batch."""

import json
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.ld_keras.training.drills import history, saved_step, wait_for_checkpoint, weights
from tests.support import TINY, finish, python, start

# Sums are taken in another order, and Adam turns the rounding of a near-zero gradient into a step of full length.
LOSS_TOLERANCE = 0.01
STEPS = 40

TWO_LOGICAL_DEVICES = """
import sys, tensorflow as tf
from ld_keras import cli
from ld_keras.training import devices
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
devices.find_devices = lambda: devices.Devices(tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
cli.main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def arguments(streets):
    settings = f"{TINY} batch_size=4 steps={STEPS} checkpoint_every=4 learning_rate=1e-4 curriculum=[[1,8,6],[1,2,6]]"
    return ["train", "street", "--data", streets, "--set", settings]


@pytest.fixture(scope="module")
def alone(arguments, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    python("-m", "ld_keras", *arguments, cwd=folder)
    return folder / "runs/street"


def check_matches(run, alone):
    ours, theirs = history(run), history(alone)
    assert [row["syllabus"] for row in ours] == [row["syllabus"] for row in theirs] and len(ours) == STEPS
    assert float(ours[0]["loss"]) == pytest.approx(float(theirs[0]["loss"]), rel=1e-4)
    assert [float(row["loss"]) for row in ours] == pytest.approx(
        [float(row["loss"]) for row in theirs], rel=LOSS_TOLERANCE
    )
    assert np.median(np.abs(weights(run) - weights(alone))) < 1e-4


def test_two_logical_devices_match_one(arguments, alone):
    python("-c", TWO_LOGICAL_DEVICES, *arguments)
    check_matches("runs/street", alone)


def start_cluster(arguments):
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        cluster = {"worker": [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)]
    return [start("-m", "ld_keras", *arguments, env={"TF_CONFIG": config}) for config in configs]


def test_two_workers_match_one_process_after_one_is_killed_and_the_job_restarted(arguments, alone):
    workers = start_cluster(arguments)
    try:
        wait_for_checkpoint(workers[0], "runs/street", 4)
        workers[1].send_signal(signal.SIGKILL)
        workers[0].communicate(timeout=120)  # It must notice, and not hang.
        assert workers[0].returncode != 0 and saved_step("runs/street") < STEPS

        workers += start_cluster(arguments)
        chief, other = (finish(worker) for worker in workers[2:])
    finally:
        for worker in workers:
            worker.kill()
    assert "Continuing from step" in chief and "Wrote the run runs/street" in chief and "Wrote" not in other
    changes = [
        [line.split("step")[-1] for line in output.splitlines() if ": syllabus" in line] for output in (chief, other)
    ]
    assert changes[0] == changes[1] != []
    assert {path.name for path in Path("runs").iterdir()} == {"street", "latest"}
    check_matches("runs/street", alone)

import logging
import os
from pathlib import Path

import pytest

from tests.support import FIXTURES, write_streets

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data set excerpts that LD_KERAS_DATA names."""
    folder = os.environ.get("LD_KERAS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LD_KERAS_DATA does not name a folder of real data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def tiny_model():
    """A small int8 street model in format 1, trained on the simulator."""
    return FIXTURES / "format1" / "model.tflite"


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a folder of its own, and sees none of this machine's sensors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LD_KERAS_SYSFS", str(tmp_path / "sys"))
    yield
    for package in ("pi_runtime", "ld_keras", "export"):  # A command's handlers hold this test's captured stderr.
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [], True


@pytest.fixture(scope="session")
def streets(tmp_path_factory):
    """A small simulated data set on disk, laid out like KITTI under BTS lists. Copy it before changing it."""
    return write_streets(tmp_path_factory.mktemp("data") / "streets")

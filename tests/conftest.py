import os
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"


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

from types import SimpleNamespace

import pytest

from tests.support import TINY, python


@pytest.fixture(scope="session")
def drill(streets, tmp_path_factory):
    """A command that trains for a few seconds under a curriculum, and the folder of one uninterrupted run of it."""
    folder = tmp_path_factory.mktemp("drill")
    settings = f"{TINY} steps=150 checkpoint_every=7 validate_every=100 curriculum=[[1,8,25],[1,4,25],[1,2,25]]"
    command = ["-m", "ld_keras", "train", "street", "--data", streets, "--run", "run", "--set", settings]
    return SimpleNamespace(command=command, output=python(*command, cwd=folder), folder=folder / "run")

import os

import pytest

from tests.support import save


@pytest.fixture
def sysfs(tmp_path):
    """Writes files into the test's /sys, each at once, as the kernel's would change."""

    def write(folder, **files):
        for name, value in files.items():
            save(tmp_path / "sys" / folder / ".next", f"{value}\n").replace(tmp_path / "sys" / folder / name)
        return tmp_path / "sys" / folder

    return write


@pytest.fixture
def vcgencmd(tmp_path, monkeypatch):
    """Puts a `vcgencmd` on the PATH, and sets what it prints for each subcommand."""
    folder = tmp_path / "bin"
    save(folder / "vcgencmd", '#!/bin/sh\nexec cat "${0%/*}/$1"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def answer(**outputs):
        for command, text in outputs.items():
            save(folder / ".next", text).replace(folder / command)

    return answer

"""Which model a command means when it is given a run, or nothing."""

from pathlib import Path

from pi_runtime.errors import InputError

RUNS = Path("runs")
EXPORT_NAME = "model.tflite"


def find_model(given: Path | None) -> Path:
    """A file as it is; a run's export; or, for None, the latest export under the current folder."""
    if given is not None:
        return given / EXPORT_NAME if given.is_dir() else given
    exports = [*Path().glob("*.tflite"), *sorted(RUNS.glob(f"*/{EXPORT_NAME}"), key=lambda p: p.parent.is_symlink())]
    if not exports:
        raise InputError(f"no .tflite here or in {RUNS}/. Name one, or run `make train` and `make export-tflite`")
    return max(exports, key=lambda path: path.stat().st_mtime)

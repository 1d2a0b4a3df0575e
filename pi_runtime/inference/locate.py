"""Which model a command means when it is given a name, a run, or nothing."""

import os
from pathlib import Path
from typing import TypeAlias

from pi_runtime.errors import InputError

RUNS = Path("runs")
EXPORT_NAME, KERAS_NAME, RECIPE_NAME = "model.tflite", "model.keras", "recipe.yaml"
BUNDLED_NAMES = ("indoor", "street")
BUNDLED_EXPORTS = Path(__file__).parent.with_name("models")

# As the user typed it. A Path would drop the dot of `./indoor`, which is no name.
Given: TypeAlias = str | os.PathLike[str]


def means_bundled(given: Given, folder: Path = Path()) -> bool:
    """A file or a run of the same name in `folder` comes first. A folder of pictures does not."""
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a model is a name or a path, not {type(given).__name__}")
    here = folder / given
    is_own = here.is_file() or any((here / name).exists() for name in (EXPORT_NAME, KERAS_NAME, RECIPE_NAME))
    return os.fspath(given) in BUNDLED_NAMES and not is_own


def find_model(given: Given, name_in_run: str, bundled: Path) -> Path:
    """A file; the file of this name in a run; or a bundled model's file of that kind, in the folder `bundled`."""
    if means_bundled(given):
        return bundled / f"{os.fspath(given)}{Path(name_in_run).suffix}"
    path = Path(given, name_in_run) if Path(given).is_dir() else Path(given)
    if path.is_file():
        return path
    if Path(given).is_dir():
        raise InputError(
            f"{path}: no such model; has the run {'been exported' if name_in_run == EXPORT_NAME else 'finished'}?"
        )
    hint = f". The bundled models are named with no ./ or suffix: {' and '.join(BUNDLED_NAMES)}"
    raise InputError(f"{path}: no such model" + hint * (not path.suffix or path.stem in BUNDLED_NAMES))


def find_export(given: Given | None) -> Path:
    """For None, the latest export in the current folder or its runs, or else `indoor`."""
    if given is None:
        return latest(EXPORT_NAME, *Path().glob("*.tflite")) or BUNDLED_EXPORTS / "indoor.tflite"
    return find_model(given, EXPORT_NAME, BUNDLED_EXPORTS)


def latest(name_in_run: str, *others: Path) -> Path | None:
    """The newest of the files of this name in the runs under the current folder, and of the others."""
    in_runs = sorted(RUNS.glob(f"*/{name_in_run}"), key=lambda path: path.parent.is_symlink())
    return max([*others, *in_runs], key=lambda path: path.stat().st_mtime, default=None)

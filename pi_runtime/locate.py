"""Which model a command means when it is given a name, a run, or nothing."""

import os
from pathlib import Path
from typing import TypeAlias

RUNS = Path("runs")
EXPORT_NAME, KERAS_NAME, RECIPE_NAME = "model.tflite", "model.keras", "recipe.yaml"
BUNDLED_NAMES = ("indoor", "street")
BUNDLED_EXPORTS = Path(__file__).with_name("models")

# As the user typed it. A Path would drop the dot of `./indoor`, which is no name.
Given: TypeAlias = str | os.PathLike[str]


def means_bundled(given: Given, folder: Path = Path()) -> bool:
    """A file or a run of the same name in `folder` comes first. A folder of pictures does not."""
    here = folder / given
    is_own = here.is_file() or any((here / name).exists() for name in (EXPORT_NAME, KERAS_NAME, RECIPE_NAME))
    return os.fspath(given) in BUNDLED_NAMES and not is_own


def find_model(given: Given | None) -> Path:
    """A file, a run's export or a bundled model. For None, the latest export under the current folder, or `indoor`."""
    if given is None:
        in_runs = sorted(RUNS.glob(f"*/{EXPORT_NAME}"), key=lambda path: path.parent.is_symlink())
        exports = [*Path().glob("*.tflite"), *in_runs]
        return max(exports, key=lambda path: path.stat().st_mtime, default=BUNDLED_EXPORTS / "indoor.tflite")
    if means_bundled(given):
        return BUNDLED_EXPORTS / f"{given}.tflite"
    return Path(given, EXPORT_NAME) if Path(given).is_dir() else Path(given)


def names_hint(missing: Path) -> str:
    """The end of an error message, for a path that may have been meant as a bundled model's name."""
    is_like_a_name = not missing.suffix or missing.stem in BUNDLED_NAMES
    return f". A bundled model is named with no ./ or suffix: {' and '.join(BUNDLED_NAMES)}" if is_like_a_name else ""

"""Everything that decides a run's result."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ld_keras.data.sample import Dataset
from ld_keras.data.sources import is_path, open_dataset
from ld_keras.model_file import model_path
from ld_keras.settings import Settings, validated
from pi_runtime import InputError
from pi_runtime.description import read_description
from pi_runtime.yaml_text import parse_yaml, read_mapping

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent.parent / "recipes"
DEFAULT = "simulator"
FINE_TUNING = "finetune"
_PATH_KEYS = ("data", "train_list", "val_list", "init_from")

Side = Annotated[int, Field(gt=0, le=4096, multiple_of=32)]


class Recipe(Settings):
    """docs/training.md explains each key. Sizes are (height, width)."""

    format_version: Literal[1] = 1

    data: str | None = None
    train_list: str | None = None
    val_list: str | None = None
    depth_unit_m: PositiveFloat | None = None
    max_depth_m: PositiveFloat = 80.0

    model: str = "pi"
    width: Annotated[float, Field(ge=0.05, le=1)] = 1.0
    pretrained: bool = True
    init_from: str | None = None
    input_size: tuple[Side, Side] = (128, 416)
    crop_size: tuple[Side, Side] | None = None
    frame_crop: tuple[PositiveInt, PositiveInt] | None = None

    zoom: Annotated[float, Field(ge=1, le=4)] = 1.35
    vertical_shift: Annotated[float, Field(ge=0, le=1)] = 1.0
    roll_deg: Annotated[float, Field(ge=0, le=45)] = 1.0
    colour: Annotated[float, Field(ge=0, lt=1)] = 0.1

    curriculum: Literal["none", "A", "B", "C"] | list[tuple[PositiveInt, PositiveInt, PositiveInt]] = "none"
    filling: Literal["max", "min", "mean", "gaussian"] = "max"
    advance_rule: Literal["best", "consecutive", "cumulative"] = "best"
    min_decrease: Annotated[float, Field(gt=0, le=1)] = 0.9

    seed: Annotated[NonNegativeInt, Field(lt=2**31)] = 0
    steps: PositiveInt = 1500
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 2e-3
    encoder_rate: NonNegativeFloat = 0.25
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["cosine", "stepped"] = "cosine"
    checkpoint_every: PositiveInt = 100
    validate_every: PositiveInt = 500

    @property
    def training_size(self) -> tuple[int, int]:
        return self.crop_size or self.input_size

    def dataset(self) -> Dataset:
        if self.data is None:
            raise InputError("this recipe needs data: give DATA=folder")
        return open_dataset(self.data, self.depth_unit_m, self.train_list, self.val_list)

    def with_data_at(self, folder: str) -> "Recipe":
        """For data that has moved. Lists that were inside it have moved with it."""
        moved = {
            key: str(folder / Path(path).relative_to(self.data))
            for key, path in (("train_list", self.train_list), ("val_list", self.val_list))
            if path and self.data and Path(path).is_relative_to(self.data)
        }
        return self.model_copy(update={"data": folder, **moved})

    def rate_at(self, step: int) -> float:
        """The decoder's learning rate at a step, counted from 0."""
        if self.schedule == "stepped":  # LightDepth's: x 0.9 every 23k of its 106k steps.
            return self.learning_rate * 0.9 ** (step * 106 // (23 * self.steps))
        warm_up = math.ceil(0.08 * self.steps)
        if step < warm_up:
            return self.learning_rate * (step + 1) / warm_up
        return self.learning_rate * (1 + math.cos(math.pi * (step - warm_up) / (self.steps - warm_up))) / 2


def resolve(name_or_file: str | None, changes: dict[str, Any]) -> tuple[str, Recipe]:
    """A recipe's name, and the recipe with the user's changes. Fine-tuning starts from the source model's shape."""
    path = recipe_path(name_or_file or (FINE_TUNING if changes.get("init_from") else DEFAULT))
    fields = recipe_fields(path) | with_absolute_paths(changes, Path())
    recipe = validated(Recipe, fields, "SET")
    if name_or_file is None and not recipe.init_from and recipe.data != DEFAULT:
        raise InputError("say which recipe to train on this data: RECIPE=street or RECIPE=indoor, for example")
    if recipe.init_from:
        source = read_description(model_path(Path(recipe.init_from)))
        shape = {"model": source.model, "width": source.width, "input_size": source.input_size}
        recipe = validated(Recipe, shape | {"max_depth_m": source.depth_range_m[1]} | fields, "SET")
    elif path.stem == FINE_TUNING:
        raise InputError("fine-tuning needs a model to start from: give FROM=run")
    if any(crop > side for crop, side in zip(recipe.training_size, recipe.input_size, strict=True)):
        raise InputError(f"{path}: crop_size {recipe.crop_size} is larger than input_size {recipe.input_size}")
    return path.stem, recipe


def recipe_path(name_or_file: str) -> Path:
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.yaml"))}
    path = bundled.get(name_or_file, Path(name_or_file))
    if not path.is_file():
        raise InputError(f"recipe {name_or_file!r} is neither a file nor one of {', '.join(bundled)}")
    return path


def recipe_fields(path: Path) -> dict[str, Any]:
    """A recipe file's keys, checked. Its paths are relative to the file."""
    fields = read_mapping(path)
    version = fields.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path}: recipe format {version} is newer than this ld-keras reads; upgrade it")
    validated(Recipe, fields, path)
    return with_absolute_paths(fields, path.parent)


def parse_assignments(text: str) -> dict[str, Any]:
    """`steps=200 input_size=[96, 320]`: keys with YAML values."""
    before, *parts = re.split(r"(?:^|\s+)([\w.-]+)\s*=\s*", text.strip())
    if before:
        raise InputError(f"SET: expected key=value, not {before!r}")
    return {key: parse_yaml(value, f"SET {key}") for key, value in zip(parts[::2], parts[1::2], strict=True)}


def with_absolute_paths(fields: dict[str, Any], folder: Path) -> dict[str, Any]:
    """So that a run can be exported and resumed from any folder."""
    resolved = dict(fields)
    for key in _PATH_KEYS:
        value = fields.get(key)
        if isinstance(value, str) and (key != "data" or is_path(value)):
            resolved[key] = str((folder / Path(value.replace("\\", "/")).expanduser()).resolve())
    return resolved


def differences(stored: Recipe, asked: Recipe) -> list[str]:
    before, after = stored.model_dump(mode="json"), asked.model_dump(mode="json")
    return [f"{key}: {before[key]} -> {after[key]}" for key in before if before[key] != after[key]]

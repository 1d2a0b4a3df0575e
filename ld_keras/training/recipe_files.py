"""From a recipe's name or file, and the user's changes, to a checked recipe."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

from ld_keras.data.sources import is_path
from ld_keras.model_file import BUNDLED_WEIGHTS, model_path
from ld_keras.settings import validated
from ld_keras.training.recipe import ENSEMBLE_KEYS, Recipe
from pi_runtime import InputError
from pi_runtime.description import read_description
from pi_runtime.locate import means_bundled
from pi_runtime.yaml_text import parse_yaml, read_mapping

FORMAT_VERSION = 2
BUNDLED = Path(__file__).parent.parent / "recipes"
DEFAULT = "simulator"
FINE_TUNING = "finetune"
_NEARLY_CENTRED = 0.1  # A calibration or a frame_crop alone moves the axis by less than this share of the height.
_PATH_KEYS = ("data", "train_list", "val_list", "init_from", "encoder_weights", "member_runs", "teacher", "unlabelled")
_TEACHING_KEYS = {"teacher", "unlabelled", "teacher_share"}
# Members must see the same frames through the same lens, or their maps and metres could not be fused.
_KEYS_OF_ALL_MEMBERS = {
    "data",
    "train_list",
    "val_list",
    "train_on",
    "depth_unit_m",
    "max_depth_m",
    "frame_crop",
    "horizon",
    "other_sizes",
    "zoom",
}


def resolve(name_or_file: str | None, changes: dict[str, Any]) -> tuple[str, Recipe]:
    """A recipe's name, and the recipe with the user's changes. Fine-tuning starts from the source model's network."""
    path = recipe_path(name_or_file or (FINE_TUNING if changes.get("init_from") else DEFAULT))
    fields = recipe_fields(path) | with_absolute_paths(changes, Path()) | {"format_version": FORMAT_VERSION}
    recipe = validated(Recipe, fields, "SET")
    if name_or_file is None and not recipe.init_from and recipe.data != DEFAULT:
        raise InputError("say which recipe to train on this data: RECIPE=street or RECIPE=indoor, for example")
    if recipe.init_from:
        source = read_description(model_path(Path(recipe.init_from)))
        if recipe.members or source.model == "ensemble":
            raise InputError(f"{recipe.init_from}: FROM is for single models, and not for an ensemble")
        inherited = {"model": source.model, "width": source.width}
        if abs(source.reference.horizon - 0.5) > _NEARLY_CENTRED:
            inherited["horizon"] = round(source.reference.horizon, 3)
        recipe = validated(Recipe, inherited | {"max_depth_m": source.depth_range_m[1]} | fields, "SET")
    elif path.stem == FINE_TUNING:
        raise InputError("fine-tuning needs a model to start from: give FROM=indoor, FROM=street or FROM=run")
    _check_network(recipe, path)
    _check_teaching(recipe, path)
    if isinstance(recipe.encoder_weights, dict):
        used = [str(entry.get("model")) for entry in recipe.member_entries()] or [recipe.model]
        for name in recipe.encoder_weights.keys() - used:
            raise InputError(f"{path}: encoder_weights names {name}, which this recipe does not train")
    if recipe.members:
        _check_members(recipe, path)
    elif stray := sorted(changes.keys() & ENSEMBLE_KEYS):
        raise InputError(f"SET: {stray[0]} is for an ensemble, and {path.stem} lists no members")
    return path.stem, recipe


def check_sizes(recipe: Recipe, source: object) -> None:
    if any(crop > side for crop, side in zip(recipe.training_size, recipe.input_size, strict=True)):
        raise InputError(f"{source}: crop_size {recipe.crop_size} is larger than input_size {recipe.input_size}")
    if recipe.other_sizes and (recipe.crop_size or recipe.members):
        raise InputError(f"{source}: other_sizes is for a single model that trains without a crop_size")


def _check_network(recipe: Recipe, source: object) -> None:
    if not recipe.open_shape_keys:
        check_sizes(recipe, source)
    if recipe.encoder_file and not recipe.encoder_file.is_file():
        raise InputError(f"{source}: encoder_weights: {recipe.encoder_file} is not a file")


def _check_teaching(recipe: Recipe, path: Path) -> None:
    if recipe.teacher and (recipe.members or recipe.cached_views):
        raise InputError(f"{path}: a student is a single model without cached_views. An ensemble can be its teacher")
    if not recipe.teacher and recipe.model_dump(include=_TEACHING_KEYS, exclude_defaults=True):
        raise InputError(f"{path.stem}: distillation needs a model to learn from: give TEACHER=run")


def _check_members(recipe: Recipe, path: Path) -> None:
    entries = recipe.member_entries()
    if len(entries) < 2:
        raise InputError(f"{path}: an ensemble needs two members or more")
    for number, entry in enumerate(entries, start=1):
        if "model" not in entry:
            raise InputError(f"{path}: member {number} needs a model")
        for key in entry.keys() & (_KEYS_OF_ALL_MEMBERS | ENSEMBLE_KEYS | {"init_from"} | _TEACHING_KEYS):
            raise InputError(f"{path}: member {number} cannot have a {key} of its own")
    try:
        members = recipe.member_recipes()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for number, member in enumerate(members, start=1):
        _check_network(member, f"{path}: member {number}")
        ours, theirs = ((*each.input_size, *each.training_size) for each in (recipe, member))
        if len({Fraction(*sides) for sides in zip(ours, theirs, strict=True)}) > 1:
            raise InputError(
                f"{path}: member {number}'s input_size and crop_size must be the ensemble's, {recipe.input_size} and "
                f"{recipe.training_size}, times one factor; they are {member.input_size} and {member.training_size}"
            )
        if member in members[: number - 1]:
            raise InputError(f"{path}: member {number} repeats an earlier one; give it another seed")
        if recipe.snapshots and (member.model, member.width) != (members[0].model, members[0].width):
            raise InputError(f"{path}: snapshots are of one network, but member {number} is not a {members[0].model}")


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

    def absolute(path: Any) -> Any:
        if isinstance(path, list):
            return [absolute(each) for each in path]
        if isinstance(path, dict):
            return {name: absolute(each) for name, each in path.items()}
        return str((folder / Path(path.replace("\\", "/")).expanduser()).resolve()) if isinstance(path, str) else path

    paths = [key for key in _PATH_KEYS if key in fields and (key != "data" or is_path(str(fields[key])))]
    resolved = fields | {key: absolute(fields[key]) for key in paths}
    for key in ("init_from", "teacher"):
        if isinstance(name := fields.get(key), str) and means_bundled(name, folder):
            resolved[key] = str(BUNDLED_WEIGHTS.resolve() / f"{name}.keras")
    if isinstance(members := fields.get("members"), list):
        resolved["members"] = [
            with_absolute_paths(each, folder) if isinstance(each, dict) else each for each in members
        ]
    return resolved

"""An ensemble's members: the recipe of each, and the folder that it is trained in."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ld_keras.data.digests import file_digest
from ld_keras.data.sample import Dataset, name_hash
from ld_keras.data.splitting import two_levels
from ld_keras.recipes.members import member_recipes
from ld_keras.recipes.schema import Recipe
from ld_keras.run.fingerprint import change_since, fingerprint, identity
from ld_keras.run.folder import Run
from pi_runtime import InputError
from pi_runtime.files import write_json
from pi_runtime.inference.locate import RUNS

FORMAT_VERSION = 1
# They say where things are, which differs between machines, or how often to look, which changes no weight.
_NOT_IDENTITY = {
    "format_version",
    "data",
    "train_list",
    "val_list",
    "member_runs",
    "encoder_weights",
    "checkpoint_every",
    "validate_every",
}


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    run: Run


def members_of(recipe: Recipe, dataset: Dataset, names: Sequence[str] = ()) -> list[Member]:
    """In the recipe's order. Unless `names` gives them, folders are named by all that decides a member's weights.

    So another ensemble, or another machine, that wants the same member finds the same name.
    """
    frames = identity(two_levels(dataset)[0].train)
    members: list[Member] = []
    for index, own in enumerate(member_recipes(recipe)):
        if recipe.snapshots and members:
            own = own.model_copy(update={"init_from": str(members[-1].run.folder)})
        run = Run(
            Path(recipe.member_runs or RUNS / "members").resolve()
            / (names[index] if names else f"{own.model}-{recipe_name(own, frames)}")
        )
        # What it began with differs at most in paths and intervals, and must not keep it from going on.
        members.append(Member(run.recipe() if run.recipe_file.exists() and not run.finished else own, run))
    return members


def one_member(recipe: Recipe, dataset: Dataset, number: int) -> Member:
    """For training alone, on a machine of its own. They are counted from 1."""
    if not 1 <= number <= len(recipe.members):
        raise InputError(f"there is no member {number}: this recipe lists {len(recipe.members)}")
    member = members_of(recipe, dataset)[number - 1]
    if member.recipe.init_from and not member.run.finished and not Run(Path(member.recipe.init_from)).finished:
        raise InputError(f"snapshot {number} goes on from member {number - 1}, so train that one first")
    return member


def pinned_members(recipe: Recipe, dataset: Dataset, run: Run) -> list[Member]:
    """The members that this ensemble's run began with: losing a few files must not mean training them all again."""
    for_members, for_mixer = two_levels(dataset)
    mixer_recordings = sorted({name_hash(frame.recording) for frame in for_mixer.train})
    if not run.members_file.exists():
        with run.claimed(recipe):
            names = [member.run.folder.name for member in members_of(recipe, dataset)]
            pins = {"members": names, "mixer_recordings": mixer_recordings, "data": fingerprint(for_members)}
            write_json(run.members_file, {"format_version": FORMAT_VERSION, **pins})
    pins = json.loads(run.members_file.read_text())
    change = change_since(pins["data"], for_members)
    if change or not set(mixer_recordings) <= set(pins["mixer_recordings"]):
        raise InputError(
            f"{run.folder}: since it began, {change or 'other recordings fall to the mixer'}. "
            "Put the data back, or choose another folder with RUN="
        )
    return members_of(recipe, dataset, pins["members"])


def pinned_order(members: Sequence[Member], run: Run) -> list[Member]:
    """In the order that the run was first given them. A lost file can swap two close members under a trained mixer."""
    pins, named = json.loads(run.members_file.read_text()), {member.run.folder.name: member for member in members}
    if "order" not in pins:
        pins["order"] = list(named)
        write_json(run.members_file, pins)
    return [named[name] for name in pins["order"]]


def recipe_name(recipe: Recipe, inputs: str) -> str:
    """A short name for this recipe on these inputs: the identity of its frames, and of all else that it is given."""
    fields = recipe.model_dump(mode="json", exclude=_NOT_IDENTITY, exclude_defaults=True)
    if recipe.init_from:
        fields["init_from"] = Path(recipe.init_from).name
    if recipe.plugins:
        fields["plugins"] = [file_digest(Path(path)) for path in recipe.plugins]
    if recipe.encoder_file:
        fields["encoder_weights"] = file_digest(recipe.encoder_file)
    return hashlib.sha256(json.dumps([fields, inputs], sort_keys=True).encode()).hexdigest()[:12]

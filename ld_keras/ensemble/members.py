"""An ensemble's members: the recipe of each, and the folder that it is trained in."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import two_levels
from ld_keras.training.fingerprint import identity
from ld_keras.training.recipe import Recipe
from ld_keras.training.run import Run

# They say where things are, which differs between machines, or how often to look, which changes no weight.
_NOT_IDENTITY = {"data", "train_list", "val_list", "member_runs", "checkpoint_every", "validate_every"}


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    run: Run


def members_of(recipe: Recipe, dataset: Dataset) -> list[Member]:
    """In the recipe's order. A folder is named by all that decides the member's weights, and by nothing else.

    So another ensemble, or another machine, that wants the same member finds the same name.
    """
    frames = identity(two_levels(dataset)[0].train)
    members: list[Member] = []
    for own in recipe.member_recipes():
        if recipe.snapshots and members:
            own = own.model_copy(update={"init_from": str(members[-1].run.folder)})
        members.append(Member(own, Run(recipe.members_folder / f"{own.model}-{recipe_name(own, frames)}")))
    return members


def recipe_name(recipe: Recipe, frames: str) -> str:
    """A short name for this recipe on the frames of this identity."""
    fields = recipe.model_dump(mode="json", exclude=_NOT_IDENTITY | {"encoder_weights"}, exclude_defaults=True)
    if recipe.init_from:
        fields["init_from"] = Path(recipe.init_from).name
    if recipe.encoder_file:
        with recipe.encoder_file.open("rb") as file:
            fields["encoder_weights"] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(json.dumps([fields, frames], sort_keys=True).encode()).hexdigest()[:12]

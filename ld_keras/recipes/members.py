"""An ensemble's recipe, as one for each member and one for the mixer."""

from typing import Any

from ld_keras.recipes.schema import ENSEMBLE_KEYS, MIXER_SETTINGS, Recipe
from ld_keras.settings import validated


def member_entries(recipe: Recipe) -> list[dict[str, Any]]:
    """Each member's own keys. A model that is listed again gets the next seed."""
    entries = [{"model": entry} if isinstance(entry, str) else entry for entry in recipe.members]
    names = [entry.get("model") for entry in entries]
    return [{"seed": recipe.seed + names[:index].count(names[index])} | entry for index, entry in enumerate(entries)]


def member_recipes(recipe: Recipe) -> list[Recipe]:
    """The recipe's keys under each member's own, as a run on the members' share of the recordings."""
    common = recipe.model_dump(exclude=ENSEMBLE_KEYS) | {"train_on": "members_share"}
    numbered = enumerate(member_entries(recipe), start=1)
    members = [validated(Recipe, common | entry, f"member {number}") for number, entry in numbered]
    return [own.model_copy(update={"encoder_weights": own.encoder_file and str(own.encoder_file)}) for own in members]


def own_steps(recipe: Recipe) -> Recipe:
    """What this run's own steps follow: for an ensemble, the mixer's settings and the true labels."""
    if not recipe.members:
        return recipe
    changes = {key: getattr(recipe, f"mixer_{key}") for key in MIXER_SETTINGS} | {"curriculum": "none"}
    return recipe.model_copy(update=changes | ({"steps": 0, "cached_views": 0} if recipe.mixer == "average" else {}))


def smallest_batch(recipe: Recipe) -> int:
    return min(level.batch_size for level in (own_steps(recipe), *member_recipes(recipe)))

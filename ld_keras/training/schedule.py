"""What changes with the step."""

import math

from ld_keras.recipes.schema import Recipe


def norms_fixed_at(recipe: Recipe, step: int) -> bool:
    """Whether batch norm has stopped following the batch by this step, counted from 0."""
    return step >= recipe.steps - round(recipe.fixed_norm_share * recipe.steps)


def rate_at(recipe: Recipe, step: int) -> float:
    """The decoder's learning rate at a step, counted from 0."""
    if recipe.schedule == "stepped":  # LightDepth's: x 0.9 every 23k of its 106k steps.
        return recipe.learning_rate * 0.9 ** (step * 106 // (23 * recipe.steps))
    if recipe.schedule == "polynomial":  # TEDepth's.
        return recipe.learning_rate * (1 - step / recipe.steps) ** 0.9
    warm_up = math.ceil(0.08 * recipe.steps)
    if step < warm_up:
        return recipe.learning_rate * (step + 1) / warm_up
    return recipe.learning_rate * (1 + math.cos(math.pi * (step - warm_up) / (recipe.steps - warm_up))) / 2

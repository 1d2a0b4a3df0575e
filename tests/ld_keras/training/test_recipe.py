import math
from pathlib import Path

import pytest

from ld_keras.recipes.resolving import BUNDLED, parse_assignments, recipe_fields, resolve
from ld_keras.recipes.schema import Recipe
from ld_keras.run.folder import Run, choose_run
from ld_keras.training.schedule import rate_at
from pi_runtime import InputError
from tests.support import FIXTURES, mutations, save


@pytest.mark.parametrize("path", sorted(BUNDLED.glob("*.yaml")), ids=lambda path: path.stem)
def test_bundled_recipes_are_valid_and_say_how_to_run_them(path):
    assert recipe_fields(path) and "make train" in path.read_text()


def test_the_lightdepth_recipe_is_the_papers():
    _, recipe = resolve("lightdepth", {})
    assert (recipe.steps, recipe.batch_size, recipe.curriculum, recipe.training_size) == (106_000, 16, "A", (256, 512))
    assert [rate_at(recipe, step) for step in (0, 22_999, 23_000, 105_999)] == pytest.approx(
        [1e-4, 1e-4, 9e-5, 1e-4 * 0.9**4]
    )


def test_the_cosine_schedule_warms_up_and_dies_away():
    recipe = Recipe(steps=1000, learning_rate=1)
    assert [rate_at(recipe, step) for step in (39, 80, 540, 1000)] == pytest.approx([0.5, 1, 0.5, 0])


def test_assignments_take_yaml_values():
    _, recipe = resolve(
        "street", parse_assignments("steps=20  learning_rate=1e-4 input_size=[96, 320] curriculum=[[1, 4, 9]]")
    )
    assert (recipe.steps, recipe.learning_rate, recipe.input_size, recipe.curriculum) == (
        20,
        1e-4,
        (96, 320),
        [(1, 4, 9)],
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("learning_rat=1", "did you mean 'learning_rate'"),
        ("steps=0", "steps = 0"),
        ("input_size=[100,416]", "multiple of 32"),
        ("input_size=[128,416] crop_size=[256,512]", "larger than"),
        ("200", "key=value"),
    ],
)
def test_mistakes_are_named(text, reason):
    with pytest.raises(InputError, match=reason):
        resolve("street", parse_assignments(text))


def test_a_files_paths_are_relative_to_it_however_it_was_saved(tmp_path):
    save("recipes/mine.YAML", "\ufeffdata:\t..\\data\r\n\r\nsteps: 5\r\n")
    assert resolve("recipes/mine.YAML", {})[1] == Recipe(data=str(tmp_path / "data"), steps=5)


def test_any_file_gives_a_recipe_or_a_clear_error():
    for content in mutations((FIXTURES / "format1/recipe.yaml").read_bytes(), 300):
        try:
            assert math.isfinite(rate_at(resolve(str(save("mine.yaml", content)), {})[1], 0))
        except InputError as error:
            assert "mine.yaml" in str(error)


def test_an_unfinished_run_is_continued_and_nothing_is_overwritten():
    recipe, changed = Recipe(steps=10), Recipe(steps=20)
    run = choose_run(recipe, None, "street")
    with run.claimed(recipe), pytest.raises(InputError, match="another process"), Run(run.folder).claimed(recipe):
        pass
    assert choose_run(recipe, None, "street") == choose_run(recipe, run.folder) == Run(Path("runs/street"))
    assert choose_run(changed, None, "street").folder.name == "street-2"
    save(run.checkpoint_folder / "step-000000005.npz", b"")  # Now there is work to lose sight of.
    for folder in (None, run.folder):
        with pytest.raises(InputError, match="steps: 10 -> 20"):
            choose_run(changed, folder, "street")

    save(run.metrics_file, "{}")
    assert choose_run(recipe, None, "street").folder.name == "street-2"
    with pytest.raises(InputError, match="never overwritten"):
        choose_run(recipe, run.folder)
    save("mine/recipe.yaml", run.recipe_file.read_text())
    with pytest.raises(InputError, match=r"not a run.*model\.keras"):
        choose_run(recipe, save("mine/model.keras", "mine").parent)

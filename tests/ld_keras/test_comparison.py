"""The paper's comparisons, and the uncertainty that they measure."""

import json
from pathlib import Path

import numpy as np
import pytest

from ld_keras.cli import main
from ld_keras.compare import arms as tables
from ld_keras.compare import comparison
from ld_keras.compare.arms import arms
from ld_keras.compare.sparsification import REMOVED_SHARES, best_blend, sparsification
from tests.support import TINY

# Best first, as Table IX ranks them by RMSE.
NYU_ORDER = ["bts-r50-vit", "bts-volo", "bts-conformer", "bts-densenet161", "bts-resnet101", "bts-resnext101"]


def listed(table):
    found = arms([{"model": name, "seed": 0} for name in NYU_ORDER], twin_seed=1)
    return {arm.label: [entry["model"] for entry in arm.changes["members"]] for arm in found if arm.table == table}


def test_the_ensemble_grows_as_in_the_paper():
    """Table IX's totals tell which members the paper's ensembles have."""
    millions = dict(zip(NYU_ORDER, (152, 128, 141, 47, 69, 113), strict=True))
    totals = [sum(millions[name] for name in members) for members in listed(tables.GROWN).values()]
    assert totals == pytest.approx([199, 326, 395, 535, 648], abs=2)


def test_the_pairs_are_those_of_table_8():
    assert listed(tables.PAIRS) == {
        "CNN and Transformer": ["bts-r50-vit", "bts-densenet161"],
        "two CNNs": ["bts-densenet161", "bts-resnet101"],
        "two Transformers": ["bts-r50-vit", "bts-volo"],
        "the best, twice": ["bts-r50-vit", "bts-r50-vit"],
    }


def test_sparsification_removes_the_most_uncertain_first():
    errors = np.random.default_rng(0).permutation(100).astype(np.float32)
    kept = 100 * (1 - REMOVED_SHARES)
    np.testing.assert_allclose(sparsification(errors, errors**2), (kept - 1) / 2)
    np.testing.assert_allclose(sparsification(errors, -errors), 99 - (kept - 1) / 2)


@pytest.mark.parametrize(
    ("moments", "weights"), [([[1, 0], [0, 3]], [0.75, 0.25]), ([[1, 1.5], [1.5, 4]], [1, 0])], ids=["apart", "alike"]
)
def test_the_best_blend_weighs_independent_errors_by_their_precision_and_drops_a_worse_copy(moments, weights):
    assert best_blend(np.array(moments))["weights"] == pytest.approx(weights)


def test_a_comparison_trains_each_run_once_and_reports_what_evaluate_does(streets, monkeypatch, capsys):
    wanted = {"ranking", "plain average of depths", "2 members", "CNN and Transformer"}
    monkeypatch.setattr(comparison, "arms", lambda *given: [arm for arm in arms(*given) if arm.label in wanted])
    settings = f"{TINY} max_depth_m=80 members=[pi,teacher] steps=2 mixer_steps=2 mixer_cached_views=1"
    main(["compare", "tedepth-small", "--data", str(streets), "--also", str(streets / "train.txt"), "--set", settings])
    folder = Path("runs/compare-tedepth-small")
    rows = {row["label"]: row for row in json.loads((folder / "comparison.json").read_text())["rows"]}
    assert rows.keys() == wanted | {"pi", "teacher"} and "AUSE" in capsys.readouterr().out
    assert len(list(folder.glob("*/model.keras"))) == 2 and not (folder / "cache").exists()

    for role, data in (("validation", streets), ("elsewhere", streets / "train.txt")):
        main(["evaluate", str(next(folder.glob("ranking-*"))), "--data", str(data), "--json", "alone.json"])
        alone = json.loads(Path("alone.json").read_text())
        assert rows["ranking"][role][0]["abs_rel"] == pytest.approx(alone["abs_rel"], rel=1e-4)
    assert rows["ranking"]["gmac"] > rows["pi"]["gmac"] + rows["teacher"]["gmac"] and rows["pi"]["latency_ms"] > 0


@pytest.mark.parametrize("recipe", ["street", "tedepth-deep"])
def test_a_comparison_needs_different_members(recipe):
    with pytest.raises(SystemExit, match="all different models"):
        main(["compare", recipe])

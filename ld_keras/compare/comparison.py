"""Train and score everything that the paper compares. What is finished is kept, so it can stop at any time."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ld_keras.cache.features import discard_cache
from ld_keras.compare.arms import MEMBERS, arms
from ld_keras.compare.latency import latencies_ms
from ld_keras.compare.pictures import draw_disagreement, draw_sparsification
from ld_keras.compare.sparsification import examine
from ld_keras.data.digests import file_digest
from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import spread
from ld_keras.ensemble.members import members_of, recipe_name
from ld_keras.ensemble.scores import opened, scores_on
from ld_keras.ensemble.training import ensemble_task, mixer_share, ranked, train_members
from ld_keras.ensemble.uncertainty import Members
from ld_keras.evaluation.scoring import readable
from ld_keras.recipes.members import member_entries
from ld_keras.recipes.schema import Recipe
from ld_keras.run.fingerprint import identity
from ld_keras.run.folder import Run, choose_run
from ld_keras.training.devices import Devices
from ld_keras.training.train import train
from pi_runtime.files import write_json
from pi_runtime.inference.description import read_description
from pi_runtime.inference.locate import KERAS_NAME

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
REPORT_NAME = "comparison.json"

Rows = dict[tuple[str, str], Run]  # By table and label.


def run_comparison(
    recipe: Recipe, dataset: Dataset, elsewhere: Dataset | None, seeds: int, folder: Path, devices: Devices
) -> dict[str, Any]:
    """The report on the recipe's members, for `seeds` seeds from its own. Every frame of `elsewhere` is scored too."""
    cache = folder / "cache" if recipe.mixer_cached_views else None
    scored = {"validation": dataset, "mixer_share": mixer_share(dataset)}
    if elsewhere:
        scored["elsewhere"] = replace(elsewhere, train=[], val=elsewhere.frames)
    by_seed: list[Rows] = []
    for index in range(seeds):
        # A twin is the next seed's member, so with several seeds no member is trained just to be a twin.
        twin_seed = recipe.seed + (index + 1) % max(seeds, 2)
        seeded = recipe.model_copy(update={"seed": recipe.seed + index})
        by_seed.append(_train_seed(seeded, twin_seed, scored, folder, cache, devices))

    logger.info("Timing each model, and measuring the members' disagreement.")
    timed = list(dict.fromkeys(by_seed[0].values()))
    latencies = dict(zip(timed, latencies_ms([run.folder for run in timed]), strict=True))
    rows = [
        _row(*key, [each[key] for each in by_seed if key in each], scored, cache) | {"latency_ms": latencies[run]}
        for key, run in by_seed[0].items()
    ]
    whole = [next(run for (_, label), run in each.items() if label == "ranking") for each in by_seed]
    report = {
        "format_version": FORMAT_VERSION,
        "seeds": seeds,
        "data": {role: {"name": each.name, "frames": len(each.val)} for role, each in scored.items()},
        "rows": rows,
        "uncertainty": _uncertainty(whole, dataset, folder, cache),
    }
    write_json(folder / REPORT_NAME, report)
    if cache:
        discard_cache(cache)
    return report


def _train_seed(
    recipe: Recipe, twin_seed: int, scored: dict[str, Dataset], folder: Path, cache: Path | None, devices: Devices
) -> Rows:
    dataset = scored["validation"]
    members = members_of(recipe, dataset)
    train_members(members, dataset, devices, cache)
    entries = dict(zip((member.run for member in members), member_entries(recipe), strict=True))
    rows: Rows = {(MEMBERS, member.recipe.model): member.run for member in members}
    for run, each in itertools.product(entries, scored.values()):
        scores_on(run, each, cache)
    for table, label, changes in arms([entries[member.run] for member in ranked(members, dataset, cache)], twin_seed):
        arm = recipe.model_copy(update=changes)
        train_members(own := members_of(arm, dataset), dataset, devices, cache)
        inputs = identity(dataset.train) + "".join(file_digest(member.run.folder / KERAS_NAME) for member in own)
        run = rows[table, label] = Run(folder / f"{arm.mixer}-{recipe_name(arm, inputs)}")
        if not run.finished:
            logger.info("Seed %d. %s: %s", recipe.seed, table, label)
            train(ensemble_task(arm, dataset, choose_run(arm, run.folder), devices, cache), run, devices)
        for each in scored.values():
            scores_on(run, each, cache)
    return rows


def _row(table: str, label: str, runs: Sequence[Run], scored: dict[str, Dataset], cache: Path | None) -> dict[str, Any]:
    description = read_description(runs[0].folder / KERAS_NAME)
    return {
        "table": table,
        "label": label,
        "members": [[entry["model"] for entry in member_entries(run.recipe())] for run in runs],
        "parameters": description.parameters,
        "gmac": description.gmac,
        **{role: [scores_on(run, each, cache) for run in runs] for role, each in scored.items()},
    }


def _uncertainty(runs: Sequence[Run], dataset: Dataset, folder: Path, cache: Path | None) -> list[dict[str, Any]]:
    found = []
    for run in runs:
        members, model = Members(run.folder), opened(run, cache)
        found.append({"members": [row["model"] for row in run.report()["members"]], **examine(members, model, dataset)})
    samples = [sample for _, sample in readable(spread(dataset.val, 4), [])]
    draw_disagreement(
        folder / "disagreement.png",
        samples,
        lambda each: model.infer(each.rgb, each.camera).extended()[0],
        members.disagreement,
    )
    draw_sparsification(folder / "sparsification.png", found)
    return found

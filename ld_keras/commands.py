"""What each `ld-keras` command does. TensorFlow is imported late, so that mistakes are reported at once."""

import argparse
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path

from ld_keras.backend import load_for_training, load_tensorflow
from ld_keras.data.checks import check_files, trainable
from ld_keras.data.inspection import format_inspection, inspect
from ld_keras.data.sample import Dataset
from ld_keras.data.sources import open_dataset
from ld_keras.data.splitting import MAX_VAL_FRAMES, spread
from ld_keras.distillation.footage import find_clips
from ld_keras.distillation.teacher import Teacher
from ld_keras.ensemble.members import members_of
from ld_keras.evaluation.protocols import PROTOCOLS
from ld_keras.evaluation.report import format_report, score_table
from ld_keras.evaluation.scoring import evaluate, leaked, unseen
from ld_keras.model_file import open_model
from ld_keras.training.recipe import Recipe
from ld_keras.training.recipe_files import parse_assignments, resolve
from ld_keras.training.run import Run, choose_run
from pi_runtime import InputError
from pi_runtime.files import check_report_path, write_json
from pi_runtime.locate import RUNS

logger = logging.getLogger(__name__)

_FARTHEST_PLAUSIBLE_M = 120.0


def _recipe(arguments: argparse.Namespace) -> tuple[str, Recipe]:
    given = {
        key: value for key in ("data", "init_from", "teacher", "unlabelled") if (value := getattr(arguments, key, None))
    }
    return resolve(arguments.recipe, given | parse_assignments(" ".join(arguments.set)))


def train_command(arguments: argparse.Namespace) -> None:
    name, recipe = _recipe(arguments)
    if arguments.member and arguments.run:
        raise InputError("a member's folder is named for it; to move all members, set member_runs in place of RUN")
    if arguments.member:
        recipe, run = _one_member(recipe, arguments.member)
    else:
        run = choose_run(recipe, arguments.run, name)
        recipe = run.continued(recipe)
    if run.finished:
        print(f"Member {arguments.member} is finished, in {run.folder}.")
        return
    dataset = trainable(recipe.dataset())
    if recipe.teacher:  # For the sake of their checks, before the slower ones.
        Teacher(Path(recipe.teacher)).check_suits(dataset, recipe.max_depth_m)
        find_clips(recipe.unlabelled, dataset)
    if not run.under_way:  # From then on, a file that has gone bad is skipped and counted.
        check_files(dataset, recipe.max_depth_m)
    logger.info(
        "Training %s on %s (%s; %d frames, %d more to validate on) in %s",
        f"an ensemble of {len(recipe.members)}" if recipe.members else recipe.model,
        *(dataset.name, dataset.layout, len(dataset.train), len(dataset.val), run.folder),
    )
    for note in dataset.notes:
        logger.info(note)

    load_for_training(recipe.smallest_batch)
    from ld_keras.ensemble.training import train_ensemble
    from ld_keras.training.devices import find_devices
    from ld_keras.training.train import train

    report = (train_ensemble if recipe.members else train)(recipe, dataset, run, find_devices())
    if report is None:
        return
    print(format_report(report))
    if arguments.member:
        print(f"\nWrote {run.folder}. To use it on another machine, copy it into the members' folder there.")
        return
    run.mark_latest()
    if before := report.get("before_fine_tuning"):
        print(f"\n{score_table({'before fine-tuning': before, 'after': report})}")
        if report["abs_rel"] > before["abs_rel"]:
            logger.warning("Fine-tuning made AbsRel worse. Try more frames or steps, or a lower learning_rate.")
    from ld_keras.models import MODELS

    # int8 ruins a frozen foundation model's features, so that export would be refused.
    names = [entry["model"] for entry in recipe.member_entries()] or [recipe.model]
    precision = " PRECISION=float32" * any(MODELS[name].frozen_encoder for name in names)
    print(f"\nWrote {run.folder}. Next: make export-tflite{precision}")


def _one_member(recipe: Recipe, number: int) -> tuple[Recipe, Run]:
    if number > len(recipe.members):
        raise InputError(f"there is no member {number}: this recipe lists {len(recipe.members)}")
    member = members_of(recipe, trainable(recipe.dataset()))[number - 1]
    if member.recipe.init_from and not member.run.finished and not Run(Path(member.recipe.init_from)).finished:
        raise InputError(f"snapshot {number} goes on from member {number - 1}, so train that one first")
    return member.recipe, member.run if member.run.finished else choose_run(member.recipe, member.run.folder)


def compare_command(arguments: argparse.Namespace) -> None:
    name, recipe = _recipe(arguments)
    entries = recipe.member_entries()
    if not entries or recipe.snapshots or len({entry["model"] for entry in entries}) < len(entries):
        raise InputError(f"{arguments.recipe}: a comparison needs a recipe whose members are all different models")
    if any(isinstance(entry, dict) and "seed" in entry for entry in recipe.members):
        raise InputError(f"{arguments.recipe}: a comparison chooses the members' seeds, so they cannot have their own")
    if os.environ.get("TF_CONFIG"):
        raise InputError("a comparison runs on one machine, so unset TF_CONFIG. It uses members trained on others")
    dataset, elsewhere = trainable(recipe.dataset()), open_dataset(arguments.also) if arguments.also else None
    check_files(dataset, recipe.max_depth_m)

    load_for_training(recipe.smallest_batch)
    from ld_keras.ensemble.comparison import compare
    from ld_keras.ensemble.report import format_comparison
    from ld_keras.training.devices import find_devices

    folder = arguments.out or RUNS / f"compare-{name}"
    print(format_comparison(compare(recipe, dataset, elsewhere, arguments.seeds, folder, find_devices())))
    print(f"\nWrote comparison.json, sparsification.png and disagreement.png in {folder}.")


def _open(arguments: argparse.Namespace) -> Dataset:
    return open_dataset(arguments.data, arguments.depth_unit_m, arguments.train_list, arguments.val_list)


def evaluate_command(arguments: argparse.Namespace) -> None:
    if arguments.json:
        check_report_path(arguments.json)
    dataset, model = _open(arguments), open_model(arguments.model)
    if arguments.all_frames or dataset.is_test_set:
        frames = dataset.frames if arguments.all_frames else unseen(dataset.frames, model.description)
        dataset = replace(dataset, train=[], val=frames or dataset.frames)
    elif dataset.held_out is not None and leaked(dataset, model.description):  # It trained on another split than ours.
        frames = unseen(dataset.frames, model.description)
        if frames:
            notes = (*dataset.notes, "Only recordings that this model has not trained on are scored.")
            dataset = replace(dataset, val=spread(frames, MAX_VAL_FRAMES), notes=notes)
    report = evaluate(model, dataset, arguments.protocol, arguments.flip, arguments.align, size=arguments.size)
    print(format_report(report))
    if arguments.json:
        write_json(arguments.json, report)
    if unreadable := report["unreadable_frames"]:
        raise InputError(f"{len(unreadable)} frames could not be read, such as {unreadable[0]}")


def inspect_command(arguments: argparse.Namespace) -> None:
    dataset = _open(arguments)
    found = inspect(dataset, PROTOCOLS[dataset.protocol].max_depth_m or _FARTHEST_PLAUSIBLE_M)
    print(format_inspection(found))
    if found.labelled:
        load_tensorflow()
        from ld_keras import pictures

        samples = {frame.name: frame.load() for frame in spread(found.labelled, 4)}
        arguments.out.mkdir(parents=True, exist_ok=True)
        pictures.draw_labels(arguments.out / "labels.png", samples)
        pictures.draw_syllabuses(arguments.out / "syllabuses.png", next(iter(samples.values())))
        print(f"Drew labels.png and syllabuses.png in {arguments.out}")
    if found.problems:
        sys.exit(f"error: {found.problems[0]}")

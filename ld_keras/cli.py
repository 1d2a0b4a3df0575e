"""The `ld-keras` command. TensorFlow is imported late, so that mistakes are reported at once."""

import argparse
import logging
import os
from pathlib import Path

from ld_keras.data.sources import check_files, open_dataset
from ld_keras.evaluation.protocols import PROTOCOLS
from ld_keras.evaluation.report import format_report
from ld_keras.evaluation.scoring import evaluate
from ld_keras.model_file import open_model
from ld_keras.settings import validated
from ld_keras.training import recipe as recipes
from ld_keras.training.run import choose_run
from pi_runtime import InputError
from pi_runtime.errors import command_line
from pi_runtime.files import write_json

logger = logging.getLogger(__name__)


def main(argv: list[str] | None = None) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    arguments = _parser().parse_args(argv)
    with command_line():
        arguments.command(arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("ld-keras", description="Train and score depth networks.")
    commands = parser.add_subparsers(required=True)

    train = commands.add_parser("train", help="train a model, or continue an unfinished run")
    train.add_argument("recipe", nargs="?", help="a bundled recipe's name, or a YAML file (default: simulator)")
    train.add_argument("--data", help="the data set's folder")
    train.add_argument("--run", type=Path, help="the run's folder (default: a new one under runs/)")
    train.add_argument("--from", dest="init_from", metavar="MODEL", help="fine-tune this run or .keras file")
    train.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change recipe keys")
    train.set_defaults(command=_train)

    score = commands.add_parser("evaluate", help="score a model")
    score.add_argument("model", type=Path, help="a run, a .keras or a .tflite")
    score.add_argument("--data", required=True, help="a data set's folder, one list file, or `simulator`")
    score.add_argument("--protocol", choices=PROTOCOLS, help="default: the data set's usual one")
    score.add_argument("--flip", action="store_true", help="average with the prediction for the mirrored frame")
    score.add_argument("--align", action="store_true", help="scale each prediction to the label's median")
    score.add_argument("--json", type=Path, metavar="FILE", help="write the report here too")
    score.set_defaults(command=_evaluate)
    return parser


def _train(arguments: argparse.Namespace) -> None:
    path = recipes.recipe_path(arguments.recipe or recipes.DEFAULT)
    given = {key: getattr(arguments, key) for key in ("data", "init_from") if getattr(arguments, key)}
    given = recipes.with_absolute_paths(given | recipes.parse_assignments(" ".join(arguments.set)), Path())
    recipe = validated(recipes.Recipe, recipes.recipe_fields(path) | given, "SET")
    if recipe.data is None:
        raise InputError(f"the recipe {path.stem} needs data: give DATA=folder")
    run = choose_run(recipe, arguments.run, path.stem)
    dataset = open_dataset(recipe.data, recipe.depth_unit_m)
    check_files(dataset)
    for note in dataset.notes:
        logger.info(note)

    from ld_keras.training.devices import find_devices

    devices = find_devices()

    from ld_keras.training.train import train

    report = train(recipe, dataset, run, devices)
    if report:
        run.mark_latest()
        print(format_report(report))


def _evaluate(arguments: argparse.Namespace) -> None:
    dataset = open_dataset(arguments.data)
    report = evaluate(open_model(arguments.model), dataset, arguments.protocol, arguments.flip, arguments.align)
    print(format_report(report))
    if arguments.json:
        write_json(arguments.json, report)

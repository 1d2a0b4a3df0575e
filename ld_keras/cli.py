"""The `ld-keras` command."""

import argparse
import os
from pathlib import Path

from ld_keras.evaluation.protocols import PROTOCOLS
from pi_runtime.errors import command_line, positive
from pi_runtime.shapes import SIZE_HELP, SIZES

_DATA_HELP = "a data set's folder, a dataset.yaml, one list file, tfds:NAME or simulator"


def main(argv: list[str] | None = None) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    arguments = _parser().parse_args(argv)
    with command_line():
        from ld_keras import commands  # Late, so that --help works where only the runtime is installed.

        getattr(commands, f"{arguments.command}_command")(arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("ld-keras", description="Train and score depth networks.")
    commands = parser.add_subparsers(required=True, dest="command")

    train = commands.add_parser("train", help="train a model or an ensemble, or continue an unfinished run")
    train.add_argument("recipe", nargs="?", help="a bundled recipe's name, or a YAML file (default: simulator)")
    train.add_argument("--run", type=Path, help="the run's folder (default: a new one under runs/)")
    train.add_argument("--from", dest="init_from", metavar="MODEL", help="fine-tune indoor, street, a run or a .keras")
    train.add_argument("--teacher", metavar="MODEL", help="learn from this run or .keras file too")
    train.add_argument("--unlabelled", nargs="+", metavar="PATH", help="images, videos and folders for it to label")
    train.add_argument("--member", type=positive(int), metavar="N", help="train only an ensemble's Nth member")

    compare = commands.add_parser("compare", help="train and score all that TEDepth compares, for a recipe's members")
    compare.add_argument("recipe", help="an ensemble's: a bundled recipe's name, or a YAML file")
    compare.add_argument("--also", metavar="DATA", help="another data set, on all of whose frames to score too")
    compare.add_argument("--seeds", type=positive(int), default=1, metavar="N", help="repeat it all (default: 1)")
    compare.add_argument("--out", type=Path, help="default: runs/compare-RECIPE")

    for command in (train, compare):
        command.add_argument("--data", help=_DATA_HELP)
        command.add_argument(
            "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="change recipe keys"
        )

    score = commands.add_parser("evaluate", help="score a model")
    score.add_argument("model", help="indoor, street, a run, a .keras or a .tflite")
    score.add_argument("--data", required=True, help=_DATA_HELP)
    score.add_argument("--protocol", choices=PROTOCOLS, help="default: the data set's usual one")
    score.add_argument("--size", choices=SIZES, default="medium", help=SIZE_HELP)
    score.add_argument("--all-frames", action="store_true", help="not only the held-out ones: for data it never saw")
    score.add_argument("--flip", action="store_true", help="average with the prediction for the mirrored frame")
    score.add_argument("--align", action="store_true", help="scale each prediction to the label's median")
    score.add_argument("--json", type=Path, metavar="FILE", help="write the report here too")

    look = commands.add_parser("inspect", help="read a data set, and say what is in it")
    look.add_argument("data", help=_DATA_HELP)
    look.add_argument("--out", type=Path, default=Path("inspection"), help="for pictures (default: inspection/)")

    for command in (score, look):
        command.add_argument("--depth-unit-m", type=positive(float), metavar="M", help="metres per stored value")
        command.add_argument("--train-list", metavar="FILE", help="a BTS list, with paths below the data's folder")
        command.add_argument("--val-list", metavar="FILE", help="the same, for the frames to score")
    return parser

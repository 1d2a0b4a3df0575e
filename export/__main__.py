"""python -m export [RUN]"""

import argparse
import os
from collections import Counter
from pathlib import Path

from pi_runtime import InputError
from pi_runtime.errors import command_line
from pi_runtime.locate import find_model, means_bundled


def main(argv: list[str] | None = None) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    parser = argparse.ArgumentParser("python -m export", description="Turn a run into a verified .tflite.")
    parser.add_argument("run", nargs="?", help="a run's folder (default: the latest)")
    parser.add_argument("--precision", choices=("int8", "float16", "float32"), default="int8")
    parser.add_argument(
        "--max-cost",
        type=float,
        default=5,
        metavar="PERCENT",
        help="the limit on AbsRel's growth, and on the metres' difference from Keras's (default: 5)",
    )
    parser.add_argument("--data", help="where the run's data is now, if it has moved")
    arguments = parser.parse_args(argv)
    with command_line():
        _export(arguments)


def _export(arguments: argparse.Namespace) -> None:
    from ld_keras.backend import load_tensorflow
    from ld_keras.data.checks import trainable
    from ld_keras.evaluation.report import format_report
    from ld_keras.model_file import model_path
    from ld_keras.training.recipe import Recipe
    from ld_keras.training.run import Run, latest_run

    if not arguments.max_cost >= 0:
        raise InputError(f"--max-cost is a percentage of 0 or more, not {arguments.max_cost}")
    if arguments.run and means_bundled(arguments.run):
        raise InputError(f"{arguments.run} is exported already, as {find_model(arguments.run)}")
    source = model_path(Path(arguments.run or latest_run().folder))
    run = Run(source.parent)
    if not arguments.data and not run.recipe_file.exists():
        raise InputError(f"{source} is not in a run's folder, so say what it was trained on with --data")
    recipe = run.recipe() if run.recipe_file.exists() else Recipe()
    dataset = trainable((recipe.with_data_at(arguments.data) if arguments.data else recipe).dataset())
    suffix = "" if arguments.precision == "int8" else f"-{arguments.precision}"
    target = source.with_name(f"{source.stem}{suffix}.tflite")

    load_tensorflow()
    from export.release import export

    result = export(source, target, dataset, arguments.precision, arguments.max_cost / 100)
    medium = result.by_size["medium"]
    print(format_report(medium.converted.report, beside={f"{result.description.model}, Keras": medium.keras.report}))
    print()
    for size, each in result.by_size.items():
        print(
            f"At size {size}, {arguments.precision} changes AbsRel by {each.cost:+.1%}, to "
            f"{each.converted.report['abs_rel']:.3f}, and its metres differ from Keras's by {each.disagreement:.1%}."
        )
    print("It can say {:.3g} to {:.3g} m.".format(*result.description.depth_range_m))
    outside = ", ".join(f"{count} {op}" for op, count in Counter(result.ops_outside_xnnpack).items()) or "none"
    print(f"XNNPACK partitions: {result.partitions}. Ops outside XNNPACK: {outside}.")
    print(f"Wrote {target} ({target.stat().st_size / 1e6:.1f} MB).")


if __name__ == "__main__":
    main()

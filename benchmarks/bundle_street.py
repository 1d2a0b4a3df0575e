"""Rebuild the bundled `street`: train its teacher and its student, export, and put both files into the package.

    python -m benchmarks.bundle_street KITTI UNLABELLED

Stop it at any time: the same command goes on.
"""

import shutil
import sys

from benchmarks.training import exported, student
from ld_keras.model_file import BUNDLED_WEIGHTS
from pi_runtime.inference.locate import BUNDLED_EXPORTS, KERAS_NAME


def main() -> None:
    data, unlabelled = sys.argv[1:]
    run = student("street", data, unlabelled)
    print("Wrote", shutil.copyfile(exported(run).path, BUNDLED_EXPORTS / "street.tflite"))
    print("Wrote", shutil.copyfile(run.folder / KERAS_NAME, BUNDLED_WEIGHTS / "street.keras"))


if __name__ == "__main__":
    main()

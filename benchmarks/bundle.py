"""Bundle a `pi` under either name: train its teacher and its student, export, and put both files into the package.

    python -m benchmarks.bundle indoor|street DATA UNLABELLED

The `street` that we ship was made so; for our `indoor`, see `bundle_pi2`. The same command resumes after a stop.
"""

import shutil
import sys

from benchmarks.training import exported, student
from ld_keras.model_file import BUNDLED_WEIGHTS
from pi_runtime.inference.locate import BUNDLED_EXPORTS, KERAS_NAME


def main() -> None:
    scene, data, unlabelled = sys.argv[1:]
    run = student(scene, data, unlabelled)
    print("Wrote", shutil.copyfile(exported(run).path, BUNDLED_EXPORTS / f"{scene}.tflite"))
    print("Wrote", shutil.copyfile(run.folder / KERAS_NAME, BUNDLED_WEIGHTS / f"{scene}.keras"))


if __name__ == "__main__":
    main()

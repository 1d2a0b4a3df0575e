"""TEDepth's comparisons on two cores, from four small members. Stop it at any time: the same command goes on.

python -m benchmarks.tedepth_study NYU SUN_RGBD
"""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.recording import record
from ld_keras import cli

_SEEDS = 2
_FOLDER = Path("runs/study")


def main() -> None:
    nyu, sun = sys.argv[1:]
    cli.main(["compare", "tedepth-small", "--data", nyu, "--also", sun, "--seeds", str(_SEEDS), "--out", str(_FOLDER)])
    shutil.copy(_FOLDER / "sparsification.png", Path(__file__).parent.parent / "docs")
    record("tedepth-study", json.loads((_FOLDER / "comparison.json").read_text()), {})


if __name__ == "__main__":
    main()

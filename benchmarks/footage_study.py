"""What unlabelled footage buys someone who has few labels. Stop it at any time: the same command goes on.

python -m benchmarks.footage_study NYU
"""

import sys
from dataclasses import replace

from benchmarks.recording import record
from benchmarks.training import trained
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.splitting import spread
from ld_keras.evaluation.scoring import score_summary

_LABELLED, _STEPS, _TEACHER_STEPS = 100, 800, 400


def main() -> None:
    (data,) = sys.argv[1:]
    whole = open_dataset(data)
    few = replace(whole, train=spread(whole.train, _LABELLED))
    labelled = {frame.name for frame in few.train}
    others = [frame.name for frame in whole.train if frame.name not in labelled]

    # The teacher too has only the few labels.
    teacher = trained("footage/teacher", "teacher-indoor", few, data=data, steps=_TEACHER_STEPS)
    teaching = {"teacher": str(teacher.folder), "unlabelled": others, "teacher_share": 0.75}
    settings = {"data": data, "steps": _STEPS, "validate_every": _STEPS}
    runs = {
        "few": trained("footage/few", "indoor", few, **settings),
        "few_and_unlabelled": trained("footage/few-and-unlabelled", "indoor", few, **settings, **teaching),
        "all": trained("footage/all", "indoor", whole, **settings),
        "teacher_of_few": teacher,
    }
    scores = {name: score_summary(run.report()) for name, run in runs.items()}
    record("footage-study", {"steps": _STEPS, "labelled": len(labelled), "unlabelled": len(others), **scores}, {})


if __name__ == "__main__":
    main()

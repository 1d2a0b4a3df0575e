"""Syllabuses (Algorithm 2, Table 3), and the curricula made of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pi_runtime import InputError

PAPER_SIZE = (256, 512)
PAPER_STEPS = 106_000

# Row of Table 3 -> the authors' patience, in steps of their run.
CURRICULA: dict[str, dict[int, int]] = {
    "none": {},
    "A": {2: 200, 5: 300, 8: 400, 11: 500, 14: 600, 17: 700, 20: 800, 23: 900, 25: 900, 28: 900},
    "B": {2: 100, 4: 200, 6: 300, 8: 400, 10: 500, 12: 600, 14: 700, 16: 750, 18: 800, 19: 800, 20: 850, 22: 900,
          24: 900, 26: 950, 28: 950},
    "C": {6: 100, 9: 200, 12: 300, 16: 400, 20: 500, 24: 600, 27: 700, 28: 800, 29: 900},
}  # fmt: skip

# A curriculum's name, or (iterations, kernel, patience in steps) for each of the user's own syllabuses.
Curriculum = str | Sequence[tuple[int, int, int]]


@dataclass(frozen=True)
class Syllabus:
    """`iterations` rounds of pooling with a square `kernel`, over labels of `label_size` (height, width)."""

    iterations: int
    kernel: int
    label_size: tuple[int, int]

    @property
    def window(self) -> int:
        """With stride = kernel and no padding, the rounds equal one pooling this wide."""
        return self.kernel**self.iterations

    @property
    def output_size(self) -> tuple[int, int]:
        return self.label_size[0] // self.window, self.label_size[1] // self.window

    def __str__(self) -> str:
        return "true labels" if self.window == 1 else "{}x{}".format(*self.output_size)


@dataclass(frozen=True)
class Lesson:
    syllabus: Syllabus
    patience: int  # 0 for the last lesson, the true labels, which never ends.


def syllabuses(label_size: tuple[int, int]) -> list[Syllabus]:
    """One syllabus for each pooled height, the smallest kernel winning a tie. Easiest first, the identity last."""
    label_size = (label_size[0], label_size[1])
    shorter = min(label_size)
    by_height = {label_size[0]: Syllabus(0, 1, label_size)}
    for kernel in range(2, shorter + 1):
        iterations = 1
        while kernel**iterations <= shorter:
            syllabus = Syllabus(iterations, kernel, label_size)
            by_height.setdefault(syllabus.output_size[0], syllabus)
            iterations += 1
    return [by_height[height] for height in sorted(by_height)]


def lessons(curriculum: Curriculum, label_size: tuple[int, int], steps: int) -> list[Lesson]:
    """A curriculum for labels of this size and a run of this length. It always ends with the true labels."""
    *candidates, identity = syllabuses(label_size)
    if not isinstance(curriculum, str):
        return [*_own_lessons(curriculum, identity.label_size), Lesson(identity, 0)]
    if curriculum not in CURRICULA:
        raise InputError(f"curriculum must be one of {', '.join(CURRICULA)} or a list, not {curriculum!r}")
    table, patiences = syllabuses(PAPER_SIZE), dict[Syllabus, int]()
    for row, patience in CURRICULA[curriculum].items():
        height = table[row].output_size[0] / PAPER_SIZE[0] * label_size[0]
        _, nearest = min((abs(candidate.output_size[0] - height), index) for index, candidate in enumerate(candidates))
        patiences.setdefault(candidates[nearest], max(1, round(patience * steps / PAPER_STEPS)))
    return [*(Lesson(*item) for item in patiences.items()), Lesson(identity, 0)]


def _own_lessons(curriculum: Sequence[tuple[int, int, int]], label_size: tuple[int, int]) -> list[Lesson]:
    own = [Lesson(Syllabus(iterations, kernel, label_size), patience) for iterations, kernel, patience in curriculum]
    for row, lesson in zip(curriculum, own, strict=True):
        if min(row) < 1 or not 1 < lesson.syllabus.window <= min(label_size):
            raise InputError(
                f"curriculum: {list(row)} is not [iterations, kernel, patience], all positive, "
                f"with kernel ** iterations from 2 to the labels' shorter side, {min(label_size)}"
            )
    return own

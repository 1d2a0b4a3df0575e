"""When to move on to the next syllabus (Algorithm 3)."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal, get_args

from ld_keras.curriculum.syllabus import PAPER_STEPS, Lesson
from pi_runtime import InputError

# The paper's algorithm, its prose and its authors' code each give another rule.
#   cumulative:  a step counts when its loss is above lambda x the previous step's; the count never resets.
#   consecutive: the same, but any other step resets the count.
#   best:        a step counts when it is above lambda x the best so far; any other is the new best, and resets it.
Rule = Literal["cumulative", "consecutive", "best"]
_PAPER_WARM_UP_STEPS = 500


@dataclass
class Progress:
    """All that a pacer remembers."""

    lesson: int = 0
    step: int = 0
    lesson_began: int = 0
    strikes: int = 0
    loss_to_beat: float = math.inf


class Pacer:
    """Follows the training loss and says which lesson the next step is taught.

    Counts can reset for ever, so each lesson also has a deadline: by their patiences, the lessons share the first half
    of the run, and the true labels get at least the second. `steps_per_pass`, when given, makes the `cumulative` rule
    end a lesson after one pass over the data too, as Algorithm 3 is printed.
    """

    def __init__(
        self,
        lessons: list[Lesson],
        steps: int,
        rule: Rule = "best",
        min_decrease: float = 0.9,
        steps_per_pass: int | None = None,
    ) -> None:
        if rule not in get_args(Rule):
            raise InputError(f"rule must be one of {', '.join(get_args(Rule))}, not {rule!r}")
        self.lessons, self.rule, self.min_decrease = lessons, rule, min_decrease
        self._warm_up = round(_PAPER_WARM_UP_STEPS * steps / PAPER_STEPS) if rule == "best" else 0
        self._longest_lesson = steps_per_pass if steps_per_pass and rule == "cumulative" else math.inf
        patiences = [lesson.patience for lesson in lessons[:-1]]
        self._deadlines = [steps // 2 * total // sum(patiences) for total in itertools.accumulate(patiences)]
        self.progress = Progress()
        self._meet_deadlines()

    @property
    def lesson(self) -> Lesson:
        return self.lessons[self.progress.lesson]

    def record(self, loss: float) -> None:
        """Take the loss of the step just made. One that is not finite says nothing, and only the clock moves."""
        progress = self.progress
        progress.step += 1
        if progress.lesson == len(self._deadlines):
            return
        if progress.step > self._warm_up and math.isfinite(loss):
            stalled = loss > self.min_decrease * progress.loss_to_beat
            if stalled:
                progress.strikes += 1
            elif self.rule != "cumulative":
                progress.strikes = 0
            if not stalled or self.rule != "best":
                progress.loss_to_beat = loss
        if progress.strikes >= self.lesson.patience or progress.step - progress.lesson_began >= self._longest_lesson:
            self._next_lesson()
        self._meet_deadlines()

    def _meet_deadlines(self) -> None:
        while (
            self.progress.lesson < len(self._deadlines) and self.progress.step >= self._deadlines[self.progress.lesson]
        ):
            self._next_lesson()

    def _next_lesson(self) -> None:
        self.progress.lesson += 1
        self.progress.strikes, self.progress.lesson_began = 0, self.progress.step

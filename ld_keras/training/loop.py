"""The fit loop."""

import logging
import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Protocol

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from ld_keras.curriculum import CurriculumCallback
from ld_keras.recipes.schema import Recipe
from ld_keras.run.checkpoint import State
from ld_keras.training.schedule import rate_at
from ld_keras.training.step import Stepper
from pi_runtime import InputError

logger = logging.getLogger(__name__)

# Enough for float16's loss scale to find its level.
MAX_BAD_STEPS_IN_A_ROW = 20


class Recorder(Protocol):
    """What the chief does and other workers do not."""

    def validate(self) -> dict[str, float]: ...
    def log(self, row: dict) -> None: ...
    def save(self, state: State) -> None: ...


def fit(
    recipe: Recipe,
    take_step: Stepper,
    curriculum: CurriculumCallback,
    batches: Iterable,
    state: State,
    recorder: Recorder | None,
) -> None:
    """Train from `state.step` to the recipe's last. Ctrl-C and SIGTERM save, then raise KeyboardInterrupt."""
    curriculum.on_train_begin()
    bad_in_a_row, began = 0, time.monotonic() - state.seconds
    with _stop_requests() as stop_requested, _progress_bar(recipe, state, hidden=recorder is None) as show:
        for step, batch in enumerate(batches, start=state.step + 1):
            loss, stop = take_step(step - 1, batch, stop_requested())
            row = {
                "step": step,
                "loss": loss,
                "learning_rate": rate_at(recipe, step - 1),
                "syllabus": curriculum.pacer.progress.lesson,
                "label_window": curriculum.pacer.lesson.syllabus.window,
            }
            curriculum.advance(loss)

            bad_in_a_row = 0 if math.isfinite(loss) else bad_in_a_row + 1
            if bad_in_a_row:
                logger.warning("step %d: the loss or a gradient is not finite, so the step was undone", step)
            if bad_in_a_row == min(MAX_BAD_STEPS_IN_A_ROW, recipe.steps):
                raise InputError(
                    f"training diverged: {bad_in_a_row} steps in a row were not finite. The last good checkpoint is "
                    f"kept. Try a learning_rate below {recipe.learning_rate:g} in a new RUN"
                )

            state.history.append(row)
            if recorder is not None:
                if step % recipe.validate_every == 0 and step < recipe.steps and not bad_in_a_row:
                    row |= recorder.validate()
                recorder.log(row)
                if (stop or step % recipe.checkpoint_every == 0 or step == recipe.steps) and not bad_in_a_row:
                    state.curriculum, state.seconds = asdict(curriculum.pacer.progress), time.monotonic() - began
                    recorder.save(state)
            show(f"loss {loss:.3f}, syllabus {curriculum}")
            if stop:
                logger.info("Stopped at step %d. The same command continues from the last checkpoint.", step)
                raise KeyboardInterrupt
    curriculum.on_train_end()


@contextmanager
def _stop_requests() -> Iterator[Callable[[], bool]]:
    """Turn Ctrl-C and SIGTERM into a flag, so that a step is never cut in half."""
    requested = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda *_: requested.set()) for number in numbers}
    try:
        yield requested.is_set
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _progress_bar(recipe: Recipe, state: State, hidden: bool) -> Iterator[Callable[[str], None]]:
    """It appears after the first step, which also traces the graph and would swamp the estimate of the time left."""
    layout, bar = "step {n}/{total} |{bar}| {remaining} left{postfix}", None
    with ExitStack() as stack, logging_redirect_tqdm([logging.getLogger("ld_keras")]):

        def show(status: str) -> None:
            nonlocal bar
            if bar is None:
                bar = tqdm(total=recipe.steps, initial=state.step - 1, bar_format=layout, disable=hidden, mininterval=1)
                stack.enter_context(bar)
            bar.set_postfix_str(status, refresh=False)
            bar.update()

        yield show

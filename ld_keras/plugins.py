"""A recipe's `plugins`: Python files of the user's, which register networks and any layers that those need."""

import runpy
from collections.abc import Iterable

from pi_runtime import InputError


def load_plugins(paths: Iterable[str]) -> None:
    """Afresh each time, since a notebook's user edits them between runs."""
    for path in paths:
        try:
            runpy.run_path(path)
        except Exception as error:  # It is the user's code.
            raise InputError(f"{path}: this plugin failed ({type(error).__name__}: {error})") from error

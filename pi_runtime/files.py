"""Reading the text that people type, and writing files that are never left half done."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pi_runtime.errors import InputError, WriteError

MAX_SETTINGS_BYTES = 1_000_000


def read_text(path: Path, max_bytes: int = MAX_SETTINGS_BYTES) -> str:
    """UTF-8, with or without a byte-order mark, and any line ends."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB for this kind of file")
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8")
    return text


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A scratch name to write to. It becomes `path`, flushed to the disk, only if the block ends without an error."""
    scratch = path.with_name(f".partial-{path.name}")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise WriteError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        scratch.unlink(missing_ok=True)


def check_report_path(path: Path) -> None:
    """A slip in the order of arguments must not put a report where a model or a list was."""
    if path.exists() and path.suffix.lower() != ".json":
        raise InputError(f"{path} exists and is not a .json file, so it is left alone")


def write_json(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")

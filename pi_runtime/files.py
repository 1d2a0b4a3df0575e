"""Reading the text that people type, and writing files that are never left half done."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pi_runtime.errors import InputError, WriteError

MAX_SETTINGS_BYTES = 1_000_000
MAX_FILES = 5_000_000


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


def folders_below(root: Path, order: Callable[[str], Any] = str) -> dict[Path, list[str]]:
    """Each folder's file names. Links are followed, once; hidden entries and macOS's shadow copies are not."""

    def visible(name: str) -> bool:
        return not name.startswith((".", "__MACOSX"))

    def unreadable(error: OSError) -> None:
        if Path(error.filename).name != "lost+found":
            raise InputError(f"{error.filename}: {error.strerror}")

    folders, seen, count = {}, set(), 0
    for folder, children, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        children[:] = [] if real in seen else sorted(filter(visible, children), key=order)
        if real not in seen:
            folders[Path(folder)] = list(filter(visible, names))
        seen.add(real)
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"{root}: more than {MAX_FILES:,} files; name the data's own folder")
    return folders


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
        with suppress(OSError):  # It is gone if all went well, and was never made if its folder is at fault.
            scratch.unlink()


def check_version(found: object, newest: int, source: object, kind: str) -> None:
    """Every stored format is refused when a later release wrote it."""
    if isinstance(found, int) and found > newest:
        raise InputError(f"{source}: {kind} format {found} is newer than this ld-keras reads ({newest}); upgrade it")


def check_report_path(path: Path) -> None:
    """A slip in the order of arguments must not put a report where a model or a list was."""
    if path.exists() and path.suffix.lower() != ".json":
        raise InputError(f"{path} exists and is not a .json file, so it is left alone")


def write_json(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n")

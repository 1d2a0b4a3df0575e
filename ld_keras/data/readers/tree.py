"""A folder's contents, listed once for all the readers that may recognise it."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ld_keras.data.splitting import natural_order
from pi_runtime import InputError

MAX_FILES = 5_000_000


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def folders(self) -> dict[Path, list[str]]:
        """Each folder's file names. Links are followed, once; hidden entries and macOS's shadow copies are not."""
        folders, seen, count = {}, set(), 0
        for folder, children, names in os.walk(self.root, followlinks=True):
            real = os.path.realpath(folder)
            children[:] = [] if real in seen else sorted(filter(_visible, children), key=natural_order)
            if real not in seen:
                folders[Path(folder)] = list(filter(_visible, names))
            seen.add(real)
            if (count := count + len(names)) > MAX_FILES:
                raise InputError(f"{self.root}: more than {MAX_FILES:,} files; name the data set's own folder")
        return folders

    def named(self, name: str) -> list[Path]:
        """The files of this lower-case name, however they spell it."""
        return [folder / file for folder, files in self.folders.items() for file in files if file.lower() == name]

    def files(self, folder: Path, suffixes: frozenset[str]) -> dict[str, str]:
        """A folder's files of these kinds, in order: stem -> name."""
        names = sorted(self.folders.get(folder, ()), key=natural_order)
        parts = ((*os.path.splitext(name), name) for name in names)
        return {stem: name for stem, suffix, name in parts if suffix.lower() in suffixes}

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix() if path != self.root else self.root.resolve().name

    def walk(self) -> Iterator[str]:
        """Every file's path below the root, with forward slashes."""
        for folder, names in self.folders.items():
            prefix = "" if folder == self.root else f"{self.relative(folder)}/"
            yield from (prefix + name for name in names)


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))

"""A folder's contents, listed once for all the readers that may recognise it."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ld_keras.data.splitting import natural_order
from pi_runtime.files import folders_below


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def folders(self) -> dict[Path, list[str]]:
        return folders_below(self.root, natural_order)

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

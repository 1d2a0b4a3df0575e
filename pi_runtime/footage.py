"""The images and videos in a folder."""

from pathlib import Path

from pi_runtime.capture.video import VIDEO_SUFFIXES
from pi_runtime.images import IMAGE_SUFFIXES
from pi_runtime.outputs import is_output


def footage_in(folder: Path) -> list[Path]:
    """At any depth, without hidden files and without what `predict` wrote."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES
        and not (path.name.startswith(".") or is_output(path) or path.is_dir())
    ]

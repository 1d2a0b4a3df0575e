"""BTS list files: `image label focal` on each line."""

import os
import posixpath
import sys
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path

from ld_keras.data.readers import kitti, nyu
from ld_keras.data.readers.files import DepthMap, FilePair, Rig
from ld_keras.data.readers.text import lines, numbers
from ld_keras.data.readers.tree import Tree
from ld_keras.data.sample import Dataset, Frame
from ld_keras.data.splitting import recording_of, time_order
from pi_runtime import Camera, InputError
from pi_runtime.geometry.calibration import FocalLength

LAYOUT = "BTS lists"
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".JPG", ".JPEG", ".PNG")
_SAME_SCALE = 0.02  # KITTI's days differ by nearly this much.
_LEAST_CROP = 0.8  # Of the width. The usual crops take only a border off.


class _Locator:
    """Finds listed files in a download as it was unpacked: BTS's paths leave out levels such as `raw/` and `train/`."""

    def __init__(self, root: Path) -> None:
        self._tree, self._root = Tree(root), str(root)

    def find(self, listed: str, other_suffixes: tuple[str, ...]) -> tuple[str, str] | None:
        """A folder, and the file's path below it."""
        if listed.startswith("/") and os.path.isfile(listed):
            return "", listed
        listed = posixpath.normpath(listed.lstrip("/"))
        if os.path.isfile(f"{self._root}/{listed}"):
            return self._root, listed
        stem = posixpath.splitext(listed)[0]
        names = (listed, *(stem + suffix for suffix in other_suffixes))
        found = {
            folder: name
            for folder in self._parents.get(listed.partition("/")[0], [self._root])
            if (name := next((name for name in names if os.path.isfile(f"{folder}/{name}")), None))
        }
        if len(found) > 1:
            raise InputError(f"the listed {listed} is in {' and in '.join(found)}. Give more of its path in the list")
        return next(iter(found.items()), None)

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        parents = defaultdict(list)
        for folder in self._tree.folders:
            parents[folder.name].append(str(folder.parent))
        return parents


@dataclass
class _Listed:
    frames: list[Frame] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)


def read_lists(
    root: Path, train_list: Path | None, val_list: Path | None, unit_m: float | None, as_in_format_1: bool
) -> Dataset:
    """Either list may be None. Without a validation list, recordings are held out of the other."""
    read = partial(_read, root=root, locator=_Locator(root), unit_m=unit_m, as_in_format_1=as_in_format_1)
    train = read(train_list, keep_unlabelled=False) if train_list else _Listed()
    val = read(val_list, keep_unlabelled=True) if val_list else _Listed()
    dataset = Dataset(LAYOUT, train.frames, val.frames, missing_train=train.missing, missing_val=val.missing)
    sources = train.sources | val.sources
    if not val_list:
        dataset = replace(dataset, train=sorted(train.frames, key=time_order), held_out=kitti.EIGEN_TEST_DRIVES)
    if sources == {"nyu"}:
        return replace(dataset, protocol="nyu", label_window=nyu.LABEL_WINDOW)
    if sources == {"kitti"}:
        is_benchmark = len(val.frames) == kitti.EIGEN_TEST_FRAMES and not val.missing
        is_benchmark &= all(frame.recording in kitti.EIGEN_TEST_DRIVES for frame in val.frames)
        return replace(dataset, protocol="kitti-garg", notes=() if is_benchmark else (kitti.NOT_THE_BENCHMARK,))
    return dataset


def _read(
    path: Path, root: Path, locator: _Locator, unit_m: float | None, as_in_format_1: bool, keep_unlabelled: bool
) -> _Listed:
    listed = _Listed()
    for where, line in lines(path):
        words = [word.strip() for word in line.split("\t") if word.strip()]  # Tabs allow spaces in names.
        words = words if len(words) == 3 else line.split()
        if len(words) != 3:
            raise InputError(f"{where}: expected `image label focal`, not {line[:120]!r}")
        image, label, (focal_px,) = words[0], words[1], numbers(words[2], 1, where)
        if focal_px <= 0:
            raise InputError(f"{where}: a focal length is in pixels and positive, not {focal_px:g}")
        source, unit = "other", unit_m or 1.0
        if label != "None":
            source, unit = _source_and_unit(label, root, unit_m, where)
            listed.sources.add(source)
        elif not keep_unlabelled:
            continue
        found_image = locator.find(image, _IMAGE_SUFFIXES)
        found_label = ("", None) if label == "None" else locator.find(label, (".png", ".PNG"))
        if found_image is None or found_label is None:
            listed.missing.append(os.path.join(root, (label if found_image else image).lstrip("/")))
            continue
        path_on_disk = os.path.join(*found_image)
        drive, folder = kitti.DRIVE.search(path_on_disk), posixpath.dirname(path_on_disk)
        known = nyu.CAMERA if source == "nyu" else kitti.camera_of(drive[0], focal_px) if drive else None
        rig = _rig(focal_px, None if as_in_format_1 else known, unit, found_image[0], found_label[0])
        recording = drive[0] if drive else recording_of(folder) if as_in_format_1 else _recording(folder, root)
        recording = sys.intern(recording)
        listed.frames.append(FilePair(rig, recording, found_image[1], found_label[1]))
    if not listed.frames and not listed.missing:
        raise InputError(f"{path}: it lists no frames")
    return listed


@cache
def _rig(focal_px: float, known: Camera | None, unit_m: float, image_folder: str, label_folder: str) -> Rig:
    lens = partial(_listed_camera, known, focal_px) if known else FocalLength(focal_px)
    return Rig(lens, DepthMap(unit_m), image_folder, label_folder)


@cache
def _listed_camera(known: Camera, focal_px: float, width: int, height: int) -> Camera:
    """A list gives no principal point, so it comes from the data set's known camera, for whole or resized frames."""
    if known != nyu.CAMERA and (width, height) == kitti.BENCHMARK_CROP:
        known = known.cropped((known.width - width) // 2, known.height - height, width, height)
    scale = focal_px / known.fx
    if max(abs(width / known.width / scale - 1), abs(height / known.height / scale - 1)) < _SAME_SCALE:
        camera = known.resized(width, height)
        return replace(camera, fx=focal_px, fy=camera.fy * focal_px / camera.fx)
    is_resized = abs(width * known.height / (height * known.width) - 1) < _SAME_SCALE
    if abs(scale - 1) < _SAME_SCALE and (is_resized or width < _LEAST_CROP * known.width):
        raise InputError(
            f"it is {width}x{height}, but its list gives the focal length of {known.width}x{known.height} frames. "
            f"If it was resized, list {known.fx * width / known.width:.1f}. "
            "If it was cropped, give its camera in a dataset.yaml"
        )
    return Camera.from_focal(focal_px, width, height)


def _source_and_unit(label: str, root: Path, unit_m: float | None, where: str) -> tuple[str, float]:
    if posixpath.basename(label).startswith("sync_depth_"):
        return "nyu", unit_m or nyu.MILLIMETRES.unit_m
    if kitti.DRIVE.search(label) or kitti.DRIVE.search(root.name):
        return "kitti", unit_m or kitti.ANNOTATED.unit_m
    if unit_m is None:
        raise InputError(
            f"{where}: {label} is named like neither KITTI's labels nor NYU's, so its unit is not known. "
            'State the metres per stored value. For millimetres: SET="depth_unit_m=0.001" when training, '
            "and --depth-unit-m 0.001 elsewhere"
        )
    return "other", unit_m


@cache
def _recording(folder: str, root: Path) -> str:
    """Relative to the data, so that it is the same wherever that is kept."""
    return recording_of(Path(os.path.relpath(folder, root)).as_posix())

"""NYU Depth v2, in the four layouts that it goes around in."""

import csv
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from ld_keras.data.readers.files import DepthMap, FilePair, Rig, clean_depth, depth_array, naming
from ld_keras.data.readers.text import lines
from ld_keras.data.readers.tree import Tree
from ld_keras.data.sample import Dataset, Frame, Sample, Window
from pi_runtime import Camera, InputError
from pi_runtime.capture.images import IMAGE_SUFFIXES

CAMERA = Camera(518.8579, 519.4696, 325.5824, 253.7362, 640, 480)
# The sensor's labels are sound only here. The white border stays in the pictures, since scored frames have it: a
# network that never saw it lost 0.03 of AbsRel to it.
LABEL_WINDOW = Window(43 / 640, 45 / 480, 608 / 640, 472 / 480)
MILLIMETRES = DepthMap(0.001)
_EIGHT_BIT = DepthMap(10 / 255, eight_bit=True)
_OWN_SPLIT = (
    "NYU's official split was not found, so scenes were held out; the scores do not compare with published ones."
)


def dataset_of(layout: str, train: list[Frame], test: list[Frame]) -> Dataset:
    dataset = Dataset(f"NYU ({layout})", train, test, protocol="nyu", label_window=LABEL_WINDOW)
    return dataset if test else replace(dataset, held_out=(), notes=(_OWN_SPLIT,))


def _is_test(tree: Tree, folder: Path) -> bool:
    return bool({"test", "val"} & {tree.root.name, *folder.relative_to(tree.root).parts})


def read_bts(tree: Tree) -> Dataset | None:
    """`sync/SCENE/` and `official_splits/test/SCENE/`, each with rgb_N.jpg and sync_depth_N.png."""
    train, test, missing = list[Frame](), list[Frame](), list[str]()
    for folder, names in tree.folders.items():
        if any(name.startswith("sync_depth_") for name in names):
            files, rig = (
                tree.files(folder, IMAGE_SUFFIXES),
                Rig(CAMERA.for_frame, MILLIMETRES, str(folder), str(folder)),
            )
            for stem in (stem for stem in files if stem.startswith("sync_depth_")):
                if (image := stem.replace("sync_depth_", "rgb_")) not in files:
                    missing.append(f"{folder}/{image}.jpg")
                    continue
                frame = FilePair(rig, tree.relative(folder), files[image], files[stem])
                (test if _is_test(tree, folder) else train).append(frame)
    return replace(dataset_of("BTS", train, test), missing_train=missing) if train or test or missing else None


def read_dense_depth(tree: Tree) -> Dataset | None:
    """DenseDepth's and Kaggle's: two CSV files of `image,depth`. Only the training labels are 8-bit."""
    train_lists, test_lists = tree.named("nyu2_train.csv"), tree.named("nyu2_test.csv")
    if not train_lists and not test_lists:
        return None
    train, missing_train = _read_csv(train_lists[0], _EIGHT_BIT) if train_lists else ([], [])
    test, missing_test = _read_csv(test_lists[0], MILLIMETRES) if test_lists else ([], [])
    return replace(dataset_of("DenseDepth", train, test), missing_train=missing_train, missing_val=missing_test)


def _read_csv(path: Path, labels: DepthMap) -> tuple[list[Frame], list[str]]:
    frames, missing = list[Frame](), list[str]()
    rig = Rig(CAMERA.for_frame, labels, str(path.parent), str(path.parent))
    for where, line in lines(path):
        with naming(where):
            cells = next(csv.reader([re.sub("[;\t]", ",", line)], skipinitialspace=True))
        cells = [cell.strip().removeprefix("data/") for cell in cells if cell.strip()]  # The lists are inside data/.
        if not cells or (not frames and not missing and not any("." in cell for cell in cells)):
            continue  # An empty row, or a heading.
        if len(cells) != 2:
            raise InputError(f"{where}: expected `image,depth`, not {line[:120]!r}")
        if absent := [file for cell in cells if not os.path.isfile(file := os.path.join(path.parent, cell))]:
            missing.append(absent[0])
        else:
            frames.append(FilePair(rig, os.path.dirname(cells[0]), *cells))
    if not frames and not missing:
        raise InputError(f"{path}: it lists no frames")
    return frames, missing


@dataclass(frozen=True, slots=True)
class Hdf5Frame:
    """A FastDepth file; or, with an index, one frame of the labelled .mat, in which MATLAB stored columns first."""

    path: str
    recording: str
    index: int | None = None

    @property
    def name(self) -> str:
        return self.path if self.index is None else f"{self.path}, frame {self.index + 1}"

    def check(self) -> None:
        with naming(self.name), h5py.File(self.path) as file:
            self._arrays(file)

    def load(self) -> Sample:
        with naming(self.name), h5py.File(self.path) as file:
            rgb, depth = self._arrays(file)
            if self.index is None:
                rgb, depth = rgb[()].transpose(1, 2, 0), depth[()]
            else:
                rgb, depth = rgb[self.index].T, depth[self.index].T
            camera = CAMERA.for_frame(rgb.shape[1], rgb.shape[0])
            depth_m = np.ascontiguousarray(clean_depth(depth_array(depth), 1))
            return Sample(np.ascontiguousarray(rgb), depth_m, camera, self.recording)

    def _arrays(self, file: h5py.File) -> tuple[h5py.Dataset, h5py.Dataset]:
        keys = ("rgb", "depth") if self.index is None else ("images", "depths")
        if not all(key in file for key in keys):
            raise ValueError(f"it lacks `{keys[0]}` or `{keys[1]}`")
        rgb, depth = (file[key] for key in keys)
        if rgb.dtype != np.uint8 or depth.dtype.kind != "f" or rgb.shape[-3:] != (3, *depth.shape[-2:]):
            found = f"{rgb.dtype} {rgb.shape} and {depth.dtype} {depth.shape}"
            raise ValueError(f"expected uint8 channels-first colour and float metres of one shape, not {found}")
        return rgb, depth


def read_fast_depth(tree: Tree) -> Dataset | None:
    """`train/SCENE/N.h5` and `val/official/N.h5`."""
    train, test = list[Frame](), list[Frame]()
    for folder in tree.folders:
        for name in tree.files(folder, frozenset({".h5"})).values():
            if name[0].isdigit():
                (test if _is_test(tree, folder) else train).append(Hdf5Frame(f"{folder}/{name}", tree.relative(folder)))
    return dataset_of("FastDepth", train, test) if train or test else None


def find_labelled(tree: Tree) -> Dataset | None:
    return next(map(read_labelled, tree.named("nyu_depth_v2_labeled.mat")), None)


def read_labelled(path: Path) -> Dataset:
    """The official file, split by the `splits.mat` beside it."""
    with naming(str(path)), h5py.File(path) as file:
        scenes = ["".join(map(chr, file[reference][()].ravel())) for reference in file["scenes"][()].ravel()]
    frames: list[Frame] = [Hdf5Frame(str(path), scene, index) for index, scene in enumerate(scenes)]
    if not (splits := path.with_name("splits.mat")).exists():
        return dataset_of("labelled .mat", frames, [])
    import scipy.io

    with naming(str(splits)):
        indices = scipy.io.loadmat(splits)
        train, test = ([frames[int(n) - 1] for n in indices[key].ravel()] for key in ("trainNdxs", "testNdxs"))
    return dataset_of("labelled .mat", train, test)

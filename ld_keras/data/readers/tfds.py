"""tensorflow-datasets: `nyu_depth_v2`, and any data set with `image` and `depth` features."""

import os
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ld_keras.data.readers import manifest as manifests
from ld_keras.data.readers import nyu
from ld_keras.data.readers.files import clean_depth, depth_array, naming
from ld_keras.data.readers.manifest import ManifestFile
from ld_keras.data.readers.tree import Tree
from ld_keras.data.sample import Dataset, Frame, Sample
from pi_runtime import InputError
from pi_runtime.geometry.calibration import Lens

PREFIX = "tfds:"
_NYU = "nyu_depth_v2"


@dataclass(frozen=True, slots=True)
class ExampleFrame:
    name: str
    recording: str  # Its split: the library shuffles examples, and keeps no recordings.
    read: Callable[[], dict[str, Any]]
    lens: Lens
    unit_m: float

    def check(self) -> None:
        """The features' types were checked for all the examples at once."""

    def load(self) -> Sample:
        with naming(self.name):
            example = self.read()
            rgb, depth = example["image"], depth_array(example["depth"])
            if rgb.shape != (*depth.shape, 3):
                raise ValueError(f"its image has shape {rgb.shape}, and its depth {depth.shape}")
            return Sample(rgb, clean_depth(depth, self.unit_m), self.lens(*depth.shape[::-1]), self.recording)


def prepare(name: str) -> Path:
    """The folder of a data set in the library's catalogue, which it downloads if it has not before."""
    import tensorflow_datasets as tfds

    with naming(f"{PREFIX}{name}"):
        builder = tfds.builder(name)
        _check_features(builder.info.features)
        builder.download_and_prepare()
    return Path(builder.data_dir)


def read_prepared(tree: Tree, manifest: ManifestFile | None = None) -> Dataset | None:
    folders = [path.parent for path in tree.named("features.json") if path.with_name("dataset_info.json").exists()]
    if not folders:
        return None
    import tensorflow_datasets as tfds

    if len({folder.parent for folder in folders}) > 1:
        raise InputError(f"{tree.root} holds several prepared data sets; name one, such as {folders[0]}")
    folder = folders[-1]  # The latest version.
    with naming(str(folder)):
        builder = tfds.builder_from_directory(folder)
        _check_features(builder.info.features)
    if manifest is None and builder.name != _NYU:
        raise InputError(
            f"{tree.root}: add a {manifests.NAME} with its camera and depth unit, as in\n{manifests.EXAMPLE}"
        )
    lens, unit_m = (manifest.lens(), manifest.unit_m) if manifest else (nyu.CAMERA.for_frame, 1.0)
    held_out = next((name for name in ("validation", "val", "test") if name in builder.info.splits), None)
    if held_out is None:
        raise InputError(f"{folder}: it needs a `validation` or `test` split, since its examples are shuffled")

    def frames(split: str) -> list[Frame]:
        with naming(str(folder)):
            readers = enumerate(_readers(builder, split) if split in builder.info.splits else ())
            return [ExampleFrame(f"{folder}, {split} example {n}", split, read, lens, unit_m) for n, read in readers]

    if builder.name == _NYU:
        return replace(nyu.dataset_of("tensorflow-datasets", frames("train"), frames(held_out)), name=_NYU)
    return Dataset("tensorflow-datasets", frames("train"), frames(held_out), name=builder.name)


def _check_features(features: Any) -> None:
    if not {"image", "depth"} <= features.keys():
        raise ValueError(f"it needs the features `image` and `depth`, and has {', '.join(features.keys())}")
    if features["image"].np_dtype != np.uint8 or np.dtype(features["depth"].np_dtype).itemsize == 1:
        raise ValueError(
            "`image` must have 8 bits, and `depth` 16 or more: 8-bit depth is a picture, not a measurement"
        )


def _readers(builder: Any, split: str) -> Iterator[Callable[[], dict[str, Any]]]:
    """Random access to each example, which exact resuming needs. The library has none for TFRecord, its default."""
    if builder.info.file_format.value != "tfrecord":
        source = builder.as_data_source(split)
        yield from (partial(source.__getitem__, index) for index in range(len(source)))
        return
    info, count = builder.info.splits[split], 0
    for path in map(str, info.filepaths):
        offset, end = 0, os.path.getsize(path)
        with open(path, "rb") as file:
            while offset + 12 <= end:  # A record is its length, a 4-byte CRC, the data, and another CRC.
                (length,) = struct.unpack("<Q", os.pread(file.fileno(), 8, offset))
                yield partial(_read_record, builder.info.features, path, offset + 12, length)
                offset, count = offset + length + 16, count + 1
        if offset != end:
            raise ValueError(f"{path} is cut short or damaged")
    if count != info.num_examples:
        raise ValueError(f"its {split} split has {count} of {info.num_examples} examples")


def _read_record(features: Any, path: str, offset: int, length: int) -> dict[str, Any]:
    with open(path, "rb") as file:
        return features.deserialize_example_np(os.pread(file.fileno(), length, offset))

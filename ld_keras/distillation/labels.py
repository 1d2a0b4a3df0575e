"""A teacher's labels on disk. Each picture is labelled once, whatever the run, and wherever its file has moved."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock
import numpy as np
from tqdm import tqdm

from ld_keras.cache.features import fetch, store
from ld_keras.data.digests import digest, file_digest
from ld_keras.data.sample import Dataset, Frame, Sample
from ld_keras.distillation.footage import Clip, Picture
from ld_keras.distillation.teacher import Teacher
from ld_keras.evaluation.scoring import readable
from pi_runtime import Camera, InputError
from pi_runtime.errors import WriteError
from pi_runtime.files import check_version, write_json
from pi_runtime.yaml_text import read_mapping

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
FOLDER_NAME = "model-labelled"


@dataclass(frozen=True, slots=True)
class ModelLabelledFrame:
    name: str  # Its file in the cache.
    recording: str

    def check(self) -> None:
        self.load()

    def load(self) -> Sample:
        rgb, depth_m, intrinsics = fetch(Path(self.name), range(3))
        fx, fy, cx, cy = intrinsics.tolist()
        camera = Camera(fx, fy, cx, cy, rgb.shape[1], rgb.shape[0])
        return Sample(rgb, depth_m.astype(np.float32), camera, self.recording)


class LabelCache:
    """The folder is named by the teacher's file, and each file in it by a picture's content and camera."""

    def __init__(self, teacher: Teacher, parent: Path) -> None:
        self._teacher, self.teacher_sha256 = teacher, file_digest(teacher.path)
        self.folder = parent / FOLDER_NAME / f"{teacher.description.model}-{self.teacher_sha256[:12]}"
        self.skipped: list[str] = []

    def fill(self, dataset: Dataset, clips: Sequence[Clip]) -> list[ModelLabelledFrame]:
        """Label what is missing of the training frames and the clips. A file that cannot be read is named and left."""
        self.folder.mkdir(parents=True, exist_ok=True)
        validated = {digest(sample.rgb) for _, sample in readable(dataset.val, [])}
        frames: dict[str, ModelLabelledFrame] = {}
        items: list[Frame | Clip] = [*dataset.train, *clips]
        with filelock.FileLock(self.folder / ".lock"):
            self._mark()
            for item in tqdm(items, "labelling", leave=False, delay=3, disable=None):
                try:
                    found = self._of_clip(item, validated) if isinstance(item, Clip) else self._of_frame(item)
                except WriteError:
                    raise
                except (InputError, OSError) as error:
                    self.skipped.append(name := str(item.path) if isinstance(item, Clip) else item.name)
                    logger.warning("not labelled: %s", error if name in str(error) else f"{name}: {error}")
                else:  # A second copy of a picture counts once.
                    frames.update((frame.name, frame) for frame in found if frame.name not in frames)
        return list(frames.values())

    def _mark(self) -> None:
        description = self._teacher.description
        about = {"model": description.model, "sha256": self.teacher_sha256, "trained_on": description.training_data}
        path = self.folder / "labels.json"
        check_version(path.exists() and read_mapping(path).get("format_version"), FORMAT_VERSION, path, "label")
        write_json(path, {"format_version": FORMAT_VERSION, "labels": "model-labelled", "teacher": about})

    def _of_frame(self, frame: Frame) -> list[ModelLabelledFrame]:
        sample = frame.load()
        path = self._file(_key(digest(sample.rgb), sample.camera), 0)
        self._label(path, (sample.rgb, sample.camera))
        return [ModelLabelledFrame(str(path), frame.recording)]

    def _of_clip(self, clip: Clip, validated: set[str]) -> list[ModelLabelledFrame]:
        key = _key(clip.digest(), clip.camera)
        listing = self.folder / f"{key}.json"  # Its pictures' digests, so that a file is decoded only once.
        try:
            pictures = json.loads(listing.read_text())["digests"]
        except (FileNotFoundError, ValueError, KeyError):
            pictures = []
        if not pictures or not all(self._file(key, index).exists() for index in range(len(pictures))):
            pictures = []
            for index, (rgb, camera) in enumerate(clip.pictures()):
                self._label(self._file(key, index), (rgb, camera))
                pictures.append(digest(rgb))
            write_json(listing, {"digests": pictures})
        if validated.intersection(pictures):
            raise InputError("it is a copy of a validation frame")
        return [ModelLabelledFrame(str(self._file(key, index)), key) for index in range(len(pictures))]

    def _file(self, key: str, index: int) -> Path:
        return self.folder / f"{key}-{index}.npz"

    def _label(self, path: Path, picture: Picture) -> None:
        if not path.exists():
            sample = self._teacher.label(*picture)
            camera = sample.camera
            intrinsics = np.array([camera.fx, camera.fy, camera.cx, camera.cy])
            store(path, [sample.rgb, sample.depth_m.astype(np.float16), intrinsics])


def _key(content: str, camera: Camera | None) -> str:
    return digest(np.array([content, repr(camera)]))

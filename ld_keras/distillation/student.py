"""What a student trains on: the sensor's examples, and the teacher's among them."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ld_keras.data.augment import Augmenter
from ld_keras.data.pipeline import Examples, augmented
from ld_keras.data.sample import Dataset, name_hash
from ld_keras.data.sampling import Sampler
from ld_keras.distillation.cache import LabelCache
from ld_keras.distillation.footage import CALIBRATION_NAME, find_clips
from ld_keras.distillation.teacher import Teacher
from ld_keras.training.recipe import Recipe
from pi_runtime import InputError
from pi_runtime.description import Description

logger = logging.getLogger(__name__)


class Teaching:
    """Making one has the teacher label whatever the cache in `parent` lacks."""

    def __init__(self, recipe: Recipe, teacher: Teacher, dataset: Dataset, parent: Path) -> None:
        self._recipe, self._teacher = recipe, teacher.description
        teacher.check_suits(dataset, recipe.max_depth_m)
        clips, self._cache = find_clips(recipe.unlabelled, dataset), LabelCache(teacher, parent)
        logger.info(
            "%s labels the training frames and %d other files, in %s", teacher.path, len(clips), self._cache.folder
        )
        if uncalibrated := sum(clip.camera is None for clip in clips):
            logger.info(
                "%d files have no %s, and are taken to have the teacher's lens.", uncalibrated, CALIBRATION_NAME
            )
        self._frames = self._cache.fill(dataset, clips)
        if clips and {str(clip.path) for clip in clips} <= set(self._cache.skipped):
            raise InputError(f"{recipe.unlabelled[0]}: none of the unlabelled files could be used")
        self.sampler = Sampler(self._frames)

    def among(self, sensors: Examples, augment: Augmenter) -> Examples:
        # The teacher's pictures are cut already, and have no border.
        taught = augmented(
            self.sampler, replace(augment, label_window=None, framing=replace(augment.framing, frame_crop=None))
        )
        return lambda rng: (taught if rng.random() < self._recipe.teacher_share else sensors)(rng)

    def credited(self, description: Description) -> Description:
        """A student knows at second hand all that its teacher trained on."""
        recordings = {*description.training_recordings, *self._teacher.training_recordings}
        return replace(
            description,
            training_data=f"{description.training_data} and {len(self._frames)} model-labelled pictures",
            training_recordings=tuple(sorted(recordings)),
        )

    def fingerprint(self) -> dict[str, Any]:
        pictures = [name_hash(Path(frame.name).name) for frame in self._frames]
        return {"teacher": self._cache.teacher_sha256, "model_labelled": pictures}

    def summary(self) -> dict[str, Any]:
        return {
            "teacher": self._teacher.model,
            "teacher_sha256": self._cache.teacher_sha256,
            "model_labelled_pictures": len(self._frames),
            "files_not_labelled": self._cache.skipped,
        }

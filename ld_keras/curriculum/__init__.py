"""LightDepth's curriculum (Karimi et al.): sparse labels are filled in coarsely at first, then less and less."""

from ld_keras.curriculum.callback import CurriculumCallback
from ld_keras.curriculum.dilation import dilate
from ld_keras.curriculum.pacing import Pacer
from ld_keras.curriculum.syllabus import Lesson, Syllabus, lessons, syllabuses

__all__ = ["CurriculumCallback", "Lesson", "Pacer", "Syllabus", "dilate", "lessons", "syllabuses"]

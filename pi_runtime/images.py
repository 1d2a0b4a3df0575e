"""Pictures on disk, as the uint8 RGB that a network takes."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from pi_runtime.camera import MAX_PIXELS, check_frame_size
from pi_runtime.errors import InputError

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".ppm", ".pgm"})
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "PPM")

# Our own limit is lower, and refuses the file.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """An image whose header has passed the size limits. Any failure in the block is reported with the file's name."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            check_frame_size(*image.size)
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path}: past the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except UnidentifiedImageError:
        raise InputError(f"{path}: not an image, or damaged (known formats: {', '.join(_FORMATS)})") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def turned_upright(image: Image.Image) -> Image.Image:
    """By its EXIF tag. Pillow's own function copies a picture that has none."""
    return ImageOps.exif_transpose(image) if image.getexif().get(ExifTags.Base.Orientation, 1) != 1 else image


def read_rgb(path: str | os.PathLike[str]) -> np.ndarray:
    """Any ordinary picture, turned upright by its EXIF tag. Transparency is dropped."""
    with opened(path) as image:
        upright = turned_upright(image)
        if upright.mode == "F":
            raise ValueError("floating-point pixels have no agreed white level; save it with 8 or 16 bits")
        if upright.mode.startswith("I"):  # 16-bit grey, which Pillow would clip at 255. Sensors fill 10 or 12 of them.
            values = np.asarray(upright)
            upright = Image.fromarray((values >> max(0, int(values.max()).bit_length() - 8)).astype(np.uint8))
        if upright.mode == "P":  # Pillow warns if a palette with transparency goes straight to RGB.
            upright = upright.convert("RGBA")
        return np.asarray(upright if upright.mode == "RGB" else upright.convert("RGB"))

"""One `.tflite` at any input shape.

XNNPACK refuses an interpreter's own resizing. So the export lists where each number that follows the input's height or
width lies in the file, and a copy of the file gets new ones.
"""

import io
import json
import zipfile

import numpy as np

from pi_runtime.errors import InputError
from pi_runtime.geometry.shapes import Shape

# A list of [byte offset of an int32, 0 for height or 1 for width, stride, padding].
# The int32 is that side over the stride, plus the padding.
SIZE_FIELDS_MEMBER = "size_fields.json"


def reshaped(content: bytes, shape: Shape) -> bytes:
    """A model file's content, with its graph set to this input."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            offsets, axes, strides, paddings = np.array(json.loads(archive.read(SIZE_FIELDS_MEMBER))).T
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"this model file cannot take a {shape[0]}x{shape[1]} input ({error})") from None
    copy = bytearray(content)
    np.frombuffer(copy, "<i4", len(copy) // 4)[offsets // 4] = np.array(shape)[axes] // strides + paddings
    return bytes(copy)

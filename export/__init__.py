"""Keras to `.tflite`: convert, calibrate, verify, describe."""

from export.api import export

__all__ = ["export"]

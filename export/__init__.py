"""Keras to `.tflite`: convert, calibrate, verify, describe."""

"""Training and scoring of depth networks on sparse labels."""

import os

# The fit loop and the export are TensorFlow's, whatever backend a user's keras.json prefers.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")

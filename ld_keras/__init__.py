"""Training and scoring of depth networks on sparse labels."""

import os
import platform

# The fit loop and the export are TensorFlow's, whatever backend a user's keras.json prefers.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
if platform.machine() == "x86_64":
    # TensorFlow leaves oneDNN off on processors with only AVX2, where it makes a training step 1.4 to 1.7 times faster.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

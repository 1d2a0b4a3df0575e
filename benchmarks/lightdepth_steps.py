"""The full-size LightDepth network learns, exports and runs: 30 steps under curriculum A, from random weights.

python -m benchmarks.lightdepth_steps DATA
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import keras

from benchmarks.recording import record
from ld_keras import models
from ld_keras.data.augment import Augmenter, Framing
from ld_keras.data.pipeline import batches
from ld_keras.data.sampling import Sampler
from ld_keras.model_file import KERAS_NAME, load_keras
from ld_keras.training.losses import silog
from ld_keras.training.run import Run


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run, settings = Run(Path(folder) / "run"), "pretrained=false batch_size=2 steps=30"
        command("ld_keras", "train", "lightdepth", "--data", sys.argv[1], "--run", run.folder, "--set", settings)
        command("export", run.folder)
        command("pi_runtime.bench", run.folder, "--seconds", 5, "--json", f"{folder}/bench.json")
        latency_ms = json.loads(Path(folder, "bench.json").read_text())["latency_ms"]["median"]
        recipe, (trained, description) = run.recipe(), load_keras(run.folder / KERAS_NAME)

    framing = Framing(recipe.input_size, recipe.training_size, recipe.frame_crop)
    augment = Augmenter(framing, description.reference.fx)
    pixels, labels = next(iter(batches(Sampler(recipe.dataset().train), augment, 2, range(1), seed=1)))
    keras.utils.set_random_seed(recipe.seed)  # The run's own first weights.
    model = models.build(recipe.model, recipe.training_size, pretrained=False)
    losses = []
    for weights in (model.get_weights(), trained.get_weights()):
        model.set_weights(weights)
        # With the batch's own statistics, as in training: the first weights have no others.
        losses.append(float(silog(labels, model(pixels, training=True)).numpy().mean()))
    record(
        "lightdepth-steps",
        {"true_label_loss_before": losses[0], "true_label_loss_after": losses[1], "int8_352x1216_ms": latency_ms},
        {"the loss falls": losses[1] < losses[0]},
    )


if __name__ == "__main__":
    main()

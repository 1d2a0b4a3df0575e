"""The full-size LightDepth network learns, exports and runs: 30 steps under curriculum A, from random weights.

python -m benchmarks.lightdepth_steps DATA
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import keras

from benchmarks.recording import record
from ld_keras import models
from ld_keras.data.augment import Augmenter
from ld_keras.data.pipeline import augmented, batches
from ld_keras.data.sampling import Sampler
from ld_keras.data.splitting import spread
from ld_keras.model_file import load_keras
from ld_keras.recipes.resolving import dataset_of
from ld_keras.recipes.shapes import framings
from ld_keras.run.folder import latest_run
from ld_keras.training.losses import silog
from pi_runtime.inference.locate import KERAS_NAME


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


def main() -> None:
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        # Scoring takes seconds a frame at 171 GMAC, and is not the point here.
        val_list = Path(folder, "val.txt")
        val_list.write_text("\n".join(spread((data / "val.txt").read_text().splitlines(), 6)))
        settings = f"pretrained=false batch_size=2 steps=30 val_list={val_list}"
        command("ld_keras", "train", "lightdepth", "--data", data, "--set", settings)
        run = latest_run()
        recipe, (trained, description) = run.recipe(), load_keras(run.folder / KERAS_NAME)
        frames = dataset_of(recipe).train
        command("export", run.folder, "--max-cost", 10)  # After only 30 steps, int8 costs it about 6 %.
        command("pi_runtime.bench", run.folder, "--seconds", 5)

    framing = framings(recipe)[0]
    augment = Augmenter(framing, description.reference.fx)
    pixels, labels = next(iter(batches({framing.crop_size: augmented(Sampler(frames), augment)}, 2, range(1), seed=1)))
    keras.utils.set_random_seed(recipe.seed)  # The run's own first weights.
    model = models.build(recipe.model, recipe.training_size, pretrained=False)
    losses = []
    for weights in (model.get_weights(), trained.get_weights()):
        model.set_weights(weights)
        # With the batch's own statistics, as in training: the first weights have no others.
        losses.append(float(silog(labels, model(pixels, training=True)).numpy().mean()))
    record(
        "lightdepth-steps",
        {"true_label_loss_before": losses[0], "true_label_loss_after": losses[1]},
        {"the loss falls": losses[1] < losses[0]},
    )


if __name__ == "__main__":
    main()

"""Describe trained `pi2` weights as the bundled `indoor`, export them, and put both files into the package.

    python -m benchmarks.bundle_pi2 WEIGHTS.keras NYU

The weights are taken by layer name, so ld_keras/bundled/indoor.keras will do.
docs/model-card.md says how they were made.
"""

import io
import shutil
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import h5py
import keras
import numpy as np

from export import export
from ld_keras import models
from ld_keras.data.checks import trainable
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.sample import name_hash
from ld_keras.data.survey import survey_of
from ld_keras.model_file import BUNDLED_WEIGHTS, append_description
from pi_runtime import Camera
from pi_runtime.inference.description import Description, TrustedRegion, read_description
from pi_runtime.inference.locate import BUNDLED_EXPORTS

_NYU = Camera.from_focal(518.8579, 640, 480)
_REFERENCE = _NYU.resized(256, 192)
_RANGE_M = (0.15, 10.0)
# As far out as `benchmarks.wide_view` has measured the error. Higher up, it is twice that of the middle.
_TRUSTED = TrustedRegion((-51, 51), (-40, 35))
_OTHER_DATA = "simulated rooms, and photos model-labelled by a teacher that saw all of NYU's training set"
_WEIGHTS_MEMBER = "model.weights.h5"


def with_weights_of(source: Path) -> keras.Model:
    model = models.build("pi2", (_REFERENCE.height, _REFERENCE.width), pretrained=False)
    trained = {layer.name: layer for layer in models.nested_layers(keras.saving.load_model(source))}
    for layer in models.nested_layers(model):
        if layer.weights and not isinstance(layer, keras.Model):
            layer.set_weights(trained[layer.name].get_weights())
    return model


def save_with_float16_kernels(model: keras.Model, path: Path) -> None:
    """Keras widens them again as it loads. Batch norm's values stay float32: some variances are too small."""
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    narrowed = io.BytesIO()
    with h5py.File(io.BytesIO(members[_WEIGHTS_MEMBER])) as whole, h5py.File(narrowed, "w") as narrow:

        def copy(name: str, item: h5py.Group | h5py.Dataset) -> None:
            if isinstance(item, h5py.Group):
                narrow.create_group(name).attrs.update(item.attrs)
            else:
                narrow[name] = item[()].astype(np.float16 if item.ndim > 1 else item.dtype)

        whole.visititems(copy)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {_WEIGHTS_MEMBER: narrowed.getvalue()}).items():
            archive.writestr(name, content)


def main() -> None:
    source, data = sys.argv[1:]
    model, dataset = with_weights_of(Path(source)), trainable(open_dataset(data))
    mean_depth_m = survey_of(dataset, _RANGE_M[1]).mean_depth_m
    description = Description(
        model="pi2",
        width=1.0,
        encoding="log_depth",
        depth_range_m=_RANGE_M,
        reference=_REFERENCE,
        focal_range_px=(145, 410),
        training_fov_deg=_NYU.fov_deg,
        trusted=_TRUSTED,
        training_data=f"{dataset.name}, {_OTHER_DATA}",
        training_recordings=tuple(sorted({name_hash(frame.recording) for frame in dataset.train})),
        parameters=models.parameter_count(model),
        gmac=models.gmac(model),
        other_sizes=((128, 192), (160, 288), (256, 352)),
    )
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "indoor.keras")
        save_with_float16_kernels(model, draft)
        append_description(draft, description, mean_depth_m)
        path = shutil.copyfile(export(draft, data=data, verbose=True), BUNDLED_EXPORTS / "indoor.tflite")
    exported = read_description(path)
    scores, factor = {"float32": exported.scores["float32"]}, exported.error_factor
    save_with_float16_kernels(model, weights := BUNDLED_WEIGHTS / "indoor.keras")
    append_description(weights, replace(description, scores=scores, error_factor=factor), mean_depth_m)


if __name__ == "__main__":
    main()

"""Training a head on a frozen encoder's cached features."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import ld_keras
from ld_keras import cli, models
from ld_keras.cache import features
from ld_keras.cache.features import cached_network
from ld_keras.cache.views import CachedViews
from ld_keras.data.augment import Augmenter, Framing
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.sampling import Sampler
from ld_keras.model_file import keras_network
from ld_keras.models.graph.frozen import after_frozen_parts
from ld_keras.recipes.resolving import parse_assignments
from ld_keras.run.folder import Run
from ld_keras.training import recorder
from pi_runtime import InputError
from tests.ld_keras.training.drills import weights
from tests.support import TINY, photo

SIZE = (32, 96)


@pytest.fixture(scope="module")
def teacher():
    return models.build("teacher", SIZE, False, width=0.05)


def views_of(model, frames, augment=None):
    return CachedViews(model, frames, Sampler(frames), augment or Augmenter(Framing(SIZE, SIZE), 60), 2, Path("cache"))


def first_batch(views):
    return next(iter(views.batches(4, range(1), 0, tf.distribute.InputContext())))


def test_cached_features_give_what_the_whole_model_gives_and_keep_their_labels(teacher, streets):
    made = {}

    class Watched(Augmenter):
        def __call__(self, sample, rng):
            pixels, labels = super().__call__(sample, rng)
            made[labels.tobytes()] = pixels
            return pixels, labels

    maps, labels = first_batch(views_of(teacher, open_dataset(streets).train, Watched(Framing(SIZE, SIZE), 60)))
    pictures = np.array([made[each.tobytes()] for each in labels.numpy()], np.float32)
    assert len(made) == 24
    np.testing.assert_allclose(after_frozen_parts(teacher)(maps), teacher(pictures), rtol=0.01)


def test_the_cache_is_never_stale(teacher):
    other = models.build("teacher", SIZE, False, width=0.05)
    for model, seed in [(teacher, 0), (teacher, 1), (other, 0), (teacher, 0)]:
        pixels = photo(*SIZE, seed)
        np.testing.assert_allclose(
            cached_network(model, Path("cache"))(pixels)[0].encoded, keras_network(model)(pixels)[0].encoded, atol=1e-4
        )
    assert len(list(Path("cache").glob("*/*.npz"))) == 3


def test_a_damaged_file_is_named_and_made_again(teacher):
    network, pixels = cached_network(teacher, Path("cache")), photo(*SIZE)
    expected = network(pixels)[0].encoded
    (path,) = Path("cache").glob("*/*.npz")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"{path.name}: a cached file is damaged"):
        network(pixels)
    np.testing.assert_array_equal(network(pixels)[0].encoded, expected)


def test_a_cache_that_cannot_fit_is_refused_before_it_is_begun(teacher, streets, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(InputError, match="Cache fewer views"):
        views_of(teacher, open_dataset(streets).train)
    assert not list(Path("cache").iterdir())


def test_a_run_that_is_stopped_while_caching_and_while_training_ends_the_same(streets, monkeypatch):
    settings = parse_assignments(f"{TINY} cached_views=2 steps=8 checkpoint_every=3")

    def go(folder):
        return ld_keras.train("teacher-street", data=streets, run=folder, **settings)

    def stopped_at(owner, name, call):
        real, calls = getattr(owner, name), iter(range(10**6))

        def counted(*arguments):
            if next(calls) == call:
                raise KeyboardInterrupt
            return real(*arguments)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, name, counted)
            go("stopped")

    go("whole")
    stopped_at(features, "store", 7)
    cached = {path: path.stat().st_mtime_ns for path in sorted(Path("stopped/cache").glob("*float16/*.npz"))}
    stopped_at(recorder.RunRecorder, "log", 4)
    assert sum(path.stat().st_mtime_ns == stamp for path, stamp in cached.items()) == 6  # Three whole frames' views.
    assert Run(Path("stopped")).under_way
    go("stopped")
    np.testing.assert_array_equal(weights("stopped"), weights("whole"))
    assert not Path("stopped/cache").exists()


def test_an_encoder_that_learns_cannot_be_cached(streets):
    with pytest.raises(InputError, match="frozen encoder"):
        ld_keras.train("street", data=streets, **parse_assignments(f"{TINY} cached_views=2"))


def test_a_teachers_run_ends_with_an_export_command_that_will_pass(streets, capsys):
    cli.main(["train", "street", "--data", str(streets), "--set", f"{TINY} model=teacher steps=1"])
    assert capsys.readouterr().out.endswith("Next: make export-tflite PRECISION=float32\n")

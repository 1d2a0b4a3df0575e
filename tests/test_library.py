"""The Python API, and users' own networks."""

import json
import re
import signal
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

import export
import ld_keras
from ld_keras import cli, models
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.simulator.streets import CAMERA, SimulatedFrame
from pi_runtime import CAMERA_MODULES, DepthEstimator, InputError
from tests.ld_keras.training.drills import saved_step, wait_for_checkpoint
from tests.support import FIXTURES, ROOT, finish, photo, python, save, start

STORED = FIXTURES / "format1"


def test_importing_and_mistakes_need_no_tensorflow():
    code = """import sys, export, ld_keras
for call in (lambda: ld_keras.train("street", stepz=1),
             lambda: ld_keras.evaluate("nobody", "simulator"), export.export):
    try:
        call()
    except ld_keras.InputError as error:
        print(error)
ld_keras.load("indoor")
print("tensorflow" in sys.modules)"""
    output = python("-c", code)
    assert all(text in output for text in ("did you mean 'steps'", "nobody: no such model", "no finished run", "False"))


def test_several_models_give_one_table_and_each_its_own_report(streets, capsys):
    names = [str(STORED / "model.tflite"), "street"]
    cli.main(["evaluate", *names, "--data", str(streets), "--json", "both.json"])
    printed, stored = capsys.readouterr().out, json.loads(Path("both.json").read_text())["reports"]
    assert printed.count("AbsRel") == 1 and stored == ld_keras.evaluate(tuple(names), streets)
    for name, report in zip(names, stored, strict=True):
        assert re.search(rf"(?m)^{re.escape(name)} +{report['abs_rel']:.3f}", printed)
    assert stored[0].keys() == ld_keras.Report.__annotations__.keys()


def test_a_loaded_run_predicts_as_its_export_does():
    rgb = SimulatedFrame(7).load().rgb
    ours, exported = (model.predict(rgb, CAMERA).metres for model in (ld_keras.load(STORED), DepthEstimator(STORED)))
    assert np.nanmean(np.abs(ours / exported - 1)) < 0.03


def test_a_path_a_pil_image_and_a_modules_name_give_the_arrays_metres():
    rgb, estimator = photo(360, 640), DepthEstimator("indoor")
    expected = estimator.predict(rgb, CAMERA_MODULES["module3"]).metres
    for frame in (save("a.png", rgb), "a.png", Image.fromarray(rgb), Image.open("a.png").convert("RGBA")):
        np.testing.assert_array_equal(estimator.predict(frame, "module3").metres, expected)
    with pytest.raises(InputError, match="module3-wide, not 'module9'"):
        estimator.predict(rgb, "module9")


def test_depth_draws_and_saves_itself():
    depth = DepthEstimator("indoor").predict(photo(360, 640), "module3")
    for name in ("a.NPY", "a.png", "a.ply", "a.jpg"):
        depth.save(name)
    np.testing.assert_array_equal(np.load("a.NPY"), depth.metres)
    assert np.asarray(Image.open("a.png")) / 1000 == pytest.approx(np.nan_to_num(depth.metres), abs=0.001)
    assert f"vertex {len(depth.points())}".encode() in Path("a.ply").read_bytes()
    assert Image.open("a.jpg").height + 360 == depth.picture(save("b.png", photo(360, 640))).height
    nearest = np.asarray(depth.picture())[-26, 112]  # The legend's near end is red.
    assert nearest[0] > 2 * nearest[2]
    with pytest.raises(InputError, match=r"a\.txt"):
        depth.save("a.txt")


def test_the_manuals_encoder_trains_resumes_and_exports_in_fresh_processes(streets):
    save("mobilenet_v2.py", re.search(r"```py\n(.*?)```", (ROOT / "docs/own-networks.md").read_text(), re.DOTALL)[1])
    settings = "plugins=mobilenet_v2.py model=mobilenet-v2 pretrained=false width=0.35 input_size=[64,192] "
    settings += "batch_size=2 steps=60 checkpoint_every=5"
    command = ["-m", "ld_keras", "train", "street", "--data", streets, "--run", "run", "--set", settings]
    process = start(*command)
    wait_for_checkpoint(process, "run", 5)
    process.send_signal(signal.SIGTERM)
    finish(process, expect=130)
    stopped_at = saved_step("run")
    assert f"Continuing from step {stopped_at}" in python(*command)
    assert "XNNPACK partitions: 1" in python("-m", "export", "run", "--max-cost", 20)
    assert DepthEstimator("run").description.model == "mobilenet-v2"


OWN_LAYER = """
import keras
from ld_keras.models import register_model

@keras.saving.register_keras_serializable("mine")
class Centre(keras.layers.Layer):
    def call(self, x):
        return x / 128 - 1

def build(input_size, pretrained, width):
    rgb = keras.Input((*input_size, 3))
    return keras.Model(rgb, keras.layers.Conv2D(8, 4, 4, activation="relu")(Centre()(rgb)))

register_model("mine", build)
"""


def test_a_whole_model_with_a_layer_of_its_own_opens_in_a_fresh_process(streets):
    run = ld_keras.train("street", data=streets, plugins=save("mine.py", OWN_LAYER), model="mine", steps=3)
    del models.MODELS["mine"]
    python("-m", "ld_keras", "evaluate", run.folder, "--data", streets, "--json", "fresh.json")
    assert json.loads(Path("fresh.json").read_text())["abs_rel"] == pytest.approx(run.report()["abs_rel"], rel=1e-4)


def test_an_edited_plugin_counts_in_the_same_process_and_may_nest_a_sequential(streets, monkeypatch):
    monkeypatch.setitem(models.MODELS, "mine", None)
    nested = OWN_LAYER.replace(
        'keras.layers.Conv2D(8, 4, 4, activation="relu")', "keras.Sequential([keras.layers.Conv2D(16, 4, 4)])"
    )
    for text, filters in ((OWN_LAYER, 8), (nested, 16)):
        run = ld_keras.train("street", data=streets, plugins=save("mine.py", text), model="mine", steps=1)
        assert run.report()["parameters"] == (48 + 1 + 9) * filters + 1
        assert run.report()["gmac"] == pytest.approx((48 + 9) * filters * 32 * 104 / 1e9)
    assert Path(f"{run}/model.keras").exists()


def test_a_model_that_could_not_be_opened_is_not_described(streets):
    layers = [keras.layers.Lambda(lambda rgb: rgb / 255), keras.layers.Conv2D(1, 1, activation="softplus")]
    with pytest.raises(InputError, match="Lambda cannot be loaded"):
        ld_keras.describe(keras.Sequential([keras.Input((64, 208, 3)), *layers]), streets, "mine.keras", 80)
    assert not Path("mine.keras").exists()


def test_a_breach_of_the_contract_is_named(monkeypatch, streets):
    monkeypatch.setitem(models.MODELS, "flat", None)
    models.register_encoder("flat", lambda size, *_: keras.Sequential([keras.Input((*size, 3)), keras.layers.ReLU()]))
    with pytest.raises(InputError, match=r"flat: .* must be \[\(16, 16\), .* not \[\(32, 32\)\]"):
        models.build("flat", (32, 32))
    with pytest.raises(InputError, match="must be new"):
        models.register_model("pi", print)
    with pytest.raises(InputError, match=r"bad\.py: this plugin failed \(NameError"):
        ld_keras.train("street", data=streets, plugins=save("bad.py", "nonsense"))


@pytest.mark.parametrize("activation", ["exponential", "softplus"])
def test_a_users_own_model_gives_the_same_metres_described_and_exported(streets, activation):
    keras.utils.set_random_seed(0)
    rgb = keras.Input((64, 208, 3))
    x = keras.layers.BatchNormalization()(keras.layers.Conv2D(8, 3, padding="same")(rgb / 30))
    x = keras.layers.Conv2D(8, 1)(keras.layers.ReLU(6)(x))
    start_at = keras.initializers.Constant(2)
    model = keras.Model(rgb, keras.layers.Conv2D(1, 1, activation=activation, bias_initializer=start_at)(x / 8))
    sample = open_dataset(streets).val[0].load()
    expected = model(np.float32([sample.rgb]))[0, ..., 0].numpy()

    path = ld_keras.describe(model, streets, "mine.keras", max_depth_m=80)

    for opened, tolerance in ((ld_keras.load(path), 1e-3), (DepthEstimator(export.export(path, data=streets)), 0.03)):
        assert np.nanmean(np.abs(opened.predict(sample.rgb, sample.camera).metres / expected - 1)) < tolerance
    with pytest.raises(InputError, match="give a new file"):
        ld_keras.describe(model, streets, path, max_depth_m=80)

"""Two-level training, on the smallest members there are."""

import json
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from ld_keras.cli import main
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.sample import name_hash
from ld_keras.data.splitting import two_levels
from ld_keras.ensemble.uncertainty import Members
from ld_keras.evaluation.scoring import score
from ld_keras.model_file import load_keras, open_model
from ld_keras.models.graph.frozen import frozen_parts
from ld_keras.run.fingerprint import identity
from ld_keras.run.folder import Run
from ld_keras.training.recorder import RunRecorder
from pi_runtime import InputError
from pi_runtime.inference.description import read_description
from tests.ld_keras.training.drills import history, weights
from tests.support import FIXTURES, save

RECIPE = """
width: 0.05
pretrained: false
input_size: [64, 192]
batch_size: 2
steps: 30
curriculum: [[1, 4, 5]]
members:
  - {model: pi, input_size: [32, 96], encoder_rate: 1}
  - {model: teacher, cached_views: 2}
mixer_steps: 20
mixer_batch_size: 2
mixer_cached_views: 2
"""


def train(folder, data, *arguments):
    with chdir(folder):
        main(["train", str(save("pair.yaml", RECIPE)), "--data", str(data), *arguments])


@pytest.fixture(scope="module")
def home(streets, tmp_path_factory):
    """A folder in which the ensemble has been trained, into runs/pair."""
    folder = tmp_path_factory.mktemp("ensemble")
    train(folder, streets)
    return folder


def member_runs(home):
    return [home / "runs/members" / row["run"] for row in Run(home / "runs/pair").report()["members"]]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("runs/members/*/model.keras")}


def test_the_members_weights_are_as_they_were_and_the_mixer_has_learnt(home):
    ensemble, _ = load_keras(home / "runs/pair/model.keras")
    for part, run in zip(frozen_parts(ensemble), member_runs(home), strict=True):
        alone = load_keras(run / "model.keras")[0].get_weights()
        assert sorted(each.tobytes() for each in part.get_weights()) == sorted(each.tobytes() for each in alone)
    assert np.abs(ensemble.get_layer("update").bias).min() > 0  # It began as zeros.
    assert len(history(home / "runs/pair")) == 20


def test_members_learn_under_the_curriculum_and_never_see_the_mixers_recordings(home, streets):
    dataset = open_dataset(streets)
    ours, mixers = ({name_hash(frame.recording) for frame in level.train} for level in two_levels(dataset))
    assert ours and mixers and not ours & mixers
    for run in member_runs(home):
        assert set(read_description(run / "model.keras").training_recordings) == ours
        assert {row["label_window"] for row in history(run)} == {"4", "1"}
    assert set(read_description(home / "runs/pair/model.keras").training_recordings) == ours | mixers
    assert {row["label_window"] for row in history(home / "runs/pair")} == {"1"}


def test_members_go_in_worst_first_by_their_rmse_on_the_mixers_share(home, streets):
    dataset = open_dataset(streets)
    share = replace(dataset, train=[], val=two_levels(dataset)[1].train)
    worse, better = (score(open_model(run), share)["rmse"] for run in member_runs(home))
    assert worse > better


def test_it_loads_scores_and_exports_like_any_model(home, streets):
    run, dataset = home / "runs/pair", open_dataset(streets)
    expected = Run(run).report()["abs_rel"]
    assert score(open_model(run), dataset)["abs_rel"] == pytest.approx(expected, rel=1e-4)
    main(["export", str(run), "--max-cost", "25"])
    assert score(open_model(run / "model.tflite"), dataset)["abs_rel"] == pytest.approx(expected, rel=0.25)
    assert not list(home.glob("runs/**/cache"))


def test_another_mixer_reuses_the_members_and_the_control_is_their_mean(home, streets):
    before = stamps(home)
    train(home, streets, "--run", "average", "--set", "mixer=average")
    assert stamps(home) == before and len(before) == 2
    sample = open_dataset(streets).val[0].load()
    members = Members(home / "average")
    each = members.metres(sample.rgb, sample.camera)
    for ours, run in zip(each, member_runs(home), strict=True):
        assert np.median(np.abs(ours / open_model(run).infer(sample.rgb, sample.camera).extended()[0] - 1)) < 0.02
    # On the output's own grid: between its points, a mean of interpolated logs is not the interpolated log of a mean.
    average, pixels = load_keras(home / "average/model.keras")[0], np.float32([cv2.resize(sample.rgb, (192, 64))] * 2)
    depths = [cv2.resize(part(pixels)[1].numpy()[0], (48, 16)) for part in frozen_parts(average)]
    np.testing.assert_allclose(average(pixels).numpy()[0, ..., 0], np.mean(depths, axis=0), rtol=1e-3)
    np.testing.assert_allclose(
        members.disagreement(sample.rgb, sample.camera), np.abs(np.log(each[0] / each[1])) / 2, atol=1e-5
    )
    with pytest.raises(InputError, match="has no members"):
        Members(member_runs(home)[0])


def test_a_member_from_another_machine_gives_the_same_ensemble(home, streets, tmp_path, capsys):
    there, here = tmp_path / "there", tmp_path / "here"
    train(shutil.copytree(streets, there), there, "--member", "2")
    assert [path.name.partition("-")[0] for path in there.glob("runs/members/*")] == ["teacher"]
    shutil.copytree(there / "runs/members", here / "runs/members")
    shutil.copytree(pi := next(home.glob("runs/members/pi-*")), here / "runs/members" / pi.name)
    before = stamps(here)
    train(here, streets)
    assert stamps(here) == before
    np.testing.assert_array_equal(weights(here / "runs/pair"), weights(home / "runs/pair"))
    train(here, streets, "--member", "1")
    assert "Member 1 is finished" in capsys.readouterr().err


def test_a_snapshot_goes_on_from_the_one_before_and_live_members_train_on_crops(streets):
    settings = (
        "members=[teacher,teacher] snapshots=true crop_size=[32,96] mixer=confidence mixer_cached_views=0 steps=4"
    )
    train(Path(), streets, "--set", settings)
    first, second = sorted(map(Run, Path().glob("runs/members/*")), key=lambda run: run.recipe().seed)
    assert (first.recipe().init_from, second.recipe().init_from) == (None, str(first.folder.resolve()))
    assert json.loads(Path("runs/pair/metrics.json").read_text())["non_finite_steps"] == 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("members=[pi]", "two members or more"),
        ("members=[pi,{steps: 3}]", "member 2 needs a model"),
        ("members=[pi,{model: pi, stpes: 3}]", "member 2: unknown key 'stpes'; did you mean 'steps'"),
        ("members=[pi,{model: pi, max_depth_m: 3}]", "member 2 cannot have a max_depth_m"),
        ("members=[pi,{model: pi, input_size: [64, 64]}]", "times one factor"),
        ("members=[pi,{model: pi, seed: 0}]", "repeats an earlier one"),
        ("members=[pi,teacher] snapshots=true", "snapshots are of one network"),
        ("members=[pi,teechur]", "not 'teechur'"),
        ("members=[pi,bts-conformer] width=1 pretrained=true", "not on huggingface.co"),
        ("encoder_weights={bts-volo: x}", "does not train"),
        ("encoder_weights={pi: x}", "x is not a file"),
        ("members=[teacher,pi] cached_views=1", "that of pi learns"),
        ("members=[pi,{model: [a]}] encoder_weights={pi: pair.yaml}", "member 2: model"),
        ("members=[] mixer=uniform", "lists no members"),
    ],
)
def test_a_mistake_is_named_before_anything_is_trained(settings, reason, streets):
    with pytest.raises(SystemExit, match=reason):
        train(Path(), streets, "--set", settings)
    assert not Path("runs").exists()


def stopped_at_the_mixer(home, streets, monkeypatch):
    """An ensemble's run on a copy of the data, with finished members and a checkpoint of its mixer."""
    data = shutil.copytree(streets, Path("data").resolve())
    shutil.copytree(home / "runs/members", "runs/members")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(RunRecorder, "finish", Mock(side_effect=KeyboardInterrupt))
        train(Path(), data)
    return data


def test_a_lost_file_does_not_cost_the_members(home, streets, monkeypatch):
    data = stopped_at_the_mixer(home, streets, monkeypatch)
    before, dataset = stamps(Path()), open_dataset(data)
    Path(two_levels(dataset)[1].train[0].name).unlink()
    # The loss may swap the members' ranks. Here it always does.
    order = [run.name for run in member_runs(home)]
    monkeypatch.setattr(
        "ld_keras.ensemble.training.ranked",
        lambda members, *_: sorted(members, key=lambda member: order.index(member.run.folder.name)),
    )
    train(Path(), data)
    assert stamps(Path()) == before and Run(Path("runs/pair")).finished


def test_a_mixer_does_not_go_on_with_other_data_or_members(home, streets, monkeypatch):
    data = stopped_at_the_mixer(home, streets, monkeypatch)
    before, lines = stamps(Path()), (data / "train.txt").read_text()
    save(data / "train.txt", lines.replace(" 120.9", " 150.9"))
    with pytest.raises(SystemExit, match="another camera"):
        train(Path(), data)
    assert stamps(Path()) == before
    save(data / "train.txt", lines)
    shutil.copy(*sorted(before, reverse=True))  # The teacher, over the other member.
    with pytest.raises(SystemExit, match="its members have changed"):
        train(Path(), data)


def test_other_pictures_under_the_same_names_are_other_data(streets):
    dataset, copy = open_dataset(streets), open_dataset(shutil.copytree(streets, "copy"))
    assert identity(dataset.train) == identity(copy.train)
    save(copy.train[0].name, 255 - copy.train[0].load().rgb)
    assert identity(dataset.train) != identity(copy.train)


def test_a_stored_ensemble_still_scores_what_it_did(streets):
    model = open_model(FIXTURES / "format1" / "ensemble")
    stored = model.description.scores["float32"]["abs_rel"]
    assert score(model, open_dataset(streets))["abs_rel"] == pytest.approx(stored, rel=1e-3)

"""A list's cameras and recordings, what is held out, and the formats of labels."""

import shutil
from pathlib import Path

import numpy as np
import OpenEXR
import pytest

from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.sample import Sample, Window
from ld_keras.data.survey import survey
from pi_runtime import Camera, InputError
from tests.support import photo, save

DRIVE = "2011_09_26_drive_0001_sync"


def listed(folder, label, size, focal_px):
    save(f"data/{folder}/rgb.png", np.zeros((*size[::-1], 3), np.uint8))
    save(f"data/{folder}/{label}.png", np.full(size[::-1], 2000, np.uint16))
    return save("data/val.txt", f"{folder}/rgb.png {folder}/{label}.png {focal_px}")


@pytest.mark.parametrize(
    ("folder", "label", "size", "focal_px", "centre"),
    [
        (DRIVE, "d", (1242, 375), 721.5377, (609.56, 172.85)),
        (DRIVE, "d", (1216, 352), 721.5377, (596.56, 149.85)),
        (DRIVE, "d", (621, 188), 360.77, (304.53, 86.41)),
        ("kitchen", "sync_depth_1", (640, 480), 518.8579, (325.58, 253.74)),
    ],
)
def test_a_list_gets_its_data_sets_principal_point_but_in_a_stored_run(folder, label, size, focal_px, centre):
    path = listed(folder, label, size, focal_px)
    camera = open_dataset(path).val[0].load().camera
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((focal_px, *centre), abs=0.01)
    assert open_dataset(path, as_in_format_1=True).val[0].load().camera == Camera.from_focal(focal_px, *size)


@pytest.mark.parametrize(
    ("folder", "label", "size", "focal_px", "right"),
    [("my_drive_1_sync", "d", (620, 188), 721.5377, "360.2"), ("hall", "sync_depth_1", (320, 240), 518.8579, "259.4")],
)
def test_resized_images_under_an_unchanged_list_are_refused(folder, label, size, focal_px, right):
    with pytest.raises(InputError, match=rf"rgb\.png.*If it was resized, list {right}"):
        open_dataset(listed(folder, label, size, focal_px)).val[0].check()


def write_recordings(names, folder="data"):
    for name in names:
        for index in range(3):
            save(f"{folder}/{name}/rgb/{index}.png", photo(16, 16))
            save(f"{folder}/{name}/depth/{index}.png", np.full((16, 16), 2000, np.uint16))
    save(f"{folder}/dataset.yaml", "fov_deg: 60\ndepth_unit_m: 0.001")
    return folder


def recordings(frames):
    return {frame.recording for frame in frames}


def test_a_moved_list_has_the_same_recordings_and_split():
    names = [f"scene{number}" for number in range(12)]
    Path(write_recordings(names), "dataset.yaml").unlink()
    save("data/train.txt", "".join(f"{name}/rgb/0.png {name}/depth/0.png 14\n" for name in names))
    here, there = (open_dataset(folder, 0.001) for folder in ("data", shutil.copytree("data", "far/away")))
    assert recordings(here.val) == recordings(there.val) < recordings(there.frames) == set(names)


@pytest.mark.parametrize("stem", ["day", "2027-03-", "run_"])
def test_a_new_recording_moves_no_other_across_the_split(stem):
    write_recordings([f"{stem}1"])
    train, val = set(), set()
    for number in range(2, 30):
        dataset = open_dataset(write_recordings([f"{stem}{number}"]))
        assert train <= recordings(dataset.train) and val <= recordings(dataset.val) and dataset.train and dataset.val
        train, val = recordings(dataset.train), recordings(dataset.val)
    assert 0.03 < len(val) / 29 < 0.35


@pytest.mark.parametrize(
    ("names", "val", "unused"),
    [
        (["train/a", "train/b", "val/c", "val/d"], {"val/c", "val/d"}, set()),
        (["train_set/a", "train_set/b", "val_set/c"], {"val_set/c"}, set()),
        (["Train", "Test"], {"Test"}, set()),
        (["train/a", "valid/b", "test/c"], {"valid/b"}, {"test/c"}),
    ],
)
def test_a_split_that_the_folders_state_is_kept(names, val, unused):
    dataset = open_dataset(write_recordings(names))
    assert (recordings(dataset.val), recordings(dataset.unused)) == (val, unused)
    assert recordings(dataset.train) == set(names) - val - unused


def test_the_trusted_region_ends_at_the_label_window():
    sample = Sample(photo(100, 100), np.ones((100, 100), "f"), Camera.from_focal(50, 100, 100), "")
    trusted = survey([sample], 10, Window(0, 0.5, 0.75, 1)).trusted
    assert (*trusted.azimuth_deg, trusted.elevation_deg[1]) == pytest.approx((-44.7, 26.1, -0.4), abs=0.1)


DEPTH = np.arange(1000, 1256).reshape(16, 16)


def write_exr(path, **channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, {k: np.float32(v) for k, v in channels.items()}).write(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda stem: save(f"{stem}.pgm", b"P5 16 16 4095\n" + DEPTH.astype(">u2").tobytes()),
        lambda stem: save(f"{stem}.PFM", b"Pf\n16 16\n-1.0\n" + DEPTH[::-1].astype("<f4").tobytes()),
        lambda stem: write_exr(f"{stem}.exr", Z=DEPTH, R=0 * DEPTH),
        lambda stem: write_exr(f"{stem}.exr", R=DEPTH, G=DEPTH, B=DEPTH, A=0 * DEPTH),
    ],
)
def test_pgm_pfm_and_exr_depth_is_read(write):
    for path in list(Path(write_recordings(["a"])).glob("a/depth/*")):
        path.unlink()
        write(str(path.with_suffix("")))
    frame = open_dataset("data").frames[0]
    frame.check()
    np.testing.assert_allclose(frame.load().depth_m, DEPTH / 1000, rtol=1e-6)


def test_labels_in_an_unknown_format_are_named():
    for path in list(Path(write_recordings(["a"])).glob("a/depth/*")):
        path.rename(path.with_suffix(".raw"))
    with pytest.raises(InputError, match=r"depth/\d\.raw: not a format.*\.exr"):
        open_dataset("data")


@pytest.mark.parametrize(("name", "advice"), [("drive.MP4", "UNLABELLED"), ("drive.bag", "ROS bag")])
def test_a_video_or_a_bag_is_told_what_it_is(name, advice):
    with pytest.raises(InputError, match=advice):
        open_dataset(save(name, bytes(range(256))))

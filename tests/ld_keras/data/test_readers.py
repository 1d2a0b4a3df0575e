import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ld_keras.data.checks import check_files, trainable
from ld_keras.data.inspection import inspect
from ld_keras.data.readers import kitti
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.readers.text import pair_by_time
from ld_keras.run.fingerprint import change_since, fingerprint
from pi_runtime import InputError
from tests.ld_keras.data import layouts
from tests.ld_keras.data.layouts import CAMERA_YAML, LAYOUTS, METRES, RGB, TEST_DRIVE, TRAIN_DRIVES, units, write
from tests.support import mutations, save

TEXT_FILES = {
    "bts_lists": ["train.txt"],
    "kitti_scans": ["raw/2011_09_26/calib_cam_to_cam.txt", "raw/2011_09_26/calib_velo_to_cam.txt"],
    "nyu_dense_depth": ["data/nyu2_train.csv"],
    "sun": ["kv1/b3dodata/img_0063/intrinsics.txt"],
    "tum": ["fr1_xyz/rgb.txt"],
    "own_bin": ["dataset.yaml"],
    "own_timed": ["dataset.yaml"],
}
BINARY_FILES = {
    "own_png": ["monday/depth/7.png"],
    "own_npy": ["monday/depth_7.npy"],
    "own_bin": ["monday/lidar/7.bin"],
    "own_ply": ["monday/lidar/7.ply"],
    "own_pcd": ["monday/lidar/7.pcd"],
    "tfds": ["depth_pairs/1.0.0/depth_pairs-train.tfrecord-00000-of-00001"],
}


def ready_for_training(dataset):
    check_files(dataset := trainable(dataset), 80)
    return dataset


def check_samples(dataset):
    assert (len(dataset.train), len(dataset.val)) == (2, 1)
    for frame in dataset.frames:
        sample = frame.load()
        assert sample.rgb.dtype == np.uint8 and sample.depth_m.dtype == np.float32
        assert frame.name.lower().endswith("jpg") or (sample.rgb == RGB).all()
        assert sample.depth_m == pytest.approx(METRES, abs=1e-5)
        assert sample.camera.fx == pytest.approx(51, abs=1.6) and sample.recording == frame.recording


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_samples(layout):
    check_samples(ready_for_training(open_dataset(write(layout))))


@pytest.mark.parametrize("layout", TEXT_FILES)
def test_text_files_read_alike_as_windows_saves_them(layout):
    root = write(layout)
    for name in TEXT_FILES[layout]:
        text = (root / name).read_text().replace("/", "\\").replace("\n", "\r\n\r\n")
        save(root / name, "\ufeff" + text.replace(" ", "\t"))
    check_samples(open_dataset(root))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("layout", "name"),
    [(layout, name) for files in (TEXT_FILES, BINARY_FILES) for layout in files for name in files[layout]],
)
def test_any_damage_gives_samples_or_a_clear_error(layout, name):
    root = write(layout)
    original = (root / name).read_bytes()
    for head in mutations(original[:400], 80):
        save(root / name, head + original[400:] * (len(head) > 300))
        try:
            samples = [frame.load() for frame in open_dataset(root).frames]
        except InputError as error:
            assert str(root) in str(error)
            continue
        assert all(np.isfinite(sample.depth_m).all() and sample.depth_m.min() >= 0 for sample in samples)


@pytest.mark.parametrize("layout", ["kitti_scans", "kitti_annotated", "kitti_selection"])
def test_eigen_test_drives_stay_out_of_training_and_the_report_says_what_it_is_not(layout):
    dataset = open_dataset(write(layout))
    assert [frame.recording for frame in dataset.val] == [TEST_DRIVE] and kitti.NOT_THE_BENCHMARK in dataset.notes


def test_a_partial_kitti_tree_counts_what_is_missing():
    next(write("kitti_annotated").rglob("*.JPG")).unlink()
    dataset = open_dataset("data")
    assert len(dataset.train) == len(dataset.missing_train) == 1 and "1 frames are left out" in dataset.notes[-1]


def test_bts_lists_work_as_they_are_on_a_kitti_download():
    line = "2011_09_26/{0}/image_02/data/0000000005.png {0}/proj_depth/groundtruth/image_02/0000000005.png 50\n".format
    save("train.txt", "".join(map(line, TRAIN_DRIVES)))
    save("test.txt", line(TEST_DRIVE))
    check_samples(open_dataset(write("kitti_annotated"), None, "train.txt", "test.txt"))
    save("test.txt", f"2011_09_26/{TEST_DRIVE}/image_02/data/0000000005.png None 50")
    assert not open_dataset("data", None, None, "test.txt").val[0].load().depth_m.any()


def test_a_list_of_unknown_labels_needs_a_stated_unit():
    save(write("own_png") / "val.txt", "monday/rgb/7.PNG monday/depth/7.png 50")
    with pytest.raises(InputError, match=r"val\.txt, line 1.*unit is not known"):
        open_dataset("data/val.txt")
    assert open_dataset("data/val.txt", 0.002).val[0].load().depth_m.max() == pytest.approx(4)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(RGB).save(path, exif=exif)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("monday/depth/7.png", RGB, "a colour picture of depth"),
        ("monday/depth/7.png", units(25, np.uint8), "an 8-bit picture of depth"),
        ("monday/depth/7.png", units(1000)[:24, :32], "is 32x24"),
        ("monday/depth/7.png", units(100), "8-bit picture of depth saved with 16"),
        ("monday/depth/7.npy", METRES, "could both be"),
        ("monday/rgb/7.PNG", turned, "rotation tag"),
        ("dataset.yaml", CAMERA_YAML, "add depth_unit_m"),
        ("dataset.yaml", "depth_unit_m: 0.001", "exactly one of camera"),
        ("dataset.yaml", CAMERA_YAML + "depth_unit: 0.001", "did you mean 'depth_unit_m'"),
        ("dataset.yaml", CAMERA_YAML + "depth_unit_m: 0.001\nvalidation: [friday]", "the recordings are"),
    ],
)
def test_what_would_be_misread_is_refused_before_the_first_step(name, content, reason):
    path = write("own_png") / name
    content(path) if callable(content) else save(path, content)
    with pytest.raises(InputError, match=reason) as refusal:
        ready_for_training(open_dataset("data"))
    assert path.name in str(refusal.value)


@pytest.mark.parametrize("unit_m", [1, 1e-6])
def test_a_unit_that_puts_the_labels_out_of_range_is_a_problem(unit_m):
    (problem,) = inspect(open_dataset(write("own_png"), unit_m), 80).problems
    assert "7.PNG" in problem and "unit is wrong" in problem


@pytest.mark.parametrize("layout", ["own_ply", "own_ply_ascii", "own_pcd", "own_pcd_ascii"])
def test_a_cloud_that_is_cut_short_is_refused(layout):
    path = next(write(layout).glob("monday/lidar/*"))
    content = path.read_bytes()
    save(path, content[: content.index(b"\n", 5000) + 1] if "ascii" in layout else content[:-1200])
    assert str(path) in inspect(open_dataset("data"), 80).problems[0]


def test_a_bin_of_another_width_is_refused():
    save(write("own_bin") / "dataset.yaml", CAMERA_YAML + layouts.FORWARD_LEFT_UP + "depth_unit_m: 1")
    save("data/monday/lidar/7.bin", np.pad(layouts.scan()[:3000], ((0, 0), (0, 2)), constant_values=9).tobytes())
    assert any("look 5 values wide" in problem for problem in inspect(open_dataset("data"), 80).problems)


@pytest.mark.parametrize(
    "rows", ["[[0, 1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0]]", "[0, -1, 0, 80, 0, 0, -1, 0, 1, 0, 0, 0]", "null"]
)
def test_extrinsics_that_mirror_are_in_millimetres_or_are_absent_are_refused(rows):
    save(write("own_ply") / "dataset.yaml", f"{CAMERA_YAML}depth_unit_m: 1\nlidar_to_camera: {rows}")
    with pytest.raises(InputError, match="lidar_to_camera"):
        open_dataset("data")


@pytest.mark.parametrize("seed", range(10))
def test_pairing_by_time_matches_a_brute_force_search(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.uniform(0, 3, 90), rng.uniform(0, 3, 30)
    gaps = np.abs(first[:, None] - second)
    expected = {
        (i, j) for i, j in np.argwhere(gaps <= 0.02).tolist() if gaps[i, j] == gaps[i].min() == gaps[:, j].min()
    }
    assert set(pair_by_time(first.tolist(), second.tolist(), 0.02)) == expected != set()


def test_one_recording_in_another_unit_is_refused():
    (write("own_png") / "monday/depth/7.png").unlink()
    save("data/monday/depth/7.npy", METRES)
    with pytest.raises(InputError, match=r"monday.*most labels of its recording"):
        ready_for_training(open_dataset("data"))


@pytest.mark.parametrize("path", ["{day}/{side}/{kind}/1.png", "{kind}/{day}/{side}/1.png"])
def test_a_rigs_two_cameras_are_one_recording_and_folder_names_stay_text(path):
    for day, side in itertools.product(("010", "8", "2024-05-01"), ("left", "right")):
        save("data/" + path.format(day=day, side=side, kind="rgb"), RGB)
        save("data/" + path.format(day=day, side=side, kind="depth"), units(1000))
    save("data/dataset.yaml", CAMERA_YAML + "depth_unit_m: 0.001\nvalidation: [010, 2024-05-01]")
    dataset = open_dataset("data")
    assert [frame.recording for frame in dataset.train] == ["8", "8"] and len(dataset.val) == 4


def test_a_listed_path_that_fits_two_recordings_is_refused():
    save(write("own_png") / "val.txt", "rgb/7.PNG depth/7.png 50")
    with pytest.raises(InputError, match="monday and in"):
        open_dataset("data/val.txt", 0.001)


def test_a_continued_run_survives_a_lost_file_but_not_another_unit_or_other_frames():
    stored = json.loads(json.dumps(fingerprint(open_dataset(write("own_png")))))
    assert "other labels" in change_since(stored, open_dataset("data", unit_m=0.002))
    dataset = open_dataset("data")
    assert change_since(stored, replace(dataset, train=dataset.train[:1], val=dataset.train[1:]))
    assert change_since(stored, replace(dataset, train=dataset.train[:1])) is None
    save(dataset.train[0].name, b"")
    assert change_since(stored, dataset) is None

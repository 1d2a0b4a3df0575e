import json
from pathlib import Path

import pytest

from ld_keras.cli import main
from ld_keras.data.inspection import inspect
from ld_keras.data.readers.kitti import EIGEN_TEST_DRIVES
from ld_keras.data.readers.sources import open_dataset
from tests.ld_keras.data.layouts import RGB, units, write
from tests.support import save


def test_it_says_what_it_found_and_absent_files_are_no_failure(capsys):
    save(write("bts_lists") / "sync/office_0001/sync_depth_00045.png", units(0))
    Path("data/sync/kitchen_0028b/rgb_00045.png").unlink()
    main(["inspect", "data"])
    printed = " ".join(capsys.readouterr().out.split())
    for fact in ("BTS lists", "2: 1 training, 1 validation", "64x48, focal 50.0 px", "50%: 2 m"):
        assert fact in printed
    assert (
        "office_0001/rgb_00045.png missing files" in printed and "kitchen_0028b/rgb_00045.jpg problems none" in printed
    )
    assert {path.name for path in Path("inspection").iterdir()} == {"labels.png", "syllabuses.png"}


def test_it_fails_when_a_file_would_be_misread_or_none_can_be_read():
    for path in write("nyu_bts").rglob("sync_depth*"):
        save(path, RGB)
    with pytest.raises(SystemExit, match=r"sync_depth_00045\.png: a colour picture"):
        main(["inspect", "data"])
    save("empty/val.txt", "a/rgb_1.jpg a/sync_depth_1.png 500")
    with pytest.raises(SystemExit, match="no frame is readable"):
        main(["inspect", "empty"])


@pytest.mark.parametrize(
    ("folder", "layout", "frames", "median_m"),
    [
        ("kitti-mini", "BTS lists", 245, (8, 20)),
        ("nyu-mini", "BTS lists", 795, (2, 3)),
        ("sunrgbd-mini", "SUN RGB-D", 30, (1.5, 4)),
        ("native/kitti", "KITTI raw", 1, (8, 25)),
        ("native/sunrgbd", "SUN RGB-D", 2, (1, 4)),
        ("native/tum", "TUM RGB-D", 4, (0.7, 2)),
        ("native/realsense", "own recordings", 2, (0.4, 2)),
    ],
)
def test_real_data_reads_without_problems(real_data, folder, layout, frames, median_m):
    source = real_data / folder
    if "realsense" in folder:
        source = save("dataset.yaml", f"root: {source}\nfocal_px: 613\ndepth_unit_m: 0.001")
    found = inspect(open_dataset(source), 80)
    depths = sorted(depth for reading in found.readings for depth in reading.depths_m)
    assert (found.dataset.layout, len(found.labelled), found.problems) == (layout, frames, [])
    assert median_m[0] < depths[len(depths) // 2] < median_m[1]


def test_a_test_set_is_scored_whole_by_a_model_that_never_saw_it(tiny_model):
    main(["evaluate", str(tiny_model), "--data", str(write("sun")), "--json", "report.json"])
    report = json.loads(Path("report.json").read_text())
    assert (report["frames_scored"], report["protocol"], report["notes"]) == (3, "sunrgbd", [])


def test_the_published_lists_parse_and_name_our_eigen_test_drives(real_data):
    lists = real_data / "native/lists"
    kitti = open_dataset(
        real_data / "native/kitti",
        None,
        *(str(lists / f"eigen_{part}_files_with_gt.txt") for part in ("train", "test")),
    )
    assert (len(kitti.train) + len(kitti.missing_train), len(kitti.missing_val)) == (23158, 697)
    assert {line.split("/")[1] for line in (lists / "eigen_test_files_with_gt.txt").open()} == EIGEN_TEST_DRIVES
    assert len(open_dataset(lists / "nyudepthv2_test_files_with_gt.txt").missing_val) == 654

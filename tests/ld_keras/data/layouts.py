"""Each layout written in its own format, from its documentation. Every label is 2 m, but for a hole at the top left."""

from pathlib import Path

import h5py
import numpy as np
import scipy.io

from tests.support import photo, save

RGB = photo(48, 64)
METRES = np.full((48, 64), 2, np.float32)
METRES[0, :3] = 0
MATRIX = "50 0 31 0 50 23 0 0 1"
CAMERA_YAML = "camera: {fx: 50, fy: 50, cx: 31, cy: 23, width: 64, height: 48}\n"
TRAIN_DRIVES, TEST_DRIVE = ("2011_09_26_drive_0001_sync", "2011_09_26_drive_0005_sync"), "2011_09_26_drive_0002_sync"
FORWARD_LEFT_UP = "lidar_to_camera: [[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0]]\n"


def units(per_metre, dtype=np.uint16):
    return np.round(METRES * per_metre).astype(dtype)


def scan():
    """METRES as points of (forward, left, up)."""
    rows, columns = np.nonzero(METRES)
    return np.stack([np.full(rows.size, 2), (31 - columns) / 25, (23 - rows) / 25], axis=1).astype(np.float32)


def kitti_scans(root):
    cameras = "".join(f"S_rect_0{n}: 6.4e+01 4.8e+01\nP_rect_0{n}: 50 0 31 25 0 50 23 0 0 0 1 0\n" for n in (2, 3))
    save(
        root / "raw/2011_09_26/calib_cam_to_cam.txt",
        f"calib_time: 09-Jan-2012 13:57:47\nR_rect_00: 1 0 0 0 1 0 0 0 1\n{cameras}",
    )
    save(root / "raw/2011_09_26/calib_velo_to_cam.txt", "R: 0 -1 0 0 0 -1 1 0 0\nT: -0.5 0 0\n")
    for drive in (*TRAIN_DRIVES, TEST_DRIVE):
        folder = root / "raw/2011_09_26" / drive
        save(folder / f"image_02/data/0000000005.{'JPG' if drive == TRAIN_DRIVES[1] else 'png'}", RGB)
        save(folder / "velodyne_points/data/0000000005.bin", np.pad(scan(), ((0, 0), (0, 1))).tobytes())


def kitti_annotated(root):
    kitti_scans(root)
    for path in root.rglob("*.bin"):
        path.unlink()
    for drive in (*TRAIN_DRIVES, TEST_DRIVE):
        save(root / f"data_depth_annotated/train/{drive}/proj_depth/groundtruth/image_02/0000000005.png", units(256))


def kitti_selection(root):
    for drive in (*TRAIN_DRIVES, TEST_DRIVE):
        folder, tail = root / "depth_selection/val_selection_cropped", "0000000005_image_02"
        save(folder / f"image/{drive}_image_{tail}.png", RGB)
        save(folder / f"groundtruth_depth/{drive}_groundtruth_depth_{tail}.png", units(256))
        save(folder / f"intrinsics/{drive}_image_{tail}.txt", MATRIX)


def nyu_bts(root):
    for scene in ("sync/kitchen_0028b", "sync/office_0001", "official_splits/test/bathroom"):
        save(root / scene / "rgb_00045.png", RGB)
        save(root / scene / "sync_depth_00045.png", units(1000))


def bts_lists(root):
    nyu_bts(root)
    line = "{0}/rgb_00045.jpg {0}/sync_depth_00045.png 50\n".format
    save(root / "train.txt", line("/kitchen_0028b") + line("/office_0001"))
    save(root / "val.txt", line("bathroom"))


def nyu_dense_depth(root):
    rows = [f"data/nyu2_train/{scene}_out/1.jpg,data/nyu2_train/{scene}_out/1.png" for scene in ("kitchen", "office")]
    test = "data/nyu2_test/00000_colors.png,data/nyu2_test/00000_depth.png"
    for row, label in (*((row, units(25.5, np.uint8)) for row in rows), (test, units(1000))):
        save(root / row.split(",")[0], RGB)
        save(root / row.split(",")[1], label)
    save(root / "data/nyu2_train.csv", "\n".join(rows))
    save(root / "data/nyu2_test.csv", test)


def nyu_fast_depth(root):
    for scene in ("train/kitchen", "train/office", "val/official"):
        with h5py.File(save(root / f"nyudepthv2/{scene}/00001.h5", b""), "w") as file:
            file["rgb"], file["depth"] = RGB.transpose(2, 0, 1), METRES


def nyu_mat(root):
    with h5py.File(save(root / "nyu_depth_v2_labeled.mat", b""), "w", userblock_size=512) as file:
        file["images"], file["depths"] = np.stack([RGB.T] * 3), np.stack([METRES.T] * 3)
        names = [
            file.create_dataset(f"#refs#/{name}", data=np.array([[ord(letter)] for letter in name], "u2"))
            for name in ("a1", "b2", "c3")
        ]
        file.create_dataset("scenes", data=[[name.ref for name in names]], dtype=h5py.ref_dtype)
    scipy.io.savemat(root / "splits.mat", {"trainNdxs": [[1], [3]], "testNdxs": [[2]]})


def sun(root):
    millimetres = units(1000)
    for frame in ("kv1/b3dodata/img_0063", "kv2/kinect2data/000002", "realsense/lg/2014"):
        save(root / frame / "image/0000103.png", RGB)
        save(root / frame / "depth/0000103.png", millimetres << 3 | millimetres >> 13)
        save(root / frame / "depth_bfx/0000103.png", millimetres * 0 + 1)
        save(root / frame / "intrinsics.txt", "50 0 31\n0 50 23\n0 0 1\n")


def tum(root):
    for recording in ("fr1_xyz", "fr2_desk", "fr3_long"):
        save(root / recording / "rgb/10.00.png", RGB)
        save(root / recording / "depth/10.01.png", units(5000))
        save(root / recording / "rgb.txt", "# color images\n10.00 rgb/10.00.png\n10.50 rgb/10.50.png\n")
        save(root / recording / "depth.txt", "# depth maps\n9.98 depth/9.98.png\n10.01 depth/10.01.png\n")


def own(root, label_name, label, settings):
    for recording in ("monday", "tuesday", "wednesday"):
        save(root / recording / "rgb/7.PNG", RGB)
        save(root / recording / label_name, label)
    save(root / "dataset.yaml", CAMERA_YAML + settings)


def ply(binary):
    form = "binary_little_endian" if binary else "ascii"
    header = f"ply\nformat {form} 1.0\nelement vertex {len(scan())}\n"
    header += "property float x\nproperty float y\nproperty float z\nend_header\n"
    return header.encode() + _rows(binary)


def pcd(binary):
    header = (
        f"# .PCD v0.7\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH {len(scan())}\nHEIGHT 1\n"
        f"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(scan())}\nDATA {'binary' if binary else 'ascii'}\n"
    )
    return header.encode() + _rows(binary)


def _rows(binary):
    return scan().tobytes() if binary else "".join(f"{x} {y} {z}\n" for x, y, z in scan()).encode()


def tensorflow_datasets(root, name="depth_pairs", file_format="tfrecord"):
    import tensorflow_datasets as tfds

    features = {
        "image": tfds.features.Image(shape=RGB.shape),
        "depth": tfds.features.Tensor(shape=METRES.shape, dtype=np.float16),
    }
    example = {"image": RGB, "depth": METRES.astype(np.float16)}
    tfds.dataset_builders.store_as_tfds_dataset(
        name=name,
        version="1.0.0",
        features=tfds.features.FeaturesDict(features),
        split_datasets={"train": [(0, example), (1, example)], "validation": [(0, example)]},
        data_dir=root,
        file_format=file_format,
    )
    if name != "nyu_depth_v2":
        save(root / "dataset.yaml", CAMERA_YAML + "depth_unit_m: 1")


_METRES, _CLOUD = "depth_unit_m: 1\n", "depth_unit_m: 1\n" + FORWARD_LEFT_UP
LAYOUTS = {
    **{
        write.__name__: write
        for write in (
            kitti_scans,
            kitti_annotated,
            kitti_selection,
            bts_lists,
            nyu_bts,
            nyu_dense_depth,
            nyu_fast_depth,
            nyu_mat,
            sun,
            tum,
        )
    },
    "tfds": tensorflow_datasets,
    "tfds_array_record": lambda root: tensorflow_datasets(root, file_format="array_record"),
    "tfds_nyu": lambda root: tensorflow_datasets(root, "nyu_depth_v2"),
    "own_png": lambda root: own(root, "depth/7.png", units(1000), "depth_unit_m: 1e-3"),
    "own_npy": lambda root: own(root, "depth_7.npy", np.where(METRES > 0, METRES, np.nan)[..., None], _METRES),
    "own_tiff": lambda root: own(root, "7-depth.TIFF", METRES, _METRES),
    "own_timed": lambda root: own(
        root, "z/7.01.png", units(1000), "depth_unit_m: 0.001\npair_by: timestamp\nlabels: z\\*.png"
    ),
    "own_bin": lambda root: own(root, "lidar/7.bin", scan().tobytes(), _CLOUD + "bin_columns: 3"),
    "own_ply": lambda root: own(root, "lidar/7.ply", ply(True), _CLOUD),
    "own_ply_ascii": lambda root: own(root, "lidar/7.ply", ply(False), _CLOUD),
    "own_pcd": lambda root: own(root, "lidar/7.pcd", pcd(True), _CLOUD),
    "own_pcd_ascii": lambda root: own(root, "lidar/7.pcd", pcd(False), _CLOUD),
}


def write(layout):
    LAYOUTS[layout](root := Path("data").resolve())
    return root

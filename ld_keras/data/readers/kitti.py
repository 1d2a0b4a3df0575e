"""KITTI: raw drives with annotated depth or Velodyne scans, and the depth benchmark's validation selection."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ld_keras.data.readers.clouds import Cloud
from ld_keras.data.readers.files import DepthMap, FilePair, Rig, naming
from ld_keras.data.readers.text import lines, numbers
from ld_keras.data.readers.tree import Tree
from ld_keras.data.sample import Dataset, Frame
from pi_runtime import Camera, InputError
from pi_runtime.capture.images import IMAGE_SUFFIXES
from pi_runtime.files import read_text
from pi_runtime.geometry.calibration import Lens
from pi_runtime.geometry.calibration_files import Unsized

DRIVE = re.compile(r"[^/]*?_drive_[^/]*?_sync")
ANNOTATED = DepthMap(1 / 256)
EIGEN_TEST_FRAMES = 697
NOT_THE_BENCHMARK = "These are not the 697 Eigen test frames, so the scores do not compare with published ones."

# KITTI's own train/ folder holds most of these.
_EIGEN_TEST = {
    "09_26": (2, 9, 13, 20, 23, 27, 29, 36, 46, 48, 52, 56, 59, 64, 84, 86, 93, 96, 101, 106, 117),
    "09_28": (2,),
    "09_29": (71,),
    "09_30": (16, 18, 27),
    "10_03": (27, 47),
}
EIGEN_TEST_DRIVES = frozenset(f"2011_{day}_drive_{n:04d}_sync" for day, drives in _EIGEN_TEST.items() for n in drives)

# Each day's rectified colour cameras. The left and the right one have the same intrinsics.
CAMERAS = {
    "2011_09_26": Camera(721.5377, 721.5377, 609.5593, 172.854, 1242, 375),
    "2011_09_28": Camera(707.0493, 707.0493, 604.0814, 180.5066, 1224, 370),
    "2011_09_29": Camera(718.3351, 718.3351, 600.3891, 181.5122, 1238, 374),
    "2011_09_30": Camera(707.0912, 707.0912, 601.8873, 183.1104, 1226, 370),
    "2011_10_03": Camera(718.856, 718.856, 607.1928, 185.2157, 1241, 376),
}
BENCHMARK_CROP = (1216, 352)  # The middle columns and the bottom rows.


def camera_of(drive: str, focal_px: float) -> Camera | None:
    """By the drive's day or, if it was renamed, by its focal length."""
    same_focal = (camera for camera in CAMERAS.values() if abs(camera.fx - focal_px) < 0.01)
    return CAMERAS.get(drive[:10]) or next(same_focal, None)


def read_intrinsics(path: Path) -> Lens:
    """A file of a 3x3 camera matrix, which stands beside its one frame."""
    fx, _, cx, _, fy, cy, *_ = numbers(read_text(path), 9, path)
    return Unsized((fx, fy, cx, cy)).at


def read_calibration(day: Path, camera: int, with_lidar: bool) -> tuple[Camera, np.ndarray | None]:
    """A rectified camera of one day's rig, and the [R|t] from the Velodyne to it."""
    cameras = day / "calib_cam_to_cam.txt"
    projection = _entry(cameras, f"P_rect_0{camera}", 3, 4)
    width, height = _entry(cameras, f"S_rect_0{camera}", 2).round().astype(int).tolist()
    with naming(str(cameras)):
        rectified = Unsized(tuple(projection[(0, 1, 0, 1), (0, 1, 2, 2)].tolist())).at(width, height)
    if not with_lidar:
        return rectified, None
    lidar = day / "calib_velo_to_cam.txt"
    to_camera = _entry(cameras, "R_rect_00", 3, 3) @ np.hstack([_entry(lidar, "R", 3, 3), _entry(lidar, "T", 3, 1)])
    to_camera[:, 3] += np.linalg.solve(rectified.matrix, projection[:, 3])  # P = K [I | t], t being from camera 0.
    return rectified, to_camera


def _entry(path: Path, key: str, *shape: int) -> np.ndarray:
    for where, line in lines(path):
        name, _, values = line.partition(":")  # The first colon: the date line has more.
        if name.strip() == key:
            return np.array(numbers(values, int(np.prod(shape)), where)).reshape(shape)
    raise InputError(f"{path}: it has no line `{key}:`")


def read_raw(tree: Tree) -> Dataset | None:
    """A drive's labels are its annotated depth if that was downloaded, and else its projected scans."""
    drives = [folder for folder in tree.folders if DRIVE.fullmatch(folder.name)]
    raw = {drive.name: drive for drive in drives if any(drive / f"image_0{n}/data" in tree.folders for n in (2, 3))}
    annotated = {drive.name: drive for drive in drives if drive / "proj_depth/groundtruth" in tree.folders}
    if not raw and not annotated:
        return None
    calibration = cache(read_calibration)
    frames, missing, scanned = list[Frame](), list[str](), set[str]()
    for name in sorted(raw.keys() | annotated.keys()):
        drive, of_drive = raw.get(name, tree.root / name[:10] / name), []
        for camera in (2, 3):
            image_folder = drive / f"image_0{camera}/data"
            images = tree.files(image_folder, IMAGE_SUFFIXES)
            if name in annotated:
                label_folder = annotated[name] / f"proj_depth/groundtruth/image_0{camera}"
                labels = tree.files(label_folder, frozenset({".png"}))
                missing += [f"{image_folder}/{stem}.png" for stem in labels if stem not in images]
            else:
                label_folder = drive / "velodyne_points/data"
                labels = tree.files(label_folder, frozenset({".bin"}))
                missing += [f"{label_folder}/{stem}.bin" for stem in images if stem not in labels]
            if stems := [stem for stem in labels if stem in images]:
                lens, to_camera = calibration(drive.parent, camera, name not in annotated)
                label_format = ANNOTATED if to_camera is None else Cloud(to_camera)
                rig = Rig(lens.for_frame, label_format, str(image_folder), str(label_folder))
                of_drive += [FilePair(rig, name, images[stem], labels[stem]) for stem in stems]
                scanned.update([name] if to_camera is not None else [])
        frames += sorted(of_drive, key=lambda frame: frame.image)  # In time order across the two cameras.
    notes = (NOT_THE_BENCHMARK, *[f"{len(scanned)} drives are labelled by raw Velodyne scans."] * bool(scanned))
    return Dataset(
        "KITTI raw", frames, [], protocol="kitti-garg", missing_train=missing, held_out=EIGEN_TEST_DRIVES, notes=notes
    )


def read_selection(tree: Tree) -> Dataset | None:
    """`val_selection_cropped`. Its frames are cropped already, so no protocol's crop applies."""
    folders = [folder.parent for folder in tree.folders if folder.name == "groundtruth_depth"]
    if not folders or folders[0] / "intrinsics" not in tree.folders:
        return None
    folder, frames, missing = folders[0], list[Frame](), list[str]()
    images = tree.files(folder / "image", IMAGE_SUFFIXES)
    for label_stem, label in tree.files(folder / "groundtruth_depth", frozenset({".png"})).items():
        stem = label_stem.replace("groundtruth_depth", "image")
        if stem not in images:
            missing.append(f"{folder}/image/{stem}.png")
            continue
        lens = read_intrinsics(folder / "intrinsics" / f"{stem}.txt")
        rig = Rig(lens, ANNOTATED, str(folder / "image"), str(folder / "groundtruth_depth"))
        frames.append(FilePair(rig, stem.partition("_image_")[0], images[stem], label))
    dataset = Dataset("KITTI val_selection_cropped", frames, [], missing_val=missing, notes=(NOT_THE_BENCHMARK,))
    return replace(dataset, held_out=EIGEN_TEST_DRIVES, is_test_set=True)

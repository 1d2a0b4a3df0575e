"""SUN RGB-D and TUM RGB-D."""

from pathlib import Path

from ld_keras.data.readers.files import DepthMap, FilePair, Rig
from ld_keras.data.readers.kitti import read_intrinsics
from ld_keras.data.readers.text import lines, numbers, pair_by_time
from ld_keras.data.readers.tree import Tree
from ld_keras.data.sample import Dataset, Frame
from pi_runtime import Camera, InputError
from pi_runtime.capture.images import IMAGE_SUFFIXES

_SUN_DEPTH = DepthMap(0.001, rotated_bits=3)
_TUM_DEPTH = DepthMap(1 / 5000)
_TUM_CAMERA = Camera(525, 525, 319.5, 239.5, 640, 480)  # The ROS default, to which its depth is registered.
_TUM_MAX_GAP_S = 0.02


def read_sun(tree: Tree) -> Dataset | None:
    """A folder for each frame. The label is `depth/`, the sensor's; `depth_bfx/` is filled in."""
    frames, missing = list[Frame](), list[str]()
    for intrinsics in tree.named("intrinsics.txt"):
        folder = intrinsics.parent
        if folder.name == "fullres" or not {folder / "image", folder / "depth"} & tree.folders.keys():
            continue
        images, labels = (list(tree.files(folder / part, IMAGE_SUFFIXES).values()) for part in ("image", "depth"))
        if len(images) > 1 or len(labels) > 1:
            return None  # A recording with these names, which has no claim to SUN's bit rotation.
        if not images or not labels:
            missing.append(str(folder / ("depth" if images else "image")))
            continue
        rig = Rig(read_intrinsics(intrinsics), _SUN_DEPTH, str(folder / "image"), str(folder / "depth"))
        recording = folder.parent if "sun3ddata" in folder.parts and folder != tree.root else folder
        frames.append(FilePair(rig, tree.relative(recording), images[0], labels[0]))
    if not frames:
        return None
    has_nyu = any("NYUdata" in frame.name for frame in frames)
    notes = ("Its kv1/NYUdata frames are NYU's, so a model trained on NYU has seen some of these scenes.",) * has_nyu
    return Dataset(
        "SUN RGB-D", frames, [], protocol="sunrgbd", missing_val=missing, is_test_set=True, held_out=(), notes=notes
    )


def read_tum(tree: Tree) -> Dataset | None:
    """A folder for each recording, whose colour and depth have their own timestamps."""
    image_lists, label_lists = ({path.parent: path for path in tree.named(name)} for name in ("rgb.txt", "depth.txt"))
    folders = [folder for folder in image_lists if folder in label_lists]
    frames, missing = list[Frame](), list[str]()
    for folder in folders:
        rig = Rig(_TUM_CAMERA.for_frame, _TUM_DEPTH, str(folder), str(folder))
        image_times, images = _timed_files(image_lists[folder])
        label_times, labels = _timed_files(label_lists[folder])
        for image, label in pair_by_time(image_times, label_times, _TUM_MAX_GAP_S):
            if absent := [name for name in (images[image], labels[label]) if not (folder / name).is_file()]:
                missing.append(str(folder / absent[0]))
            else:
                frames.append(FilePair(rig, tree.relative(folder), images[image], labels[label]))
    return Dataset("TUM RGB-D", frames, [], missing_train=missing, held_out=()) if folders else None


def _timed_files(path: Path) -> tuple[list[float], list[str]]:
    times, names = [], []
    for where, line in lines(path):
        time_s, *name = line.split(maxsplit=1)
        if not name or len(name[0]) > 255:
            raise InputError(f"{where}: expected `timestamp filename`, not {line[:120]!r}")
        times += numbers(time_s, 1, where)
        names += name
    return times, names

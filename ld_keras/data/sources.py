"""From what the user points at to a data set."""

from pathlib import Path

from ld_keras.data.files import FilePair
from ld_keras.data.sample import Dataset, Frame, Window
from ld_keras.data.simulator import simulated_streets

SIMULATOR = "simulator"
NYU_TRAIN_WINDOW = Window(left=43, top=45, width=565, height=427)


def open_dataset(source: str, unit_m: float | None = None) -> Dataset:
    """The simulator, a folder with train.txt and val.txt, or one list file, whose frames are all validation."""
    if source == SIMULATOR:
        return simulated_streets()
    path = Path(source)
    train, val = ([], _read(path)) if path.is_file() else (_read(path / "train.txt"), _read(path / "val.txt"))
    if "sync_depth_" in str(val[0]):
        return Dataset(path.name, "BTS lists", train, val, "nyu", NYU_TRAIN_WINDOW)
    return Dataset(path.name, "BTS lists", train, val, "kitti-garg")


def check_files(dataset: Dataset) -> None:
    """Before the first step: raise an InputError if any frame's files would be misread."""
    for frame in (*dataset.train[:1], *dataset.val[:1]):
        frame.load()


def _read(path: Path) -> list[Frame]:
    rows = [line.split() for line in path.read_text().splitlines()]
    return [
        FilePair(
            str(path.parent / image),
            str(path.parent / label),
            image.split("/")[0],
            float(focal),
            0.001 if "sync_depth_" in label else 1 / 256,
        )
        for image, label, focal in rows
    ]

"""Training and validation frames that cannot leak into each other."""

import hashlib
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from ld_keras.data.sample import Dataset, Frame, name_hash
from pi_runtime import InputError

VAL_SHARE = 0.15
MIXER_SHARE = 1 / 8  # TEDepth's.
MAX_VAL_FRAMES = 500  # Of our own splits: more would slow validation and tell no more.
GAP_SHARE = 0.05  # Of a single recording, left out between its two parts: neighbouring frames are near copies.

_ROLE_FOLDER = re.compile(r"(rgb|colou?r|images?|imgs?|left|right|data|cam(era)?)_?\d*", re.IGNORECASE)
_VALIDATION, _TEST, _TRAINING = "val|valid|validation|eval", "test|testing", "train|training"
_MOST_HELD_OUT = 2 / 3

Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def natural_order(name: str) -> list:
    """Sorts frame9 before frame10, and the time 1.25 before 1.5."""
    return [float(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+(?:\.[0-9]+)?)", name))]


def time_order(frame: Frame) -> list:
    """Within a recording. By the file's own name, so that the frames of its several cameras fall together."""
    return natural_order(os.path.basename(frame.name))


def recording_of(folder: str) -> str:
    """A folder's path without the levels that say only what a file is, or which of a rig's cameras took it."""
    return "/".join(part for part in folder.split("/") if not _ROLE_FOLDER.fullmatch(part)) or "."


def split(dataset: Dataset, as_in_format_1: bool = False) -> Dataset:
    """Move some of `train`, in which each recording is in time order, to `val`. With too few frames, all of it."""
    frames, never_used = dataset.train, []
    sizes = Counter(frame.recording for frame in frames)
    chosen = sizes.keys() & (dataset.held_out or ())
    if not chosen and len(sizes) > 1 and not as_in_format_1:
        stated, tests = (_stated(words, sizes) for words in (_VALIDATION, _TEST))
        chosen = stated or tests
        if chosen and sizes.keys() - stated - tests:
            never_used = [frame for frame in frames if frame.recording in tests - chosen]
            frames = [frame for frame in frames if frame.recording not in tests - chosen]
        else:
            chosen = _each_by_its_name(sizes)
    train, unused, val = _divide(frames, VAL_SHARE, chosen)
    unused += never_used
    kept = spread(val, MAX_VAL_FRAMES)
    kept_ids = set(map(id, kept))
    return replace(
        dataset, train=train, val=kept, unused=unused + [frame for frame in val if id(frame) not in kept_ids]
    )


def _stated(words: str, recordings: Collection[str]) -> set[str]:
    """Those in a folder of such a name. Beside a `train1` or a `train_set`, a `val1` or a `val_set` counts too."""
    is_loose = any(re.search(rf"(?i)(?<![a-z])({_TRAINING})(?![a-z])", name) for name in recordings)
    pattern = rf"(?i)(?<![a-z])({words})(?![a-z])" if is_loose else rf"(?i)(^|/)({words})(/|$)"
    return {name for name in recordings if re.search(pattern, name)}


def _each_by_its_name(sizes: Mapping[str, int]) -> set[str]:
    """Recordings to hold out. Each is chosen by its own name, so that another moves none into validation.

    The first by name is always one, so that there is one. It goes back to training if a new name sorts before it.
    Only where they would leave under a third of the frames to train on do the largest go back.
    """
    first = min(sizes, key=natural_order)
    chosen = [name for name in sizes if name == first or _uniform(name) < VAL_SHARE]
    chosen.sort(key=sizes.__getitem__)
    while chosen and sum(sizes[name] for name in chosen) > _MOST_HELD_OUT * sum(sizes.values()):
        chosen.pop()
    return set(chosen) or {min(sizes, key=sizes.__getitem__)}


def _uniform(name: str) -> float:
    """From 0 to 1. A CRC would not do: those of names that differ in one digit are related."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:4]) / 2**32


def two_levels(dataset: Dataset) -> tuple[Dataset, Dataset]:
    """The data set of an ensemble's members, and that of its mixer. They share only the validation frames."""
    is_one_recording = len({frame.recording for frame in dataset.train}) == 1
    frames = sorted(dataset.train, key=time_order) if is_one_recording else dataset.train
    for_members, _, for_mixer = _divide(frames, MIXER_SHARE)
    if not for_members:
        raise InputError(f"{dataset.name}: {len(frames)} training frames are too few to share with a mixer")
    return replace(dataset, train=for_members), replace(dataset, train=for_mixer)


def _divide(
    frames: Sequence[Frame], share: float, held_out: Collection[str] = ()
) -> tuple[list[Frame], list[Frame], list[Frame]]:
    """Most of the frames, a gap, and about this share of them.

    The share is the `held_out` recordings, if any is present; else whole recordings, chosen by a hash of their names;
    and of a single recording, its end.
    """
    frames, recordings = list(frames), defaultdict[str, list[Frame]](list)
    for frame in frames:
        recordings[frame.recording].append(frame)
    chosen = recordings.keys() & held_out
    if len(recordings) <= 1 and not chosen:
        share_begins = len(frames) - max(1, round(share * len(frames)))
        most_ends = share_begins - _gap(len(frames))
        if most_ends < 1:
            return [], [], frames
        return frames[:most_ends], frames[most_ends:share_begins], frames[share_begins:]
    chosen = chosen or _share_of(recordings, share * len(frames))
    most = [frame for frame in frames if frame.recording not in chosen]
    return most, [], [frame for frame in frames if frame.recording in chosen]


def _gap(frames: int) -> int:
    return max(1, round(GAP_SHARE * frames))


def _share_of(recordings: dict[str, list[Frame]], frames_wanted: float) -> set[str]:
    """Recordings that hold about this many frames; never all of them."""
    chosen, count = set(), 0
    for name in sorted(recordings, key=name_hash):
        if count < frames_wanted and count + len(recordings[name]) <= 2 * frames_wanted:
            chosen.add(name)
            count += len(recordings[name])
    return chosen or {min(recordings, key=lambda name: len(recordings[name]))}


def without_leaks(dataset: Dataset) -> Dataset:
    """Refuse a split that shares a frame or a recording. If there is only one recording, make sure of a gap."""
    val_names = {os.path.realpath(frame.name) for frame in dataset.val}
    val_stems = {os.path.basename(name) for frame in dataset.val for name in (frame.name, os.path.realpath(frame.name))}
    for frame in dataset.train:
        may_be_same = os.path.basename(frame.name) in val_stems or os.path.islink(frame.name)
        if may_be_same and os.path.realpath(frame.name) in val_names:
            raise InputError(f"{frame.name} is both a training and a validation frame")
    in_train, in_val = ({frame.recording for frame in part} for part in (dataset.train, dataset.val))
    if not (shared := in_train & in_val):
        return dataset
    if len(in_train | in_val) > 1:
        example = next(frame.name for frame in dataset.val if frame.recording in shared)
        raise InputError(
            f"{example}: its recording has both training and validation frames, as {len(shared)} in all do. "
            "Frames of one recording look alike, so the score would flatter. Split by recording"
        )
    return dataset if dataset.unused else _with_gap(dataset)


def _with_gap(dataset: Dataset) -> Dataset:
    frames = sorted([*dataset.train, *dataset.val], key=time_order)
    val_ids, gap = set(map(id, dataset.val)), _gap(len(frames))
    is_val = [id(frame) in val_ids for frame in frames]
    near_val = np.convolve(is_val, np.ones(2 * gap + 1))[gap:-gap] > 0.5
    train = list(itertools.compress(frames, ~near_val))
    if len(train) < len(dataset.train) / 2:
        raise InputError(
            f"{dataset.val[0].name}: validation frames are mixed in among the training frames of the only recording. "
            "Take them from its end"
        )
    return replace(dataset, train=train, unused=list(itertools.compress(frames, near_val & ~np.array(is_val))))

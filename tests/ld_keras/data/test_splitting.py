from types import SimpleNamespace

import numpy as np
import pytest

from ld_keras.data.sample import Dataset
from ld_keras.data.splitting import natural_order, split, two_levels, without_leaks
from pi_runtime import InputError


def frames(recording, numbers):
    return [SimpleNamespace(name=f"{recording}/{number}.png", recording=recording, number=number) for number in numbers]


def numbers(part):
    return [frame.number for frame in part]


@pytest.mark.parametrize("seed", range(10))
def test_whole_recordings_are_held_out_and_no_frame_is_lost(seed):
    rng = np.random.default_rng(seed)
    everything = [
        frame for name in range(rng.integers(2, 12)) for frame in frames(f"r{name}", range(rng.integers(1, 900)))
    ]
    dataset = split(Dataset("test", everything, []))
    assert dataset.train and dataset.val and len(dataset.frames) == len(everything)
    assert not {frame.recording for frame in dataset.train} & {
        frame.recording for frame in [*dataset.val, *dataset.unused]
    }


def test_a_single_recording_is_split_in_time_with_a_gap():
    dataset = without_leaks(split(Dataset("test", frames("a", range(100)), [])))
    assert (numbers(dataset.train), numbers(dataset.val)) == (list(range(80)), list(range(85, 100)))


def test_a_users_split_of_a_single_recording_is_given_a_gap():
    dataset = without_leaks(Dataset("test", frames("a", range(85)), frames("a", range(85, 100))))
    assert numbers(dataset.train) == list(range(80))


@pytest.mark.parametrize(
    ("train", "val", "reason"),
    [
        (frames("a", [1]) + frames("b", [1]), frames("b", [1]), "b/1.png is both"),
        (frames("a", [1]) + frames("b", [1]), frames("b", [2]), "b/2.png: its recording has both"),
        (frames("a", [n for n in range(100) if n % 5]), frames("a", range(0, 100, 5)), "mixed in"),
    ],
)
def test_leaks_are_errors(train, val, reason):
    with pytest.raises(InputError, match=reason):
        without_leaks(Dataset("test", train, val))


def test_a_link_to_a_validation_frame_is_that_frame(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
    (tmp_path / "a/1.png").symlink_to(tmp_path / "b/2.png")
    with pytest.raises(InputError, match="is both"):
        without_leaks(Dataset("test", frames("a", [1]), frames("b", [2])))


def test_names_sort_by_their_numbers():
    assert sorted(["f10", "f9", "1.5", "1.25"], key=natural_order) == ["1.25", "1.5", "f9", "f10"]


@pytest.mark.parametrize("seed", range(20))
def test_members_and_mixer_share_no_recording_and_lose_no_frame(seed):
    counts = np.random.default_rng(seed).integers(1, 12, 60)
    frames = [
        SimpleNamespace(name=f"{seed}-{number}/{index}.png", recording=f"{seed}-{number}")
        for number, count in enumerate(counts)
        for index in range(count)
    ]
    members, mixer = (level.train for level in two_levels(Dataset("test", frames, [])))
    assert not {frame.recording for frame in members} & {frame.recording for frame in mixer}
    assert len(members) + len(mixer) == len(frames) and 0 <= len(mixer) - len(frames) / 8 < 11


def test_of_one_recording_the_mixer_gets_the_end_after_a_gap():
    frames = [SimpleNamespace(name=f"{index}.png", recording="only") for index in range(80)]
    members, mixer = (level.train for level in two_levels(Dataset("test", frames[::-1], [])))
    assert (members, mixer) == (frames[:66], frames[70:])

"""From frames to batches: the simulator, augmentation, sampling and the pipeline."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from ld_keras.data.augment import Augmenter, Framing
from ld_keras.data.labels import move_labels
from ld_keras.data.pipeline import augmented, batches
from ld_keras.data.readers.sources import open_dataset
from ld_keras.data.sample import Sample, Window
from ld_keras.data.sampling import Sampler
from ld_keras.data.simulator.render import render
from ld_keras.data.simulator.room import random_room
from ld_keras.data.simulator.scene import Box, Scene, random_scene
from ld_keras.data.simulator.streets import lidar_labels, simulated_streets
from pi_runtime import Camera, InputError, Mount
from pi_runtime.geometry.view import View, network_camera


def test_the_simulators_depth_is_exact():
    camera = Camera.from_focal(100, 101, 101)
    _, depth_m = render(Scene(boxes=(Box((1, -3, 8), (4, 0, 20), (1, 0, 0)),)), camera, Mount(2))
    assert depth_m[90, 10] == pytest.approx(2 * 100 / 40)  # The ground.
    assert depth_m[50, 75] == pytest.approx(8)  # The box's front.
    assert depth_m[50, 60] == pytest.approx(10)  # Its side, at x = 1.
    assert depth_m[10, 10] == np.inf


def test_the_lidar_has_64_beams_and_leaves_the_sky_alone():
    camera = Camera.from_focal(567, 200, 800)
    wall = np.full((800, 200), 10, np.float32)
    assert lidar_labels(wall, camera, np.random.default_rng(0))[:, 92:108].any(axis=1).sum() in (64, 65)
    assert not lidar_labels(wall * np.inf, camera, np.random.default_rng(0)).any()


def test_scenes_are_seeded_and_validation_scenes_are_unseen():
    assert random_scene(3) == random_scene(3) != random_scene(4)
    dataset = simulated_streets()
    assert not {frame.seed for frame in dataset.train} & {frame.seed for frame in dataset.val}


def test_labels_move_and_the_nearest_wins():
    labels = np.zeros((32, 32), np.float32)
    labels[0, 0], labels[1, 1], labels[31, 2] = 9, 4, 7
    camera = Camera.from_focal(32, 32, 32)
    moved = move_labels(labels, View(camera, camera.resized(16, 16)))
    assert {tuple(pixel): moved[tuple(pixel)] for pixel in np.argwhere(moved).tolist()} == {(0, 0): 4, (15, 1): 7}


@pytest.mark.parametrize("seed", range(20))
def test_after_any_augmentation_a_label_is_the_depth_that_the_objects_size_implies(seed):
    """A red board of known area: through the reference focal length, its area in pixels gives its label."""
    rng = np.random.default_rng(seed)
    camera = Camera.from_fov(rng.uniform(60, 90), 800, 300)
    x, z = rng.uniform(-1, 1), rng.uniform(22, 28)
    _, depth_m = render(Scene(boxes=(Box((x - 2, -3, z), (x + 2, -1, z + 1e-3), (1, 0, 0)),)), camera, Mount(2))
    board = np.isclose(depth_m, z, rtol=1e-5)
    sample = Sample(np.uint8(board[..., None] * [200, 0, 0]), np.float32(board * z), camera, "")
    augment = Augmenter(Framing((160, 416), (160, 416)), reference_focal_px=300, zoom=1.5, roll_deg=5, colour=0)

    pixels, labels = augment(sample, rng)

    assert np.unique(labels).size == 2
    assert labels.max() == pytest.approx(300 * np.sqrt(8 / (pixels[..., 0].sum() / 200)), rel=0.03)
    assert np.argwhere(labels).mean(axis=0) == pytest.approx(np.argwhere(pixels[..., 0] > 100).mean(axis=0), abs=0.6)


@pytest.mark.parametrize("seed", range(8))
def test_a_pitched_view_and_its_labels_are_those_of_a_camera_that_was_pitched(seed):
    pitch_deg = np.random.default_rng(seed).uniform(-10, 10)
    frame, network, room = Camera.from_fov(90, 400, 400), Camera.from_fov(60, 96, 64), random_room(seed)
    (rgb, depth_m), view = render(room, frame, Mount(1.3, 5)), View(frame, network, pitch_down_deg=pitch_deg)
    true_rgb, true_m = render(room, network, Mount(1.3, 5 + pitch_deg))
    assert np.median(np.abs(move_labels(depth_m, view) / true_m - 1)) < 0.005
    assert np.median(np.abs(view.fit(rgb).astype(int) - true_rgb)) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_a_room_is_closed_and_nothing_touches_the_camera(seed):
    depth_m = render(random_room(seed), Camera.from_fov(110, 64, 64), Mount(0.2 + 0.15 * seed))[1]
    assert random_room(seed) == random_room(seed) and 0.1 < depth_m.min() < depth_m.max() < 10


def test_saturation_goes_from_grey_to_twice_as_vivid_and_keeps_the_brightness():
    sample = Sample(
        np.full((32, 32, 3), [130, 100, 70], np.uint8), np.ones((32, 32)), Camera.from_focal(30, 32, 32), ""
    )
    augment = Augmenter(Framing((32, 32), (32, 32)), reference_focal_px=30, colour=0, saturation=1)
    colours = np.array([augment(sample, np.random.default_rng(seed))[0][16, 16] for seed in range(200)], int)
    vividness = (colours[:, 0] - colours[:, 2]) / 60
    assert (vividness.min(), vividness.max()) == pytest.approx((0, 2), abs=0.1)
    assert colours.mean(axis=1) == pytest.approx(100, abs=0.5)


def test_the_papers_crops_come_from_the_benchmarks_frame_at_full_scale():
    frame, framing = Camera.from_focal(721, 1242, 375), Framing((352, 1216), (256, 512), frame_crop=(352, 1216))
    for position, corner in ((0, (13, 23)), (1, (717, 119))):
        view = framing.crop_view(frame, 1, np.full(2, position))
        assert view.matrix == pytest.approx(frame.cropped(*corner, 512, 256).matrix)


@pytest.mark.parametrize("seed", range(20))
def test_with_a_horizon_training_looks_where_the_runtime_will_through_any_lens(seed):
    rng = np.random.default_rng(seed)
    frame = Camera.from_fov(rng.uniform(60, 100), 1200, int(rng.integers(290, 900)))
    framing, zoom = Framing((128, 544), (128, 544), horizon=rng.random()), rng.uniform(1, 1.5)
    reference = framing.whole_view(frame)
    at_run_time = network_camera(frame, reference, zoom * reference.fx)
    assert framing.crop_view(frame, zoom, np.full(2, 0.5)).matrix == pytest.approx(at_run_time.matrix)
    for view in (framing.crop_view(frame, zoom, np.full(2, end)) for end in (0, 1)):
        top, bottom = (np.array([-0.5, 127.5]) - view.cy) / view.fy * frame.fy + frame.cy
        assert -0.501 < top < bottom < frame.height - 0.499


@pytest.mark.parametrize(("frame_height", "axis_row"), [(600, 25), (140, 30), (100, 50)])
def test_the_horizon_gives_way_only_to_the_frames_edge(frame_height, axis_row):
    framing = Framing((100, 400), (100, 400), horizon=0.25)
    view = framing.crop_view(Camera.from_focal(300, 400, frame_height), 1, np.full(2, 0.5))
    assert view.cy + 0.5 == pytest.approx(axis_row)


def test_labels_outside_the_window_or_the_range_are_not_taught():
    depth_m = np.full((64, 64), 5, np.float32)
    depth_m[:, 8:12] = 11
    sample = Sample(np.zeros((64, 64, 3), np.uint8), depth_m, Camera.from_focal(64, 64, 64), "")
    augment = Augmenter(Framing((64, 64), (64, 64)), 64, max_depth_m=10, roll_deg=0, label_window=Window(0, 0.5, 1, 1))
    labels = augment(sample, np.random.default_rng(0))[1]
    assert not labels[:32].any() and (labels[32:] > 0).sum() == 32 * 60


@pytest.mark.parametrize("seed", range(5))
def test_dense_labels_of_a_slanted_wall_land_on_the_wall_and_holes_stay_holes(seed):
    rng = np.random.default_rng(seed)
    frame, slant = Camera.from_focal(520, 641, 481), rng.uniform(-0.5, 0.5, 2)
    network = Camera.from_focal(rng.uniform(210, 290), 256, 192)

    def wall(camera):
        x, y = camera.pixel_rays()
        return (3 / (1 + slant[0] * x + slant[1] * y)).astype(np.float32)

    depth_m = wall(frame)
    depth_m[200:280, 280:360] = 0
    moved = move_labels(depth_m, View(frame, network))
    assert np.mean(moved > 0) > 0.75 and not moved[82:110, 114:142].any()
    np.testing.assert_allclose(moved[moved > 0], wall(network)[moved > 0], rtol=0.005)


def frames(counts, bad=(), reads=None):
    reads = Counter() if reads is None else reads

    def load(name, recording):
        if name in bad:
            raise InputError(f"{name}: damaged")
        reads[name] += 1
        return SimpleNamespace(rgb=np.zeros(60, "u1"), depth_m=np.zeros(10, "f4"), recording=recording)

    names = [(f"{recording}{index}", recording) for recording, count in counts.items() for index in range(count)]
    return [
        SimpleNamespace(name=name, recording=recording, load=lambda a=(name, recording): load(*a))
        for name, recording in names
    ]


def test_recordings_are_drawn_by_the_square_root_of_their_length():
    sampler, rng = Sampler(frames({"long": 81, "short": 1})), np.random.default_rng(0)
    assert Counter(sampler.draw(rng).recording for _ in range(4000))["short"] / 4000 == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize(("memory_bytes", "expected"), [(500, 5), (499, 200)])
def test_frames_are_decoded_once_only_if_all_fit_in_memory(memory_bytes, expected):
    reads = Counter()
    sampler, rng = Sampler(frames({"a": 5}, reads=reads), memory_bytes), np.random.default_rng(0)
    for _ in range(200):
        sampler.draw(rng)
    assert reads.total() == expected


def test_bad_files_are_named_once_skipped_and_counted_up_to_the_limit(caplog):
    sampler, rng = Sampler(frames({"a": 100}, bad={"a3", "a4"})), np.random.default_rng(0)
    assert all(sampler.draw(rng).recording == "a" for _ in range(1000))
    assert sampler.skipped == {"a3", "a4"} and caplog.text.count("a3: damaged") == 1
    sampler = Sampler(frames({"a": 100}, bad={"a3", "a4", "a5"}))
    with pytest.raises(InputError, match="3 of 100"):
        [sampler.draw(rng) for _ in range(1000)]


def test_a_batch_depends_only_on_seed_step_and_worker(streets):
    def pixels(steps, seed=0, shard=None):
        augment = Augmenter(Framing((32, 96), (32, 96)), 50, zoom=1.3)
        return np.array(
            [
                batch[0]
                for batch in batches(
                    {augment.framing.crop_size: augmented(Sampler(open_dataset(streets).train), augment)},
                    4,
                    steps,
                    seed,
                    shard,
                )
            ]
        )

    whole = pixels(range(3))
    np.testing.assert_array_equal(pixels(range(2, 3))[0], whole[2])
    shards = [pixels(range(3), shard=tf.distribute.InputContext(2, worker, 2)) for worker in range(2)]
    np.testing.assert_array_equal(np.concatenate(shards, axis=1), whole)
    assert not np.array_equal(whole[0], whole[1]) and not np.array_equal(whole, pixels(range(3), seed=1))

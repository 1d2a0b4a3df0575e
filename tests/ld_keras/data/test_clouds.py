from dataclasses import replace

import numpy as np
import pytest

from ld_keras.data.clouds import Cloud, project
from ld_keras.data.labels import depth_buffer
from ld_keras.data.readers.kitti import read_calibration
from ld_keras.data.render import render
from ld_keras.data.scene import Box, Scene
from ld_keras.data.simulator import lidar_labels
from ld_keras.data.sources import open_dataset
from pi_runtime import Camera, Mount
from pi_runtime.geometry import point_cloud

CAMERA = Camera.from_fov(70, 800, 400)
SCENE = Scene(boxes=(Box((-1, -1.6, 6), (1, 0, 6.5), (1, 1, 1)), Box((-50, -20, 25), (50, 0, 26), (1, 1, 1))))


@pytest.mark.parametrize(("right_m", "up_m"), [(0.4, 0), (0, 0.4), (-0.3, 0.3)])
def test_points_that_the_lidar_sees_and_the_camera_cannot_are_dropped(right_m, up_m):
    seen = render(replace(SCENE, position_m=(right_m, 0)), CAMERA, Mount(1.4 + up_m))[1]
    returns = lidar_labels(seen, CAMERA, np.random.default_rng(0))
    points = point_cloud(np.where(returns > 0, returns, np.nan), CAMERA.pixel_rays())
    to_camera = np.column_stack([np.eye(3), [right_m, -up_m, 0]])
    exact = render(SCENE, CAMERA, Mount(1.4))[1]
    x, y, z = (points + to_camera[:, 3]).T
    naive = depth_buffer(x / z * CAMERA.fx + CAMERA.cx, y / z * CAMERA.fy + CAMERA.cy, z, exact.shape)

    labels = project(points, to_camera, CAMERA)

    assert (naive > 1.2 * exact).sum() > 100
    assert (labels > 1.2 * exact).sum() < 0.2 * (naive > 1.2 * exact).sum()
    assert np.isclose(labels, exact, rtol=0.05).sum() > 0.97 * np.isclose(naive, exact, rtol=0.05).sum()


def test_a_distorted_lens_does_not_fold_far_off_points_into_the_frame():
    camera = replace(CAMERA, distortion=(-0.2, 0, 0, 0))
    labels = project(np.array([[0.5, 0, 1], [2.2 * 5, 0, 5], [0, 0, -3]]), np.eye(3, 4), camera)
    assert np.argwhere(labels).tolist() == [[200, round(CAMERA.cx + CAMERA.fx * 0.5 * (1 - 0.2 * 0.25))]]


def test_our_projection_of_a_real_scan_agrees_with_kittis_annotated_depth(real_data):
    day = real_data / "native/kitti/raw/2011_09_26"
    camera, to_camera = read_calibration(day, 2, with_lidar=True)
    ours = Cloud(to_camera).read(str(day / "2011_09_26_drive_0001_sync/velodyne_points/data/0000000050.bin"), camera)
    (frame,) = open_dataset(real_data / "native/kitti").frames
    theirs = frame.load().depth_m
    both = (ours > 0) & (theirs > 0)
    assert both.sum() > 5000 and np.median(np.abs(ours[both] / theirs[both] - 1)) < 0.02

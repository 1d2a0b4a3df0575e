import cv2
import numpy as np
import pytest

from pi_runtime import CAMERA_MODULES, Camera, InputError, read_calibration
from tests.support import mutations, save

ROS = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [520.5, 0, 322.1, 0, 521.5, 241.2, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.05, 1e-05, -0.001, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [480, 0, 321, 0, 0, 490, 240, 0, 0, 0, 1, 0]
"""
EXPECTED = Camera(520.5, 521.5, 322.1, 241.2, 640, 480, (-0.2, 0.05, 1e-05, -0.001, 0))


def opencv_file(name):
    storage = cv2.FileStorage(name, cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Mon Jan 1 10:00:00 2024")
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("camera_matrix", EXPECTED.matrix)
    storage.write("distortion_coefficients", np.array([EXPECTED.distortion]).T)
    storage.release()
    return name


@pytest.mark.parametrize(
    "text", [ROS, ROS + "---\n", "\ufeff" + ROS.replace("\n", "\r\n\r\n"), ROS.replace("  ", "\t")]
)
def test_ros_files_read_alike_however_they_were_saved(text):
    assert read_calibration(save("camera.yaml", text)) == EXPECTED


def test_rectified_frames_take_the_projection_matrix():
    assert read_calibration(save("camera.yaml", ROS), rectified=True) == Camera(480, 490, 321, 240, 640, 480)


@pytest.mark.parametrize("name", ["camera.yml", "camera.xml", "camera.json"])
def test_files_written_by_opencv(name):
    assert read_calibration(opencv_file(name)) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("[520.5,", "[0,", "never calibrated"),
        ("[520.5,", "[3.04,", "millimetres"),
        ("plumb_bob", "equidistant", "fisheye"),
        ("image_width: 640", "image_width: 3280", "does not fit"),
        ("image_width: 640\n", "", "no image_width"),
        ("520.5, 0, 322.1, 0, 521.5, 241.2, 0, 0, 1", "520.5, 0, 0, 0, 521.5, 0, 322.1, 241.2, 1", "row by row"),
        ("camera_name: narrow_stereo", "image_width: 320", "twice"),
        ("camera_name: narrow_stereo", "roi: {width: 320, height: 240}", "roi"),
        (ROS[ROS.index("distortion_model") : ROS.index("projection")], "D: [0.1, 0.2, 0, 0]\n", "fisheye"),
    ],
)
def test_calibrations_that_would_give_wrong_metres_are_refused(old, new, reason):
    with pytest.raises(InputError, match=f"camera.yaml.*{reason}"):
        read_calibration(save("camera.yaml", ROS.replace(old, new)))


@pytest.mark.parametrize("name", ["camera.yaml", "camera.xml"])
def test_any_file_gives_a_camera_or_a_clear_error(name, tmp_path):
    for content in mutations((tmp_path / opencv_file(name)).read_bytes(), 400):
        try:
            assert read_calibration(save(name, content)).fx > 0
        except InputError as error:
            assert name in str(error)


def test_module_2_agrees_with_its_lens_and_pixel_size():
    assert CAMERA_MODULES["module2"].fx == pytest.approx(3.04e-3 / 1.12e-6, rel=0.005)

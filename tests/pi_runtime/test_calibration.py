import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from ld_keras.data.readers.manifest import ManifestFile
from ld_keras.recipes.resolving import resolve
from pi_runtime import CAMERA_MODULES, Camera, DepthEstimator, InputError, read_calibration
from pi_runtime.geometry.calibration_files import read_lens
from pi_runtime.predict import __main__ as predict
from tests.support import mutations, photo, save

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
        ("plumb_bob", "double_sphere", "not known"),
        ("camera_name: narrow_stereo", "xi: 1.2", "omnidirectional"),
        ("camera_name: narrow_stereo", "fisheye: true", "disagree"),
        (ROS, '{"rectified.0.fx": 500}', "no camera_matrix"),
        ("camera_name: narrow_stereo", "camera_model: fisheye", "disagree"),
        ("distortion_model: plumb_bob", "camera_model: fisheye", "a fisheye has four"),
        ("camera_name: narrow_stereo", "resolution: [1280, 960]", "one size"),
        ("image_width: 640\nimage_height: 480", "image_width: 1280\nimage_height: 720", "does not fit"),
        ("[480, 0, 321", "[1040, 0, 642", "different sizes"),
        ("[-0.2, 0.05,", "[-9, 0.05,", "folds"),
        (ROS, ROS + "---\n" + ROS.replace("520.5", "530"), "2 different cameras"),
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


K, D = "520.5, 0, 322.1, 0, 521.5, 241.2, 0, 0, 1", "-0.2, 0.05, 1e-05, -0.001"
PLAIN = "fx: 520.5\nfy: 521.5\ncx: 322.1\ncy: 241.2\nwidth: 640\nheight: 480\n"
KALIBR = f"""cam0:
  camera_model: pinhole
  intrinsics: [520.5, 521.5, 322.1, 241.2]
  distortion_model: radtan
  distortion_coeffs: [{D}]
  resolution: [640, 480]
"""
ECHO = f"header:\n  seq: 1\nheight: 480\nwidth: 640\ndistortion_model: plumb_bob\nd: [{D}, 0]\nk: [{K}]\n---\n"
TERMS = "k1: -0.2\nk2: 0.05\np1: 1.0e-05\np2: -0.001\n"
REALSENSE = {"width": 640, "height": 480, "fx": 520.5, "fy": 521.5, "ppx": 322.1, "ppy": 241.2}
FORMS = {
    "kalibr.yaml": KALIBR,
    "echo.txt": ECHO + ECHO.replace("seq: 1", "seq: 2"),
    "plain.yaml": PLAIN + TERMS + "model: Logitech C920",
    "spelt.yaml": f"{PLAIN}distCoef: [{D}, 0]",
    "vins.yaml": "image_width: 640\nimage_height: 480\n"
    "projection_parameters: {fx: 520.5, fy: 521.5, cx: 322.1, cy: 241.2}\n"
    "distortion_parameters: {k1: -0.2, k2: 0.05, p1: 1.0e-05, p2: -0.001}",
    "orb2.yaml": "# Mine\n%YAML:1.0\nViewer.PointSize:2\n"
    + "".join(f"Camera.{line}\n" for line in (PLAIN + TERMS).splitlines()),
    "orb3.yaml": '%YAML:1.0\nCamera.type: "PinHole"\n'
    + "".join(f"Camera{'1' * (line[0] not in 'wh')}.{line}\n" for line in (PLAIN + TERMS).splitlines()),
    "opencv.json": f'{{"image_size": [640, 480]\n // flags\n, "cameraMatrix": [{K}], "distCoeffs": [[{D}, 0]]}}',
    "realsense.json": json.dumps(
        {
            "depth": REALSENSE | {"fx": 390},
            "color": REALSENSE | {"model": "distortion.inverse_brown_conrady", "coeffs": EXPECTED.distortion},
        }
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_the_common_forms_give_the_same_camera(name):
    camera = read_calibration(save(name, FORMS[name]))
    assert replace(camera, distortion=(*camera.distortion, 0)[:5]) == EXPECTED


def test_open3d_stores_its_matrix_by_columns():
    inner = {"width": 640, "height": 480, "intrinsic_matrix": EXPECTED.matrix.T.ravel().tolist()}
    for content in (inner, {"class_name": "PinholeCameraParameters", "intrinsic": inner}):
        assert read_calibration(save("a.json", json.dumps(content))) == replace(EXPECTED, distortion=())


def test_an_npz_without_a_size_serves_only_frames_that_it_fits():
    np.savez("a.npz", mtx=EXPECTED.matrix, dist=[EXPECTED.distortion], rvecs=np.array([None]))
    assert read_lens("a.npz")(640, 480) == EXPECTED
    for width, height in ((800, 600), (640, 360)):
        with pytest.raises(InputError, match=f"does not fit {width}x{height}"):
            read_lens("a.npz")(width, height)


def test_of_two_cameras_one_must_be_chosen():
    save("rig.yaml", KALIBR + KALIBR.replace("cam0", "cam1").replace("520.5", "530"))
    with pytest.raises(InputError, match=r"cam0, cam1, as in rig\.yaml#cam0"):
        read_calibration("rig.yaml")
    assert read_calibration("rig.yaml#cam1").fx == 530


@pytest.mark.parametrize(
    "text",
    [
        KALIBR.replace("radtan", "equidistant"),
        ECHO.replace("plumb_bob", "equidistant"),
        f"{PLAIN}camera_model: fisheye\nD: [{D}]",
        f"{PLAIN}type: KannalaBrandt8\nk1: -0.2\nk2: 0.05\nk3: 1.0e-05\nk4: -0.001",
    ],
)
def test_a_fisheye_is_read_as_one(text):
    assert read_calibration(save("a.yaml", text)) == replace(EXPECTED, distortion=EXPECTED.distortion[:4], fisheye=True)


def test_every_way_of_giving_a_camera_meets_the_same_checks(tiny_model, capsys):
    off_centre = PLAIN.replace("322.1", "640")
    manifest = "camera: {" + off_centre.strip().replace("\n", ", ") + "}"
    for give in (
        lambda: read_calibration(save("a.yaml", off_centre)),
        lambda: ManifestFile(save("dataset.yaml", manifest)).lens(),
        lambda: DepthEstimator(tiny_model).predict(photo(480, 640), Camera(520, 520, 640, 240, 640, 480)),
    ):
        with pytest.raises(InputError, match="does not fit a 640x480"):
            give()
    with pytest.raises(InputError, match="may be a fisheye"):
        ManifestFile(save("dataset.yaml", manifest.replace("cx: 640", f"cx: 320, distortion: [{D}]"))).lens()
    with pytest.raises(SystemExit):
        predict.main([str(tiny_model), str(save("a.png", photo())), "--out", "out", "--focal-px", "5000"])
    assert "only 0.7 degrees" in capsys.readouterr().err
    for wrong in (62.2, {"fx": 500}):
        with pytest.raises(InputError, match="must be a Camera"):
            DepthEstimator(tiny_model).predict(photo(), wrong)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 8}x]\n" for n in range(1, 12))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [{f'*a{n - 1}, ' * 8}*a0]}}\n" for n in range(1, 12))


@pytest.mark.parametrize("text", [BOMB, MERGES, "unlabelled: &a [*a]"])
@pytest.mark.parametrize("read", [read_calibration, ManifestFile, lambda path: resolve(str(path), {})])
def test_aliases_that_explode_are_refused(text, read):
    with pytest.raises(InputError, match=r"a\.yaml.*aliases"):
        read(save("a.yaml", text))


def test_ordinary_aliases_work():
    assert read_calibration(save("a.yaml", PLAIN.replace("fx: ", "fx: &f ").replace("521.5", "*f"))).fy == 520.5


def test_a_modules_frames_at_a_cropped_modes_size_are_warned_of(tiny_model, caplog):
    DepthEstimator(tiny_model).predict(photo(616, 820), "module2")
    assert "cropped" not in caplog.text
    DepthEstimator(tiny_model).predict(photo(480, 640), "module2")
    assert "2.56 times too short" in caplog.text

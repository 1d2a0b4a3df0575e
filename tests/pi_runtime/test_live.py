import queue
import sys
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from pi_runtime import Camera, CameraError, DepthEstimator, PiCamera, UsbCamera, read_rgb, stream
from pi_runtime.capture.source import Capture
from pi_runtime.geometry.calibration import FocalLength
from pi_runtime.geometry.calibration_files import Unsized
from pi_runtime.live import pacing
from pi_runtime.predict import __main__ as predict
from tests.pi_runtime.devices import RED, FakePicamera2, FakeVideoCapture
from tests.support import photo


class ScriptedSource:
    """Gives exactly the frames that a test puts in, and blocks when there are none."""

    def __init__(self):
        self.frames, self.asked, self.closed = queue.Queue(), queue.Queue(), False

    def read(self):
        self.asked.put(None)
        if isinstance(item := self.frames.get(), Exception):
            raise item
        return Capture(photo(), Camera.from_fov(80, 64, 48), item)

    def close(self):
        self.closed = True


@pytest.fixture
def estimator(tiny_model):
    return DepthEstimator(tiny_model, threads=1)


@pytest.fixture
def picamera2(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=FakePicamera2))


def test_capture_goes_on_while_the_caller_is_busy_and_the_newest_frame_wins(estimator):
    source, now = ScriptedSource(), time.monotonic()
    results = stream(estimator, source)
    source.frames.put(now - 9)
    assert next(results).dropped == 0
    for age in (3, 2, 1):
        source.frames.put(now - age)
    for _ in range(5):  # The fifth request shows that the fourth frame has been taken in.
        source.asked.get(timeout=10)
    result = next(results)
    assert (result.capture.time_s, result.dropped) == (now - 1, 2)
    assert 1 <= result.age_s <= time.monotonic() - now + 1

    source.frames.put(OSError("No such device"))
    with pytest.raises(CameraError, match="No such device"):
        next(results)
    assert source.closed


def test_a_camera_that_goes_silent_ends_the_stream(estimator):
    with pytest.raises(CameraError, match="no frame"):
        next(stream(estimator, ScriptedSource(), timeout_s=0.05))


def test_picamera_has_the_full_view_rgb_order_and_no_queue(picamera2, estimator):
    results = stream(estimator, PiCamera())
    result = next(results)
    results.close()
    device = FakePicamera2.last
    assert device.mode["size"] == (1640, 1232) and not device.configuration["queue"]
    assert (result.capture.rgb == RED).all()
    assert result.depth.camera.fov_deg == pytest.approx(62.2, abs=0.01)
    assert device.closed and not device.held


def test_picamera_intrinsics_follow_the_actual_crop(picamera2, monkeypatch):
    monkeypatch.setattr(FakePicamera2, "crop", (0, 616, 1640, 1232))  # Half the size, at the left edge.
    camera = PiCamera(Camera.from_focal(500, 640, 480)).read().camera
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((2 * 500 * 768 / 640, 767.5, 287.5), rel=1e-3)


def test_an_unplugged_picamera_is_an_error(picamera2, estimator, monkeypatch):
    monkeypatch.setattr(FakePicamera2, "frames_until_unplugged", 2)
    with pytest.raises(CameraError, match="ribbon"):
        list(stream(estimator, PiCamera()))


def test_predict_keeps_what_a_usb_camera_gave_before_it_was_unplugged(tiny_model, monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", FakeVideoCapture)
    assert (UsbCamera(0).read().rgb == RED).all()
    with pytest.raises(SystemExit, match="unplugged"):
        predict.main([str(tiny_model), "usb:0", "--out", "out", "--fov", "70"])
    assert Path("out/usb0/000000.depth.png").exists()
    assert "age_s" in Path("out/index.jsonl").read_text()


def test_predict_stops_a_picamera_after_the_frames_asked_for(picamera2, tiny_model):
    predict.main([str(tiny_model), "picamera", "--out", "out", "--frames", "2"])
    assert len(list(Path("out/picamera").iterdir())) == 2 and FakePicamera2.last.closed


@pytest.mark.parametrize(("focal_px", "mode"), [(530, (1640, 1232)), (530 * 2.56, (640, 480))])
def test_a_calibration_is_used_in_the_sensor_mode_that_it_was_made_in(picamera2, focal_px, mode):
    camera = PiCamera(Camera.from_focal(focal_px, 640, 480)).read().camera
    assert FakePicamera2.last.mode["size"] == mode
    assert (camera.fx, camera.cx) == pytest.approx((focal_px * 768 / 640, 383.5), rel=1e-3)


def test_another_lens_needs_a_calibration_on_the_raw_frames_that_predict_saves(picamera2, tiny_model):
    with pytest.raises(CameraError, match="--format raw"):
        PiCamera(Camera.from_focal(800, 640, 480))
    predict.main([str(tiny_model), "picamera", "--out", "out", "--frames", "1", "--format", "raw"])
    rgb = read_rgb("out/picamera/000000.raw.png")
    assert (rgb == RED).all() and PiCamera(Camera.from_focal(960, *rgb.shape[1::-1])).read().camera.fx == pytest.approx(
        960
    )


def test_picamera2_with_only_a_webcam_says_so(monkeypatch):
    webcam = SimpleNamespace(sensor_modes=[{"format": "MJPEG"}], close=lambda: None)
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=lambda _: webcam))
    with pytest.raises(CameraError, match="usb:0"):
        PiCamera()


@pytest.mark.parametrize(
    ("camera", "size", "focal_px"),
    [
        (partial(Camera.from_fov, 90), (1280, 720), 640),
        (FocalLength(427), (640, 480), 427),
        (Unsized((533, 533, 405, 296)), (800, 600), 533),
        (Camera.from_focal(533, 800, 600), (800, 600), 533),
    ],
)
def test_a_webcam_is_opened_in_the_mode_that_its_camera_describes(monkeypatch, camera, size, focal_px):
    monkeypatch.setattr(cv2, "VideoCapture", FakeVideoCapture)
    capture = UsbCamera(0, camera).read()
    assert capture.rgb.shape[1::-1] == size and capture.camera.fx == pytest.approx(focal_px)


def test_a_paced_stream_rests_between_frames_and_makes_no_burst(estimator, picamera2, monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    results, began = stream(estimator, PiCamera(), fps=10), []
    for busy_s in (0.03, 0.35, 0.03, 0.03):
        next(results)
        began.append(clock.now)
        sleep(busy_s)
    results.close()
    assert began == pytest.approx([0, 0.1, 0.45, 0.55])

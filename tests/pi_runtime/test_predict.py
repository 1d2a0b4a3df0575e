import json
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

from ld_keras.data.simulator.streets import CAMERA, SimulatedFrame
from pi_runtime import DepthEstimator, InputError, read_rgb
from pi_runtime.predict.__main__ import main
from pi_runtime.results.files import png_units_per_metre
from pi_runtime.results.preview import Previewer
from tests.support import mutations, photo, save


@pytest.fixture(scope="module")
def street():
    return SimulatedFrame(7).load().rgb


@pytest.fixture
def predict(tiny_model):
    return lambda *arguments: main([str(tiny_model), *arguments, "--fov", "81.4"])


def index(folder="out"):
    return [json.loads(line) for line in Path(folder, "index.jsonl").read_text().splitlines()]


def test_every_measurement_holds_the_estimators_metres(predict, tiny_model, street):
    save("a.png", street)
    predict("a.png", "--out", "out", "--format", "npy", "png", "ply")
    depth = DepthEstimator(tiny_model).predict(street, CAMERA)
    np.testing.assert_array_equal(np.load("out/a.npy"), depth.metres)
    png = Image.open("out/a.depth.png")
    assert png.text["units_per_metre"] == "256" and index()[0]["png_units_per_metre"] == 256
    assert np.asarray(png) / 256 == pytest.approx(np.nan_to_num(depth.metres), abs=1 / 500)
    assert np.asarray(trimesh.load("out/a.ply").vertices) == pytest.approx(depth.points())
    assert Image.open("out/preview/a.preview.jpg").width == 640


@pytest.mark.parametrize("farthest_m", [10, 65.5, 65.6, 80, 255, 256, 1000])
def test_the_png_scale_cannot_wrap(farthest_m):
    assert 9_000 < farthest_m * png_units_per_metre(farthest_m) <= 65535


def test_a_colour_means_the_same_distance_in_every_preview():
    previewer = Previewer(80)
    near, far = (
        previewer(np.where(np.arange(64) < 32, 10, other)[None].repeat(48, 0).astype("f"), photo()) for other in (3, 70)
    )
    assert (near[700, 100] == far[700, 100]).all() and (near[700, 600] != far[700, 600]).any()


def test_unusual_pictures_read_like_plain_ones():
    rgb = photo()
    grey = rgb[..., 0]
    assert (read_rgb(save("rgba.png", np.dstack([rgb, grey]))) == rgb).all()
    assert (read_rgb(save("grey.PNG", grey)) == grey[..., None]).all()
    assert (read_rgb(save("grey16.png", grey.astype(np.uint16) * 257)) == grey[..., None]).all()
    assert (read_rgb(save("grey12.png", grey.astype(np.uint16) * 16)) == grey[..., None]).all()
    cv2.imwrite("colour16.png", rgb[..., ::-1].astype(np.uint16) * 257)
    assert (read_rgb("colour16.png") == rgb).all()
    Image.fromarray(rgb // 64 * 64).quantize(64).save("palette.png")
    assert (read_rgb("palette.png") == rgb // 64 * 64).all()
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(rgb)).save("turned.png", exif=exif)
    assert (read_rgb("turned.png") == rgb).all()


@pytest.mark.parametrize("side", [9000, 60000])
def test_a_huge_image_is_refused_from_its_header_alone(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    save("huge.png", b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT")
    with pytest.raises(InputError, match=r"huge\.png.*limit of 65 megapixels"):
        read_rgb("huge.png")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tiff"])
def test_any_file_gives_a_picture_or_a_clear_error(name):
    for content in mutations(save(name, photo(16, 16)).read_bytes(), 150):
        try:
            assert read_rgb(save(name, content)).shape[2] == 3
        except InputError as error:
            assert name in str(error)


def test_one_stem_does_not_collide_and_no_input_is_overwritten(predict, street):
    inputs = [save(name, street) for name in ("in/a.jpg", "in/a.png", "in/sub/a.PNG")] + [save("in/a.npy", np.ones(1))]
    before = [path.read_bytes() for path in inputs]
    for _ in range(2):
        predict("in", "--out", "in")
    assert [path.read_bytes() for path in inputs] == before
    files = [name for entry in index("in") for name in entry["files"]]
    assert len(files) == len(set(files)) == 2 * 3 * 2  # The first pass's results were not taken for inputs.


def test_a_bad_file_does_not_end_the_batch_but_sets_the_status(predict, street, capsys):
    save("in/a.jpg", save("whole.jpg", street).read_bytes()[:2000])
    save("in/b.mp4", "not a video")
    save("in/c.png", street)
    with pytest.raises(SystemExit, match="3 of the inputs"):
        predict("absent.png", "in", "--out", "out")
    assert [entry["input"] for entry in index()] == ["in/c.png"]
    errors = capsys.readouterr().err
    assert all(name in errors for name in ("absent.png", "in/a.jpg", "in/b.mp4"))


def test_a_camera_of_another_shape_is_refused_by_name(tiny_model, street, capsys):
    with pytest.raises(SystemExit):
        main([str(tiny_model), str(save("a.png", street)), "--out", "out", "--camera-module", "module2"])
    assert "a.png: the camera describes 3280x2464 frames" in capsys.readouterr().err


def test_a_video_gives_each_frames_depth_and_a_preview(predict, tiny_model, street):
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"FFV1"), 10, (620, 188))
    for _ in range(3):
        writer.write(np.ascontiguousarray(street[..., ::-1]))
    writer.release()
    predict("clip.avi", "--out", "out", "--format", "npy")
    np.testing.assert_array_equal(
        np.load("out/clip/000002.npy"), DepthEstimator(tiny_model).predict(street, CAMERA).metres
    )
    preview = cv2.VideoCapture("out/preview/clip.preview.mp4")
    assert preview.get(cv2.CAP_PROP_FRAME_COUNT) == 3

"""python -m pi_runtime.predict MODEL INPUT... --out FOLDER"""

import argparse
import itertools
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pi_runtime.calibration import Lens, add_camera_options, as_lens, camera_from_options
from pi_runtime.camera import Camera
from pi_runtime.capture.live import Source, stream
from pi_runtime.capture.picamera import PiCamera
from pi_runtime.capture.usb import UsbCamera
from pi_runtime.errors import InputError, WriteError, command_line, positive
from pi_runtime.estimator import Depth, DepthEstimator
from pi_runtime.footage import footage_in, frames_of
from pi_runtime.outputs import MEASUREMENTS, OutputFolder
from pi_runtime.shapes import SIZE_HELP, SIZES

logger = logging.getLogger("pi_runtime.predict")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m pi_runtime.predict", description="Write depth in metres.")
    parser.add_argument("model", help="indoor, street, a .tflite, or a run that has one")
    parser.add_argument("inputs", nargs="+", metavar="input", help="an image, a video, a folder, usb:N or picamera")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    parser.add_argument(
        "--format",
        nargs="+",
        choices=MEASUREMENTS,
        help="default: npy and png; for video, png. "
        "`error` is each pixel's expected relative error; `raw` is the frame itself",
    )
    parser.add_argument("--size", choices=SIZES, default="medium", help=SIZE_HELP)
    parser.add_argument("--no-preview", action="store_true", help="write no coloured pictures or video")
    parser.add_argument("--frames", type=positive(int), metavar="N", help="stop each video or camera after N frames")
    parser.add_argument("--fps", type=positive(float), metavar="N", help="take at most N frames a second from a camera")
    parser.add_argument("--threads", type=positive(int), metavar="N", help="default: all cores")
    add_camera_options(parser)
    options = parser.parse_args(argv)
    with command_line():
        camera = camera_from_options(options)
        estimator = DepthEstimator(options.model, options.threads, options.size)
        if "error" in (options.format or ()) and not estimator.network.gives_spread:
            raise InputError(f"{estimator.path}: --format error needs a model that states its error, such as indoor")
        output = OutputFolder(
            options.out, estimator.description.depth_range_m[1], options.format, not options.no_preview
        )
        job = Job(estimator, camera, output, options.frames, options.fps)
        for given in options.inputs:
            job.take(given)
        if output.frames_written:
            scale = f"16-bit PNG: metres = value / {output.png_units_per_metre:g}, and 0 is unknown"
            print(f"Wrote depth for {output.frames_written} frames to {options.out} ({scale}).")
            print(f"The model was {estimator.path}.")
        if job.failures:
            sys.exit(f"error: {job.failures} of the inputs could not be used")


class Job:
    def __init__(
        self,
        estimator: DepthEstimator,
        camera: Camera | Lens | None,
        output: OutputFolder,
        frame_limit: int | None,
        fps: float | None,
    ) -> None:
        self._estimator, self._camera, self._output, self._frame_limit = estimator, camera, output, frame_limit
        self._fps, self.failures = fps, 0

    def take(self, given: str) -> None:
        if given == "picamera":
            self._live(given, PiCamera(self._camera))
        elif number := re.fullmatch(r"(?:usb:|/dev/video)(\d+)", given):
            self._live(f"usb{number[1]}", UsbCamera(int(number[1]), self._camera))
        else:
            for path, name in tqdm(list(self._files(Path(given))), delay=2, leave=False, disable=None):
                try:
                    self._file(path, name, Path(given) if Path(given).is_dir() else None)
                except WriteError:
                    raise
                except InputError as error:
                    self._fail(str(error) if str(path) in str(error) else f"{path}: {error}")

    def _files(self, given: Path) -> Iterator[tuple[Path, Path]]:
        """Each file, with the name that its results get."""
        if not given.is_dir():
            yield given, Path(given.stem)
            return
        if not (paths := footage_in(given)):
            self._fail(f"{given}: no images or videos in this folder")
        yield from ((path, path.relative_to(given).with_suffix("")) for path in paths)

    def _file(self, path: Path, name: Path, found_in: Path | None) -> None:
        frames = frames_of(path, found_in)
        rgb, time_s = next(frames)
        if time_s is None:
            depth, rgb = self._predict(rgb), self._output.lightened(rgb)
            self._output.add_picture(str(path), name, rgb, depth)
            return
        frames = itertools.islice(itertools.chain([(rgb, time_s)], frames), self._frame_limit)
        with self._output.video(str(path), name) as add:
            for rgb, time_s in tqdm(frames, unit=" frames", delay=2, disable=None):
                add(rgb, self._predict(rgb), time_s)

    def _live(self, name: str, source: Source) -> None:
        logger.info("Recording from %s; Ctrl-C ends it.", name)
        with (
            self._output.video(name, Path(name)) as add,
            closing(stream(self._estimator, source, fps=self._fps)) as results,
        ):
            for result in itertools.islice(results, self._frame_limit):
                add(result.capture.rgb, result.depth, time_s=result.capture.time_s, age_s=result.age_s)

    def _predict(self, rgb: np.ndarray) -> Depth:
        lens = as_lens(self._camera)
        return self._estimator.predict(rgb, lens(rgb.shape[1], rgb.shape[0]) if lens else None)

    def _fail(self, message: str) -> None:
        logger.error("skipped %s", message)
        self.failures += 1


if __name__ == "__main__":
    main()

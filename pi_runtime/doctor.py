"""python -m pi_runtime.doctor [MODEL]: check this installation, and say how to mend each problem.

NumPy, OpenCV and the interpreter are only ever imported in child processes, since a broken one may crash.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pi_runtime.errors import command_line, positive
from pi_runtime.hardware import board
from pi_runtime.hardware.meters import MeterError, find_meters

_PROBE = Path(__file__).with_name("probe.tflite")  # One int8 convolution.

_IMPORTS = "import av, cv2, numpy, PIL, yaml; result = f'NumPy {numpy.__version__}, OpenCV {cv2.__version__}'"
_INFERENCE = """
import numpy, pathlib
from pi_runtime import DepthEstimator
from pi_runtime.inference import network
given, kind = sys.argv[1:]
graph = network.Network(pathlib.Path(given).read_bytes()) if kind == "probe" else DepthEstimator(given).network
graph(numpy.zeros((*graph.input_size, 3), numpy.uint8))
result = [graph.interpreter_name, *(graph.delegation() or (None, None))]
"""
_PICAMERA = """
from picamera2 import Picamera2
result = [each["Model"] for each in Picamera2.global_camera_info() if "usb" not in each.get("Id", "")]
"""


class Finding(NamedTuple):
    status: Literal["ok", "note", "PROBLEM"]
    topic: str
    text: str
    fix: str | None = None


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m pi_runtime.doctor", description="Check this installation.")
    parser.add_argument("model", nargs="?", help="a name, a .tflite or a run to try (default: a tiny built-in graph)")
    parser.add_argument(
        "--shunt-ohms", type=positive(float), metavar="R", help="the resistor on an INA219 or INA226 board"
    )
    options = parser.parse_args(argv)
    with command_line():
        machine = board.describe_machine()
        print(f"{machine['board'] or machine['processor']}; {machine['os']}; Python {machine['python']}")
        problems = 0
        for check in (
            check_runtime(options.model),
            check_cameras(),
            check_meters(options.shunt_ohms),
            check_throttling(),
        ):
            for finding in check:
                print(f"{finding.status:8}{finding.topic}: {finding.text}")
                if finding.fix:
                    print(f"{'':8}fix: {finding.fix}")
                problems += finding.status == "PROBLEM"
        sys.exit(problems > 0)


def _in_child(code: str, *arguments: str) -> tuple[Any, str]:
    """The code's `result`, or None and its last words."""
    program = f"import json, sys\n{code}\nprint(json.dumps(result))"
    try:
        child = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=120)
    except subprocess.TimeoutExpired:
        return None, "no answer in two minutes"
    if child.returncode < 0:
        return None, f"crashed with signal {-child.returncode}"
    if child.returncode:
        return None, child.stderr.strip().rpartition("\n")[2].removeprefix("pi_runtime.errors.InputError: ")
    return json.loads(child.stdout.splitlines()[-1]), ""


def check_runtime(model: str | None) -> Iterator[Finding]:
    wide = board.userland_bits() == 64
    libraries, error = _in_child(_IMPORTS)
    if libraries is None:
        apt = "sudo apt install python3-numpy python3-opencv, and make the venv with --system-site-packages"
        yield Finding("PROBLEM", "libraries", error, 'in the checkout: pip install ".[pi]"' if wide else apt)
        return
    yield Finding("ok", "libraries", libraries)

    result, error = _in_child(_INFERENCE, str(_PROBE), "probe")
    if result is None:
        fix = "pip install ai-edge-litert" if wide else "pip install tflite-runtime 'numpy<2'"
        if not wide and sys.version_info >= (3, 12):
            fix = "no interpreter is built for this 32-bit system: install 64-bit Raspberry Pi OS"
        yield Finding("PROBLEM", "interpreter", error, fix)
        return
    yield Finding("ok", "interpreter", f"{result[0]} builds and runs a graph")

    if model:
        result, error = _in_child(_INFERENCE, model, "model")
        if result is None:
            yield Finding("PROBLEM", "model", error, "check the name, or copy the exported file again")
            return
    name, partitions, outside = result
    if outside is None:
        yield Finding("note", "delegation", f"this release of {name} does not list its ops")
    elif not outside:
        yield Finding("ok", "delegation", f"all ops run in XNNPACK (partitions: {partitions})")
    elif name == "tflite-runtime":
        fix = "pip install ai-edge-litert" if wide else "install 64-bit Raspberry Pi OS, which has ai-edge-litert"
        text = "tflite-runtime leaves int8 outside XNNPACK, which is several times slower"
        yield Finding("PROBLEM" if wide else "note", "delegation", text, fix)
    else:
        text = f"{len(outside)} ops run outside XNNPACK ({', '.join(sorted(set(outside)))})"
        yield Finding("note", "delegation", text, "`pi` and `pi2` use none of these")


def check_cameras() -> Iterator[Finding]:
    on_pi = (board.board_name() or "").startswith("Raspberry Pi")
    models, error = _in_child(_PICAMERA)
    if models:
        yield Finding("ok", "camera", f"picamera2 sees {', '.join(models)}")
    elif models is not None:
        fix = "with the power off, reseat both ends of the ribbon; then try `rpicam-hello --list-cameras`"
        yield Finding("note", "camera", "picamera2 sees no camera", fix)
    elif "numpy" in error.lower():
        fix = "pip uninstall -y numpy  (apt's own then shows through the venv)"
        yield Finding("PROBLEM", "camera", f"picamera2 was built for another NumPy: {error}", fix)
    elif on_pi:
        fix = f"sudo apt install python3-picamera2 && python3 -m venv --system-site-packages {sys.prefix}"
        yield Finding("note", "camera", f"picamera2 cannot be used: {error}", fix)

    # A Pi has a dozen /dev/video nodes of its own, for its codecs and image processor.
    nodes = sorted(board.sysfs().glob("class/video4linux/video*"))
    usb = [node for node in nodes if "/usb" in str(node.resolve()) and board.read_integer(node / "index") == 0]
    for node in usb:
        text = f"usb:{node.name.removeprefix('video')} is {board.read_line(node / 'name')}"
        if os.access(f"/dev/{node.name}", os.R_OK | os.W_OK):
            yield Finding("ok", "camera", text)
        else:
            yield Finding(
                "PROBLEM", "camera", f"{text}, and not yours to open", "sudo usermod -aG video $USER; log in again"
            )
    if not usb and not models:
        yield Finding("note", "camera", "none found; images and videos still work")


def check_meters(shunt_ohms: float | None) -> Iterator[Finding]:
    meters = find_meters(shunt_ohms)
    if not meters:
        fix = "wire an INA219 or use a USB meter (docs/raspberry-pi.md), or estimate with --watts"
        yield Finding("note", "meter", "none found, so energy cannot be measured", fix)
    for meter in meters:
        try:
            yield Finding("ok", "meter", f"{meter.name} reads {meter.watts():.2f} W, covering {meter.covers}")
        except MeterError as error:
            if meter.name == "rapl":
                yield Finding("note", "meter", str(error), "sudo chmod o+r /sys/class/powercap/intel-rapl:*/energy_uj")
            else:
                yield Finding("PROBLEM", "meter", str(error))


def check_throttling() -> Iterator[Finding]:
    health = board.read_health()
    throttled, now = board.throttling([health])
    earlier = board.flag_names((health.throttle_bits or 0) >> board.SINCE_BOOT_SHIFT)
    if throttled or earlier:
        flags = now or earlier
        fix = (
            "use a 5.1 V, 3 A supply and short, thick wires" if "under-voltage" in flags else "fit a heat sink or a fan"
        )
        when = "now" if throttled else "at some time since boot"
        yield Finding("PROBLEM" if throttled else "note", "throttling", f"{', '.join(flags)}, {when}", fix)
    elif throttled is None:
        fix = "sudo apt install raspi-utils; sudo usermod -aG video $USER"
        yield Finding("note", "throttling", "could not be read", fix if board.board_name() else None)
    else:
        yield Finding("ok", "throttling", "none since boot")


if __name__ == "__main__":
    main()

"""What this machine is, and how it is feeling. Anything that cannot be read is None, never a reassuring default."""

import os
import platform
import re
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Bits 0 to 3 of `vcgencmd get_throttled` are true now. Bits 16 to 19 are the same, at any time since boot.
THROTTLE_FLAGS = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
SINCE_BOOT_SHIFT = 16


def sysfs() -> Path:
    """/sys, or where LD_KERAS_SYSFS says that a container has it mounted."""
    return Path(os.environ.get("LD_KERAS_SYSFS", "/sys"))


def read_line(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return None


def read_integer(path: Path) -> int | None:
    text = read_line(path) or ""
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else None


def hwmon_devices() -> Iterator[tuple[str, Path]]:
    """Each sensor's name and folder. The numbers in the folders' names change from boot to boot."""
    for folder in sorted(sysfs().glob("class/hwmon/hwmon*")):
        yield read_line(folder / "name") or "", folder


def vcgencmd(*arguments: str) -> str:
    """What the firmware answers; empty where there is none, or it fails."""
    try:
        command = ["vcgencmd", *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=2, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def board_name() -> str | None:
    """Such as "Raspberry Pi 4 Model B Rev 1.5". PCs have none."""
    return read_line(sysfs() / "firmware/devicetree/base/model")


def userland_bits() -> int:
    """32-bit Raspberry Pi OS boots a 64-bit kernel, so the machine's name does not tell."""
    return 8 * struct.calcsize("P")


def describe_machine() -> dict[str, str | None]:
    processor = re.search(r"^model name\s*: (.*)", read_line(Path("/proc/cpuinfo")) or "", re.MULTILINE)
    system = re.search(r'^PRETTY_NAME="(.*)"', read_line(Path("/etc/os-release")) or "", re.MULTILINE)
    return {
        "board": board_name(),
        "processor": f"{processor[1]}, {platform.machine()}" if processor else platform.machine(),
        "os": f"{system[1] if system else platform.system()}, {userland_bits()}-bit",
        "kernel": platform.release(),
        "python": platform.python_version(),
    }


def reset_peak_memory() -> None:
    if (path := Path("/proc/self/clear_refs")).exists() and os.access(path, os.W_OK):
        path.write_text("5")


def memory_mb(kind: str = "VmHWM") -> float | None:
    """This process's peak resident memory; with `VmRSS`, its present one."""
    found = re.search(rf"{kind}:\s*(\d+) kB", read_line(Path("/proc/self/status")) or "")
    return int(found[1]) * 1024 / 1e6 if found else None


@dataclass(frozen=True)
class Health:
    temperature_c: float | None
    clock_mhz: float | None
    throttle_bits: int | None
    under_voltage_alarm: bool | None  # The kernel's own, for when the firmware cannot be asked.


def read_health() -> Health:
    millidegrees = read_integer(sysfs() / "class/thermal/thermal_zone0/temp")
    # The kernel's figure is what it asked for, and hides a cap by the firmware.
    hertz = re.search(r"frequency\(\d+\)=(\d+)", vcgencmd("measure_clock", "arm"))
    kilohertz = read_integer(sysfs() / "devices/system/cpu/cpu0/cpufreq/scaling_cur_freq")
    bits = re.search(r"throttled=0x([0-9a-fA-F]+)", vcgencmd("get_throttled"))
    alarms = [read_integer(folder / "in0_lcrit_alarm") for name, folder in hwmon_devices() if name == "rpi_volt"]
    return Health(
        temperature_c=None if millidegrees is None else millidegrees / 1000,
        clock_mhz=int(hertz[1]) / 1e6 if hertz else kilohertz and kilohertz / 1000,
        throttle_bits=int(bits[1], 16) if bits else None,
        under_voltage_alarm=bool(alarms[0]) if alarms and alarms[0] is not None else None,
    )


def flag_names(bits: int) -> list[str]:
    return [name for index, name in enumerate(THROTTLE_FLAGS) if bits >> index & 1]


def throttling(readings: list[Health]) -> tuple[bool | None, list[str]]:
    """Whether the board was held back between the first reading and the last, and how. None: could not be read."""
    known = [reading.throttle_bits for reading in readings if reading.throttle_bits is not None]
    seen = int(any(reading.under_voltage_alarm for reading in readings))
    for bits in known:
        # A since-boot flag that appears during the run catches what happened between two readings.
        seen |= bits | (bits & ~known[0]) >> SINCE_BOOT_SHIFT
    if names := flag_names(seen):
        return True, names
    return (False if known and len(known) == len(readings) else None), []

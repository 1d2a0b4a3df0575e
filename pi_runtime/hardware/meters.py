"""Power meters behind one interface. A reading that cannot be trusted raises; it is never returned."""

import re
import time
from pathlib import Path
from typing import Protocol

from pi_runtime.errors import InputError
from pi_runtime.hardware.board import hwmon_devices, read_integer, read_line, sysfs, vcgencmd


class MeterError(Exception):
    """Why there is no measurement, and what to do about it."""


class Meter(Protocol):
    name: str
    covers: str
    period_s: float  # About how often to read it.

    def watts(self) -> float:
        """The power now, or since the last call."""


def _required(path: Path) -> int:
    value = read_integer(path)
    if value is None:
        raise MeterError(f"{path} cannot be read: the meter is gone, or reading it needs root")
    return value


# The largest drop across the shunt that each chip can measure. The INA260's is its 15 A rating through its 2 milliohms.
_FULL_SCALE_V = {"ina219": 0.320, "ina226": 0.08192, "ina260": 0.030}
_DRIVER_DEFAULT_OHMS = 0.01
_INA260_OHMS = 0.002
# Readings are averages or snapshots, so peaks are already being cut a little below full scale.
_CLIPPED_SHARE = 0.95


class Ina:
    """An INA219, INA226 or INA260 through the kernel's ina2xx driver. `shunt_ohms` is the resistor on the board."""

    covers = "everything fed through the sensor"
    period_s = 0.02  # An INA219 gives snapshots, so a paced loop's bursts need many.

    def __init__(self, chip: str, folder: Path, shunt_ohms: float | None = None) -> None:
        self.name = f"{chip} ({folder.name})"
        self._chip, self._folder, self._shunt_ohms = chip, folder, shunt_ohms

    def watts(self) -> float:
        driver_ohms, true_ohms = self._shunts()
        drop_v = _required(self._folder / "curr1_input") / 1000 * driver_ohms
        if drop_v < 0:
            raise MeterError(f"{self.name} reads a negative current: swap its VIN+ and VIN- wires")
        if drop_v >= _CLIPPED_SHARE * _FULL_SCALE_V[self._chip]:
            limit_a = _FULL_SCALE_V[self._chip] / true_ohms
            raise MeterError(f"{self.name} is clipped at its limit of {limit_a:.2f} A: fit a smaller shunt")
        if _required(self._folder / "in1_input") < 1000:
            raise MeterError(f"{self.name} sees no supply voltage: connect its VBUS pin and its ground")
        return _required(self._folder / "power1_input") / 1e6 * driver_ohms / true_ohms

    def _shunts(self) -> tuple[float, float]:
        """The resistance that the driver computes with, and the real one."""
        if self._chip == "ina260":
            return _INA260_OHMS, _INA260_OHMS
        driver_ohms = _required(self._folder / "shunt_resistor") / 1e6
        if driver_ohms == _DRIVER_DEFAULT_OHMS and self._shunt_ohms is None:
            raise MeterError(
                f"{self.name} has the driver's default shunt of 0.01 ohm. Most boards have 0.1 (marked R100), and "
                f"would read ten times too high. Set it with `echo 100000 | sudo tee {self._folder}/shunt_resistor`, "
                "or give the real value with --shunt-ohms, as you must if it is 0.01 (marked R010)"
            )
        true_ohms = self._shunt_ohms or driver_ohms
        if not 0.0005 <= true_ohms <= 0.5:
            raise MeterError(f"{self.name}: {true_ohms:g} ohm is no shunt for a Pi. The marking R100 means 0.1 ohm")
        return driver_ohms, true_ohms


class Pmic:
    """The Pi 5's power chip."""

    name = "pmic"
    covers = "the Pi 5's internal rails, without USB and other 5 V loads or conversion loss"
    period_s = 0.1  # Each reading starts a process.

    def __init__(self) -> None:
        self._rail_count = 0

    def watts(self) -> float:
        text = vcgencmd("pmic_read_adc")
        amperes = dict(re.findall(r"(\w+)_A current\(\d+\)=(\d+\.?\d*)A", text))
        volts = dict(re.findall(r"(\w+)_V volt\(\d+\)=(\d+\.?\d*)V", text))
        self._rail_count = max(self._rail_count, len(amperes))
        if not amperes or len(amperes) < self._rail_count or not amperes.keys() <= volts.keys():
            raise MeterError("`vcgencmd pmic_read_adc` did not give a current and a voltage for every rail")
        return sum(float(amperes[rail]) * float(volts[rail]) for rail in amperes)


_MOST_WATTS_PER_PACKAGE = 1000


class Rapl:
    """The energy counters of Intel and AMD processors. Other zones lie inside a package's, or around it."""

    name = "rapl"
    covers = "the processor packages only, not the machine"
    period_s = 0.1

    def __init__(self, packages: list[Path]) -> None:
        self._packages = packages
        self._last: tuple[float, list[int]] | None = None

    def watts(self) -> float:
        if self._last is None:
            self._last = self._read()
            time.sleep(0.05)
        (then, before), (now, after) = self._last, self._read()
        self._last, total = (now, after), 0.0
        for package, old, new in zip(self._packages, before, after, strict=True):
            wrap = _required(package / "max_energy_range_uj") if new < old else 0
            watts = (new + wrap - old) / 1e6 / (now - then)
            if not 0 <= watts < _MOST_WATTS_PER_PACKAGE:
                raise MeterError(f"{package}'s counter jumped from {old} to {new}: it was reset, not just wrapped")
            total += watts
        return total

    def _read(self) -> tuple[float, list[int]]:
        return time.monotonic(), [_required(package / "energy_uj") for package in self._packages]


def find_meters(shunt_ohms: float | None = None) -> list[Meter]:
    """The meters that are present, those that cover the most first."""
    meters: list[Meter] = [Ina(name, folder, shunt_ohms) for name, folder in hwmon_devices() if name in _FULL_SCALE_V]
    if "current(" in vcgencmd("pmic_read_adc"):
        meters.append(Pmic())
    zones = sorted(sysfs().glob("class/powercap/intel-rapl:*"))
    if packages := [zone for zone in zones if (read_line(zone / "name") or "").startswith("package")]:
        meters.append(Rapl(packages))
    return meters


def choose_meter(wanted: str | None, shunt_ohms: float | None) -> Meter | None:
    """The meter whose name contains `wanted`, or the best one present. It has given one good reading."""
    present = find_meters(shunt_ohms)
    meters = [meter for meter in present if wanted is None or wanted in meter.name]
    names = ", ".join(meter.name for meter in present) or "none"
    if not meters and wanted:
        raise InputError(f"no meter is called {wanted!r} (present: {names})")
    if sum(isinstance(meter, Ina) for meter in meters) > 1:
        raise MeterError(f"several sensors are present ({names}): say which feeds the Pi, as in --meter hwmon2")
    if not meters:
        return None
    meters[0].watts()
    return meters[0]

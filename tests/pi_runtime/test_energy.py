"""Each meter is fed one known power curve in its own format, on a simulated clock."""

import math
import re
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pi_runtime import InputError
from pi_runtime.bench import poller
from pi_runtime.hardware import meters
from pi_runtime.hardware.meters import MeterError, choose_meter
from pi_runtime.hardware.trace import PowerTrace, measured_energy
from pi_runtime.hardware.usb_log import check_clock, read_log
from tests.support import mutations, save

IDLE, LOAD, FRAMES = (1, 6), (7, 17), 250
UNIX = 1_700_000_000
HWMON, RAPL = "class/hwmon/hwmon3", "class/powercap/intel-rapl:0"


def watts_at(t):
    return 5 + math.sin(2 * t) if 6 < t <= 17.1 else 2.7


def joules_until(t):
    loaded = min(max(t, 6), 17.1)
    return 2.7 * (t - (loaded - 6)) + 5 * (loaded - 6) - (math.cos(2 * loaded) - math.cos(12)) / 2


def check_joules(trace):
    energy = measured_energy(trace, "meter", "all", LOAD, IDLE, FRAMES, battery_wh=37)
    joules = joules_until(17) - joules_until(7)
    assert energy["measured"]
    assert energy["watt_seconds_per_frame"] == pytest.approx(joules / FRAMES, rel=0.01)
    assert energy["above_idle_watt_seconds_per_frame"] == pytest.approx((joules - 27) / FRAMES, rel=0.02)
    assert energy["battery_hours"] == pytest.approx(37 / (joules / 10), rel=0.01)


@pytest.fixture
def sample(monkeypatch):
    """Polls the meter that is found while `feed` plays the curve to it."""
    clock = SimpleNamespace(now=0.0)

    def run(feed, shunt_ohms=None):
        def advance(seconds):
            clock.now += seconds
            feed(clock.now)

        monkeypatch.setattr(meters, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=advance))
        clock.now = 0.0
        feed(0)
        meter, readings = choose_meter(None, shunt_ohms), []
        while clock.now < 18:
            advance(0.1)
            readings.append((clock.now, meter.watts()))
        return PowerTrace(*np.array(readings).T)

    return run


def ina_feed(sysfs, chip, true_ohms, driver_ohms):
    """What the ina2xx driver shows: it computes the current from the drop, which the chip limits, and its own shunt."""
    full_scale_v = {"ina219": 0.32, "ina226": 0.08192, "ina260": 0.08192}[chip]

    def feed(t):
        amperes = min(watts_at(t) / 5.1 * true_ohms, full_scale_v) / driver_ohms
        shunt = {} if chip == "ina260" else {"shunt_resistor": round(driver_ohms * 1e6)}
        sysfs(
            HWMON,
            name=chip,
            in1_input=5100,
            curr1_input=round(amperes * 1e3),
            power1_input=round(amperes * 5.1e6),
            **shunt,
        )

    return feed


@pytest.mark.parametrize(("chip", "ohms"), [("ina219", 0.1), ("ina226", 0.02), ("ina260", 0.002)])
def test_ina_sensors_give_the_known_joules(sysfs, sample, chip, ohms):
    sysfs("class/hwmon/hwmon0", name="cpu_thermal")
    check_joules(sample(ina_feed(sysfs, chip, ohms, ohms)))


def test_a_shunt_left_at_the_drivers_default_is_refused_until_its_value_is_stated(sysfs, sample):
    feed = ina_feed(sysfs, "ina219", true_ohms=0.1, driver_ohms=0.01)
    with pytest.raises(MeterError, match=r"default shunt.*echo 100000"):
        sample(feed)
    check_joules(sample(feed, shunt_ohms=0.1))


def test_a_clipped_sensor_is_refused(sysfs, sample):
    with pytest.raises(MeterError, match=r"clipped at its limit of 0\.82 A"):
        sample(ina_feed(sysfs, "ina226", 0.1, 0.1))


@pytest.mark.parametrize(("fault", "reason"), [({"curr1_input": -900}, "swap"), ({"in1_input": 0}, "VBUS")])
def test_miswired_sensors_are_refused(sysfs, fault, reason):
    ina_feed(sysfs, "ina226", 0.02, 0.02)(0)
    sysfs(HWMON, **fault)
    with pytest.raises(MeterError, match=reason):
        choose_meter(None, None)


def test_a_meter_that_vanishes_is_an_error(sysfs, sample):
    feed = ina_feed(sysfs, "ina219", 0.1, 0.1)
    with pytest.raises(MeterError, match="is gone"):
        sample(lambda t: feed(t) if t < 9 else shutil.rmtree(sysfs(HWMON)))


def test_one_of_two_sensors_must_be_chosen(sysfs):
    ina_feed(sysfs, "ina219", 0.1, 0.1)(0)
    sysfs("class/hwmon/hwmon4", name="ina219")
    with pytest.raises(MeterError, match="several"):
        choose_meter(None, None)
    assert choose_meter("hwmon3", None).watts() == pytest.approx(2.7)


def pmic_text(watts):
    return (
        f"   3V3_SYS_A current(1)={0.2 * watts / 3.3:.8f}A\n  VDD_CORE_A current(7)={0.7 * watts / 0.8:.8f}A\n"
        f"   3V3_ADC_A current(18)={0.1 * watts / 3.31:.8f}A\n   3V3_SYS_V volt(9)=3.30000000V\n"
        "  VDD_CORE_V volt(15)=0.80000000V\n   3V3_ADC_V volt(21)=3.31000000V\n"
        "     EXT5V_V volt(24)=5.10000000V\n      BATT_V volt(25)=0.00000000V\n"
    )


def test_the_pmic_gives_the_known_joules(vcgencmd, sample):
    check_joules(sample(lambda t: vcgencmd(pmic_read_adc=pmic_text(watts_at(t)))))


def test_pmic_output_that_is_cut_short_is_refused(vcgencmd, sample):
    with pytest.raises(MeterError, match="every rail"):
        sample(lambda t: vcgencmd(pmic_read_adc=pmic_text(3)[: None if t < 1 else 150]))


def test_rapl_gives_the_known_joules_across_wraps_without_counting_child_zones(sysfs, sample):
    def feed(t):
        sysfs(
            RAPL, name="package-0", energy_uj=round(joules_until(t) * 1e6) % 20_000_000, max_energy_range_uj=20_000_000
        )
        sysfs(f"{RAPL}:0", name="core", energy_uj=round(joules_until(t) * 5e5), max_energy_range_uj=10**11)

    check_joules(sample(feed))


def test_a_rapl_counter_that_is_reset_or_stuck_is_refused(sysfs, sample):
    zone = {"name": "package-0", "max_energy_range_uj": 262_143_328_850}
    with pytest.raises(MeterError, match="reset"):
        sample(lambda t: sysfs(RAPL, energy_uj=round(t % 9 * 4e6), **zone))
    with pytest.raises(MeterError, match="read 0 W"):
        check_joules(sample(lambda t: sysfs(RAPL, energy_uj=5, **zone)))


def fnirsi_log(times, ahead_s=0):
    rows = "".join(f"{UNIX + ahead_s + t:.3f} 0 5.10000 {watts_at(t) / 5.1:.5f} 0.0 0.0 25.0 1.0 1.0\n" for t in times)
    return "\ntimestamp sample_in_packet voltage_V current_A dp_V dn_V temp_C_ema energy_Ws capacity_As\n" + rows


def rd_usb_log(times):
    rows = "".join(f"2023-11-14 22:13,{UNIX + t:.2f},5.1,{watts_at(t) / 5.1:.4f},{watts_at(t):.3f}\n" for t in times)
    return "Time,Unix time,Voltage (V),Current (A),Power (W)\n" + rows


def trace_of(text, offset_s=0):
    log = read_log(save("meter.log", text), offset_s)
    return replace(log, times_s=log.times_s - UNIX)


TIMES = np.arange(-8, 26, 0.2)


@pytest.mark.parametrize(
    "text",
    [
        fnirsi_log(TIMES),
        fnirsi_log(TIMES) + f"{UNIX + 26} 0 5.",
        fnirsi_log(TIMES[:70]) + fnirsi_log(TIMES[70:]),
        rd_usb_log(TIMES),
        "\ufeff" + rd_usb_log(TIMES).replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    ],
    ids=["fnirsi", "killed mid-line", "two joined", "rd-usb", "through a spreadsheet"],
)
def test_usb_logs_give_the_known_joules(text):
    check_joules(trace_of(text))
    check_clock(trace_of(text), IDLE[1])


@pytest.mark.parametrize(
    ("times", "reason"),
    [(TIMES[TIMES < 15], "miss the window"), (TIMES + 3600, "miss the window"), (TIMES[np.abs(TIMES - 12) > 2], "gap")],
)
def test_a_log_that_misses_the_window_is_refused(times, reason):
    with pytest.raises(MeterError, match=reason):
        check_joules(trace_of(fnirsi_log(times)))


@pytest.mark.parametrize("ahead_s", [-200, -3, 1.5, 4, 60])
def test_a_wrong_clock_is_noticed_and_its_offset_named(ahead_s):
    times = np.arange(-300, 1000, 0.5)
    trace = PowerTrace(times + ahead_s, np.where((times > 6) & (times < 606), 6, 2.7))
    with pytest.raises(MeterError, match="clocks disagree") as refusal:
        check_clock(trace, began_s=6)
    assert float(re.search(r"add (\S+) to", str(refusal.value))[1]) == pytest.approx(ahead_s, abs=0.6)


def test_an_offset_corrects_the_clock():
    check_joules(trace_of(fnirsi_log(TIMES, ahead_s=4), offset_s=4))


@pytest.mark.parametrize("seed", range(20))
def test_a_slow_noisy_logger_with_the_right_time_passes(seed):
    rng = np.random.default_rng(seed)
    times = np.arange(-10, 30) + rng.random()
    trace = PowerTrace(times, np.where((times > 6) & (times < 17), 6, 2.7) + rng.normal(0, 0.3, times.size))
    check_clock(trace, began_s=6)
    assert trace.mean_watts(LOAD) == pytest.approx(6, rel=0.06)


def test_readings_too_small_for_a_running_machine_are_refused(sysfs, sample):
    with pytest.raises(MeterError, match="R100 means"):
        sample(ina_feed(sysfs, "ina219", 0.1, 0.01), shunt_ohms=100)
    with pytest.raises(MeterError, match="too little"):
        check_joules(PowerTrace(TIMES, np.full(TIMES.size, 0.01)))


def test_a_window_under_ten_seconds_is_not_a_measurement():
    with pytest.raises(MeterError, match="needs 10"):
        measured_energy(trace_of(fnirsi_log(TIMES)), "log", "all", (7, 12), IDLE, 100, None)


@pytest.mark.parametrize("write", [fnirsi_log, rd_usb_log])
def test_any_log_gives_a_trace_or_a_clear_error(write):
    for content in mutations(write(TIMES[:4]).encode(), 300):
        try:
            assert np.isfinite(read_log(save("meter.log", content)).watts).all()
        except InputError as error:
            assert "meter.log" in str(error)


@pytest.mark.parametrize("fps", [*range(1, 31), 2.5, 12.5])
@pytest.mark.parametrize("busy_s", [0.008, 0.025])
def test_snapshots_of_a_paced_loop_give_its_watts_at_any_phase(monkeypatch, fps, busy_s):
    clock, rng = SimpleNamespace(now=0.0), np.random.default_rng(0)

    def wait(seconds):
        clock.now += seconds + rng.exponential(3e-4)
        return clock.now > 12

    def snapshot():
        clock.now += 0.002  # The bus takes its time.
        return 6.4 if (clock.now + phase) % (1 / fps) < busy_s else 2.7

    monkeypatch.setattr(poller, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for phase in rng.random(4):  # noqa: B007  `snapshot` reads it.
        clock.now, polling = 0.0, poller.Poller(snapshot, poller.period_beside(fps, meters.Ina.period_s), 0)
        polling._done = SimpleNamespace(wait=wait)
        polling._poll()
        watts = PowerTrace(*np.array(polling.readings).T).mean_watts((1, 11))
        assert watts == pytest.approx(2.7 + 3.7 * busy_s * fps, rel=0.03)


@pytest.mark.parametrize("per_second", [1, 2, 10])
@pytest.mark.parametrize("whole", [math.floor, round])
@pytest.mark.parametrize("began_s", [6.0, 6.3, 6.8])
def test_a_log_in_whole_seconds_gives_the_known_watts(per_second, whole, began_s):
    times = np.arange(-8, 26, 1 / per_second) + 0.04
    rows = "".join(f"{UNIX + whole(t)},5,{1 if began_s < t < began_s + 11 else 0.5}\n" for t in times)
    trace = trace_of("Unix time,Voltage (V),Current (A)\n" + rows)
    energy = measured_energy(trace, "log", "all", (began_s + 1, began_s + 11), (began_s - 5, began_s), 100, None)
    assert (energy["watts"], energy["idle_watts"]) == pytest.approx((5, 2.5), rel=0.015)


@pytest.mark.parametrize("row", ["5.1,980", "5100,0.98"])
def test_a_log_in_milliamps_or_millivolts_is_refused(row):
    with pytest.raises(InputError, match=r"line 2.*milliamps"):
        trace_of(f"Unix time,Voltage (V),Current (A)\n{UNIX},{row}\n")

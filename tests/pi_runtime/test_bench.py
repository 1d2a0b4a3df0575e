import csv
import hashlib
import json
import shutil
import signal
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from pi_runtime import report
from pi_runtime.bench import __main__ as command
from pi_runtime.bench import measure
from pi_runtime.hardware import board, trace
from tests.support import FIXTURES, finish, save, start

INA219 = {"name": "ina219", "shunt_resistor": 100000, "in1_input": 5000, "curr1_input": 800, "power1_input": 4000000}


@pytest.fixture
def bench(tiny_model, monkeypatch):
    """The command, with its waits shortened. Gives the JSON report."""
    monkeypatch.setattr(measure, "IDLE_S", 0.3)
    monkeypatch.setattr(measure, "WARM_UP_S", 0.05)
    for module in (trace, command):
        monkeypatch.setattr(module, "MIN_WINDOW_S", 0.4)

    def run(*options):
        command.main([str(tiny_model), *options, "--seconds", "0.4", "--json", "out.json"])
        return json.loads(Path("out.json").read_text())

    return run


def test_the_report_agrees_with_its_frame_log(bench, tiny_model):
    result = bench()
    with Path("out.frames.csv").open() as file:
        frames = list(csv.DictReader(file))
    totals = [float(frame["total_ms"]) for frame in frames]
    assert result["frames"] == len(frames)
    assert [result["latency_ms"][key] for key in ("median", "p90", "p99")] == pytest.approx(
        np.percentile(totals, [50, 90, 99]), abs=0.01
    )
    assert result["stages_ms"].keys() == {"preprocess", "inference", "postprocess"}
    assert result["model"]["sha256"] == hashlib.sha256(tiny_model.read_bytes()).hexdigest()
    assert (result["xnnpack_partitions"], result["ops_outside_xnnpack"]) == (1, 0)
    assert result["energy"]["watt_seconds_per_frame"] is None and not result["energy"]["measured"]
    assert result["health"]["throttled"] is None


def test_watts_without_a_meter_are_marked_as_an_estimate(bench, sysfs, capsys):
    result = bench("--watts", "5")
    assert result["energy"]["watt_seconds_per_frame"] == pytest.approx(5 / result["fps"])
    sysfs("firmware/devicetree/base", model="Raspberry Pi 4 Model B Rev 1.5\0")
    energy = bench()["energy"]
    assert (energy["watts"], energy["measured"]) == (6, False) and "estimate" in energy["source"]
    printed = capsys.readouterr().out
    assert "Ws/frame, estimated" in printed and "Ws/frame, measured" not in printed


def test_a_meter_is_found_and_read_over_the_timed_window_of_a_paced_run(bench, sysfs):
    sysfs("class/hwmon/hwmon2", **INA219)
    result = bench("--fps", "10", "--battery-wh", "40", "--watts", "99", "--plot", "plot.svg")
    energy = result["energy"]
    assert result["fps"] <= 10.01
    assert energy["measured"] and energy["source"] == "ina219 (hwmon2)"
    assert (energy["watt_seconds_per_frame"], energy["idle_watts"], energy["battery_hours"]) == pytest.approx(
        (4 / result["fps"], 4, 10)
    )
    assert "threads: W" in "".join(ElementTree.parse("plot.svg").getroot().itertext())


def test_latency_survives_a_meter_that_is_wrong_from_the_start(bench, sysfs):
    sysfs("class/hwmon/hwmon2", **{**INA219, "shunt_resistor": 10000})
    result = bench()
    assert result["latency_ms"]["median"] > 0
    assert not result["energy"]["measured"] and "default shunt" in result["energy"]["problem"]


@pytest.mark.parametrize("reason", ["is gone", "clipped"])
def test_latency_survives_a_meter_that_goes_wrong_during_the_run(bench, sysfs, monkeypatch, reason):
    folder, timed_frame = sysfs("class/hwmon/hwmon2", **INA219), measure.timed_frame

    def frame_that_breaks_the_meter(*arguments):
        shutil.rmtree(folder, True) if reason == "is gone" else sysfs("class/hwmon/hwmon2", curr1_input=3200)
        return timed_frame(*arguments)

    monkeypatch.setattr(measure, "timed_frame", frame_that_breaks_the_meter)
    result = bench()
    assert result["frames"] and result["energy"]["watts"] is None and reason in result["energy"]["problem"]


def test_a_throttled_run_is_marked(bench, sysfs, vcgencmd, capsys):
    sysfs("class/thermal/thermal_zone0", temp=83500)
    sysfs("devices/system/cpu/cpu0/cpufreq", scaling_cur_freq=1800000)
    vcgencmd(get_throttled="throttled=0x50005\n", measure_clock="frequency(48)=600000000\n")
    health = bench()["health"]
    assert (health["flags"], health["max_temperature_c"]) == (["under-voltage", "throttled"], 83.5)
    assert health["readings"][0]["clock_mhz"] == 600 and "THROTTLED" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("bits", "alarm", "expected"),
    [
        ([0, 0], None, False),
        ([0x50000, 0x50000], None, False),  # Before the run.
        ([0, 0x40000], None, True),  # Between two readings.
        ([0, None], None, None),
        ([None, None], False, None),  # The kernel's alarm says nothing about heat.
        ([None, None], True, True),
    ],
)
def test_could_not_read_is_kept_apart_from_fine(bits, alarm, expected):
    assert board.throttling([board.Health(None, None, value, alarm) for value in bits])[0] is expected


def test_models_and_thread_counts_share_one_table(bench, tiny_model, capsys):
    runs = bench(str(tiny_model), "--threads", "1", "2")["runs"]
    assert [run["threads"] for run in runs] == [1, 2, 1, 2]
    assert "Published, not measured here" in capsys.readouterr().out


def test_with_no_model_it_takes_the_latest_export_or_else_a_bundled_one(tiny_model):
    command.main(["--seconds", "0.05", "--json", "bare.json"])
    assert json.loads(Path("bare.json").read_text())["model"]["file"].endswith("models/indoor.tflite")
    for name in ("old", "new"):
        save(f"runs/{name}/model.tflite", tiny_model.read_bytes())
        time.sleep(0.02)
    command.main(["--seconds", "0.05"])
    assert json.loads(next(Path("bench-logs").glob("*.json")).read_text())["model"]["file"] == "runs/new/model.tflite"


def test_ctrl_c_keeps_what_was_logged(tiny_model):
    process = start("-m", "pi_runtime.bench", tiny_model, "--seconds", "200", "--json", "out.json")
    log = Path("out.frames.csv")
    while process.poll() is None and not any(path.stat().st_size > 1000 for path in Path().glob("*.frames.csv")):
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in finish(process, expect=130)
    result = json.loads(Path("out.json").read_text())
    assert result["interrupted"] and result["frames"] == pytest.approx(len(log.read_text().splitlines()) - 1, abs=1)


def test_a_usb_log_is_joined_to_a_stored_format_1_report():
    stored = FIXTURES / "format1" / "bench.json"
    run = json.loads(stored.read_text())
    rows = [
        f"{run['started_unix_s'] + t},5,{0.5 if t < run['idle_window_s'][1] + 0.2 else 1.2}\n"
        for t in np.arange(-2, 20, 0.1)
    ]
    save("meter.csv", "Unix time,Voltage (V),Current (A)\n" + "".join(rows))
    report.main([str(stored), "--meter-log", "meter.csv", "--json", "joined.json", "--plot", "plot.svg"])
    energy = json.loads(Path("joined.json").read_text())["energy"]
    assert energy["measured"] and energy["watt_seconds_per_frame"] == pytest.approx(6 / run["fps"])

    with pytest.raises(SystemExit, match="no measurement"):
        report.main([str(stored), "--meter-log", "meter.csv", "--clock-offset", "100", "--json", "missed.json"])
    missed = json.loads(Path("missed.json").read_text())
    assert not missed["energy"]["measured"] and missed["latency_ms"] == run["latency_ms"]

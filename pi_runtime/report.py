"""python -m pi_runtime.report REPORT.json... [--meter-log LOG]"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from pi_runtime.bench.measure import thinned
from pi_runtime.bench.results import Run, format_runs, read_runs, svg_path, write_plot, write_runs
from pi_runtime.errors import InputError, command_line, positive
from pi_runtime.hardware import usb_log
from pi_runtime.hardware.meters import MeterError
from pi_runtime.hardware.trace import PowerTrace, measured_energy


def main(argv: list[str] | None = None) -> None:
    description = "Show saved benchmarks in one table, and join a USB meter's log to them."
    parser = argparse.ArgumentParser("python -m pi_runtime.report", description=description)
    add = parser.add_argument
    add("reports", nargs="+", type=Path, metavar="report", help="JSON from pi_runtime.bench")
    add("--meter-log", type=Path, metavar="FILE", help="a log that spans runs made with `--meter log`")
    add("--clock-offset", type=float, default=0, metavar="S", help="how far the logger's clock is ahead of the Pi's")
    add("--battery-wh", type=positive(float), metavar="WH", help="with --meter-log: the hours on this battery")
    add("--json", type=Path, metavar="FILE", help="write the joined report to this new file")
    add("--plot", type=svg_path, metavar="FILE.svg", help="latency and power over time")
    options = parser.parse_args(argv)
    with command_line():
        if options.json and options.json.exists():
            raise InputError(f"{options.json} exists; name a new file")
        reports = [read_runs(path) for path in options.reports]
        runs, problems = [run for report in reports for run in report], []
        if options.meter_log:
            log = usb_log.read_log(options.meter_log, options.clock_offset)
            problems = [join_log(report, log, options.meter_log.name, options.battery_wh) for report in reports]
        print(format_runs(runs))
        if options.json:
            write_runs(options.json, runs)
        if options.plot:
            write_plot(options.plot, runs)
        if problem := next(filter(None, problems), None):
            sys.exit(f"error: no measurement from {problem}")


def join_log(runs: list[Run], log: PowerTrace, name: str, battery_wh: float | None) -> str | None:
    """Give one report's runs their energy from a log in Unix time, or say why not.

    It is all or none: with the clock off by one run, each of the others would fit its neighbour's readings.
    """
    try:
        joined = [_from_log(run, log, name, battery_wh or run["energy"]["battery_wh"]) for run in runs]
    except MeterError as error:
        for run in runs:
            if not run["energy"]["measured"]:
                run["energy"]["problem"] = f"{name}: {error}"
        return f"{name}: {error}"
    for run, (energy, timeline) in zip(runs, joined, strict=True):
        run["energy"], run["timeline"]["watts"] = energy, timeline
    return None


def _from_log(run: Run, log: PowerTrace, name: str, battery_wh: float | None) -> tuple[dict, list]:
    trace = replace(log, times_s=log.times_s - run["started_unix_s"])
    load, idle = run["window_s"], run["idle_window_s"]
    energy = measured_energy(trace, f"the log {name}", usb_log.COVERS, load, idle, run["frames"], battery_wh)
    if idle is None:
        raise MeterError("the run has no idle baseline to check the clocks by; repeat it with `--meter log`")
    usb_log.check_clock(trace, began_s=idle[1])
    during = (trace.times_s >= 0) & (trace.times_s <= load[1])
    return energy, thinned(trace.times_s[during], trace.watts[during])


if __name__ == "__main__":
    main()

"""python -m pi_runtime.report REPORT.json... [--meter-log LOG]"""

import argparse
import sys
from pathlib import Path

from pi_runtime.bench.measure import thinned
from pi_runtime.bench.results import Run, format_runs, read_runs, svg_path, write_plot, write_runs
from pi_runtime.energy import usb_log
from pi_runtime.energy.meters import MeterError
from pi_runtime.energy.trace import PowerTrace, measured_energy
from pi_runtime.errors import InputError, command_line, positive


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
        runs = [run for path in options.reports for run in read_runs(path)]
        joined = []
        if options.meter_log:
            log = usb_log.read_log(options.meter_log, options.clock_offset)
            joined = [join_log(run, log, options.meter_log.name, options.battery_wh) for run in runs]
        print(format_runs(runs))
        if options.json:
            write_runs(options.json, runs)
        if options.plot:
            write_plot(options.plot, runs)
        if not all(joined):
            sys.exit(
                f"error: {options.meter_log} gives no measurement for {joined.count(False)} of the runs; see above"
            )


def join_log(run: Run, log: PowerTrace, name: str, battery_wh: float | None = None) -> bool:
    """Give the run its energy from a log in Unix time, or the reason why it cannot have it."""
    trace = PowerTrace(log.times_s - run["started_unix_s"], log.watts)
    load, idle = run["window_s"], run["idle_window_s"]
    battery_wh = battery_wh or run["energy"]["battery_wh"]
    try:
        energy = measured_energy(trace, f"the log {name}", usb_log.COVERS, load, idle, run["frames"], battery_wh)
        if idle is None:
            raise MeterError("this run has no idle baseline to check the clocks by; repeat it with `--meter log`")
        usb_log.check_clocks(trace, load, idle)
    except MeterError as error:
        run["energy"]["problem"] = f"{name}: {error}"
        return False
    during = (trace.times_s >= 0) & (trace.times_s <= load[1])
    run["energy"], run["timeline"]["watts"] = energy, thinned(trace.times_s[during], trace.watts[during])
    return True


if __name__ == "__main__":
    main()

"""Benchmark reports as files, text and a plot."""

import json
from pathlib import Path
from typing import Any

from tabulate import tabulate

from pi_runtime.bench.measure import FORMAT_VERSION
from pi_runtime.errors import InputError
from pi_runtime.files import check_version, read_text, write_json, written_whole

Run = dict[str, Any]

_MAX_REPORT_BYTES = 100_000_000
# Table 2 of the LightDepth paper. Its watt-seconds are 6 W times the runtime.
_PAPER_ROW = (
    "Published, not measured here: LightDepth on a Raspberry Pi 4, 42.6 M parameters, 16,070 ms and 96.42 Ws a frame."
)


def write_runs(path: Path, runs: list[Run]) -> None:
    write_json(path, runs[0] if len(runs) == 1 else {"format_version": FORMAT_VERSION, "runs": runs})


def read_runs(path: Path) -> list[Run]:
    text = read_text(path, _MAX_REPORT_BYTES)
    try:
        content = json.loads(text)
        check_version(content["format_version"], FORMAT_VERSION, path, "report")
        format_runs(runs := content.get("runs", [content]))
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError):
        raise InputError(f"{path}: not a report from pi_runtime.bench, or damaged") from None
    return runs


def format_runs(runs: list[Run]) -> str:
    """One table like the paper's Table 2, then each run's details. Measured and estimated never share a column."""
    rows = [_row(number, run) for number, run in enumerate(runs, 1)]
    columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    table = tabulate([[row[name] for name in columns] for row in rows], columns, disable_numparse=True, missingval="-")
    details = [_details(number, run) for number, run in enumerate(runs, 1)]
    return "\n\n".join([f"{table}\n{_PAPER_ROW}", *details])


def _name(model: dict[str, Any]) -> str:
    """The network's, after the file's if that says more than `model.tflite` does."""
    stem = Path(model["file"]).stem
    return model["name"] if stem.startswith("model") else f"{stem} ({model['name']})"


def _input(model: dict[str, Any]) -> str:
    return "{}x{}".format(*model["input_size"])


def _row(number: int, run: Run) -> dict[str, str | None]:
    model, energy = run["model"], run["energy"]
    per_frame = energy["watt_seconds_per_frame"] and f"{energy['watt_seconds_per_frame']:.4f}"
    marks = ["THROTTLED"] * bool(run["health"]["throttled"]) + ["interrupted"] * run["interrupted"]
    return {
        "#": str(number),
        "model": f"{_name(model)}, {model['precision']}",
        "input": _input(model),
        "params": f"{model['parameters'] / 1e6:.2f} M",
        "GMAC": f"{model['gmac']:.3g}",
        "threads": str(run["threads"]),
        **{f"{name} ms": f"{run['latency_ms'][name]:.2f}" for name in ("median", "p90", "p99")},
        "fps": f"{run['fps']:.1f}",
        "Ws/frame, measured": per_frame if energy["measured"] else None,
        "Ws/frame, estimated": None if energy["measured"] else per_frame,
        "": ", ".join(marks) or None,
    }


def _details(number: int, run: Run) -> str:
    model, machine, frame, memory = run["model"], run["machine"], run["frame"], run["peak_memory_mb"]
    size = f"{frame['width']}x{frame['height']}{', undistorted' * frame['undistorted']}"
    paced = f", paced to {run['target_fps']:g} fps" if run["target_fps"] else ""
    partitions, outside = (
        "unknown" if run[key] is None else run[key] for key in ("xnnpack_partitions", "ops_outside_xnnpack")
    )
    lines = {
        "model": f"{model['file']} (sha256 {model['sha256'][:12]}, trained on {model['trained_on']})",
        "machine": f"{machine['board'] or machine['processor']}; {machine['os']}",
        "runtime": f"{run['interpreter']}; XNNPACK partitions: {partitions}, ops outside: {outside}",
        "frames": f"{run['frames']} of {size}{paced}",
        "stages": ", ".join(f"{stage} {time_ms:.2f} ms" for stage, time_ms in run["stages_ms"].items()),
        "memory": "could not be read" if memory is None else f"{memory:.0f} MB at its peak",
        "health": _health(run["health"]),
        "energy": _energy(run["energy"]),
    }
    if run["energy"]["problem"]:
        lines["meter"] = f"not measured: {run['energy']['problem']}"
    return "\n".join(
        f"{'' if index else f'#{number}':4}{key:9}{text}" for index, (key, text) in enumerate(lines.items())
    )


def _health(health: dict[str, Any]) -> str:
    clocks = [reading["clock_mhz"] for reading in health["readings"] if reading["clock_mhz"]]
    states = {True: f"THROTTLED ({', '.join(health['flags'])})", False: "not throttled"}
    temperature = health["max_temperature_c"]
    return "; ".join(
        [
            states.get(health["throttled"], "throttling could not be read"),
            "temperature could not be read" if temperature is None else f"up to {temperature:.0f} C",
            f"{min(clocks):.0f} to {max(clocks):.0f} MHz" if clocks else "clock could not be read",
        ]
    )


def _energy(energy: dict[str, Any]) -> str:
    if energy["watts"] is None:
        return "unknown: there is no meter reading. --watts W gives an estimate"
    parts = [f"{energy['watts']:.2f} W", f"{energy['watt_seconds_per_frame']:.4f} Ws a frame"]
    if energy["idle_watts"]:
        parts.append(
            f"{energy['above_idle_watt_seconds_per_frame']:.4f} Ws above the idle {energy['idle_watts']:.2f} W"
        )
    if energy["battery_hours"]:
        parts.append(f"{energy['battery_hours']:.1f} h on {energy['battery_wh']:g} Wh")
    source = f"measured by {energy['source']}, covering {energy['covers']}" if energy["measured"] else energy["source"]
    return f"{', '.join(parts)}; {source}"


def svg_path(text: str) -> Path:
    """An argparse type."""
    if not text.lower().endswith(".svg"):
        raise ValueError(text)
    return Path(text)


def write_plot(path: Path, runs: list[Run]) -> None:
    """Latency and power over time, as SVG. pygal needs nothing compiled, so it installs on any Pi."""
    import pygal

    def upper(series: str) -> float:
        return 1.1 * max((value for run in runs for _, value in run["timeline"][series]), default=1)

    has_power = any(run["timeline"]["watts"] for run in runs)
    chart = pygal.XY(
        title="Frame time in ms (left)" + " and power in W (right)" * has_power,
        x_title="seconds",
        range=(0, upper("latency_ms")),
        secondary_range=(0, upper("watts")),
        show_dots=False,
        show_y_guides=False,
        stroke_style={"width": 2},
        legend_at_bottom=True,
        truncate_legend=-1,
        height=420,
        js=[],  # The default loads a script from the web.
        style=pygal.style.CleanStyle(background="white"),
    )
    for number, run in enumerate(runs, 1):
        label = f"#{number} {_name(run['model'])}, {_input(run['model'])}, {run['threads']} threads"
        label += ", THROTTLED" * bool(run["health"]["throttled"])
        chart.add(f"{label}: ms", [tuple(point) for point in run["timeline"]["latency_ms"]])
        if run["timeline"]["watts"]:
            chart.add(f"{label}: W", [tuple(point) for point in run["timeline"]["watts"]], secondary=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as scratch:
        scratch.write_bytes(chart.render())

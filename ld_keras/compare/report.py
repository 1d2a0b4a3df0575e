"""A comparison as text."""

import itertools
import statistics
from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from ld_keras.compare.arms import ALL_MIXED, MEMBERS
from ld_keras.evaluation.metrics import HEADINGS

_SHOWN = {"validation": ("abs_rel", "rmse", "delta1"), "elsewhere": ("abs_rel", "rmse"), "mixer_share": ("abs_rel",)}
_PREFIXES = {"validation": "", "elsewhere": "elsewhere ", "mixer_share": "mixer's share "}


def format_comparison(report: dict[str, Any]) -> str:
    data = report["data"]
    columns = [(role, metric) for role, metrics in _SHOWN.items() if role in data for metric in metrics]
    headings = ["", *(_PREFIXES[role] + HEADINGS[metric] for role, metric in columns), "M parameters", "GMAC", "ms"]
    parts = [
        "; ".join(
            f"{role.replace('_', ' ')}: {each['frames']} frames of {each['name']}" for role, each in data.items()
        ),
        f"The mean of {report['seeds']} seeds, and their standard deviation. Mixers have trained on their share, and "
        "members have not.\nTimes are medians for one frame, measured on this machine's CPU in float32. "
        "Sizes and times are the first seed's.",
    ]
    for table, rows in itertools.groupby(report["rows"], key=lambda row: row["table"]):
        cells = [
            [
                _label(row, report["seeds"]),
                *(_spread([scores[metric] for scores in row[role]]) for role, metric in columns),
                *(f"{row['parameters'] / 1e6:.1f}", f"{row['gmac']:.1f}", f"{row['latency_ms']:.0f}"),
            ]
            for row in rows
        ]
        parts.append(f"{table}\n{tabulate(cells, headings, 'github', disable_numparse=True)}")
    return "\n\n".join([*parts, _uncertainty(report["uncertainty"])])


def _label(row: dict[str, Any], seeds: int) -> str:
    """Members are chosen by their rank, which may differ from seed to seed."""
    if len(row["members"]) < seeds:
        return f"{row['label']} (only {len(row['members'])} seeds)"
    choices = list(dict.fromkeys(" + ".join(sorted(names)) for names in row["members"]))
    return row["label"] if row["table"] in (MEMBERS, ALL_MIXED) else f"{row['label']}: {', or '.join(choices)}"


def _uncertainty(by_seed: Sequence[dict[str, Any]]) -> str:
    def half_removed(curve: str) -> str:
        return _spread([each[curve][each["removed_shares"].index(0.5)] for each in by_seed])

    blends = [each["best_blend"] for each in by_seed]
    weights = ", ".join(f"{weight:.2f}" for weight in blends[0]["weights"])
    names, correlation = by_seed[0]["members"], by_seed[0]["error_correlation"]
    return (
        f"Uncertainty of the ranking ensemble\nAbsRel is {_spread([each['by_disagreement'][0] for each in by_seed])} "
        f"over all pixels, {half_removed('by_disagreement')} over the half on which the members agree most, and "
        f"{half_removed('by_error')} over the best half.\nAUSE {_spread([each['ause'] for each in by_seed])}; "
        f"AURG {_spread([each['aurg'] for each in by_seed])} (0 is chance).\n\n"
        "Correlation of the members' log errors, first seed\n"
        + tabulate(correlation, names, "github", floatfmt=".2f", showindex=names)
        + f"\nIn hindsight, their best fixed blend ({weights}) has an RMS log error of "
        f"{_spread([blend['rms_log_error'] for blend in blends])}, against the best member's "
        f"{_spread([blend['best_members_rms_log_error'] for blend in blends])}."
    )


def _spread(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.3f}" + (f" ± {statistics.stdev(values):.3f}" if len(values) > 1 else "")

"""Which ensembles the paper's comparisons need."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from ld_keras import models
from ld_keras.models.mixers import MIXERS

Entry = dict[str, Any]  # A member, as a recipe lists it.

MEMBERS = "Members"
ALL_MIXED = "Mixers and controls, over all members (Tables VI and XI)"
GROWN = "Grown member by member (Tables V and IX)"
PAIRS = "Pairs (Table VIII)"
RIVALS = "Rival schemes (Table III)"
WITHOUT_BEST = "Without the best member"


class Arm(NamedTuple):
    table: str
    label: str
    changes: dict[str, Any]  # To the ensemble's recipe.


def arms(ranked: Sequence[Entry], twin_seed: int) -> list[Arm]:
    """For these members, best first. A member's twin differs from it only in its seed.

    Whatever names no mixer uses the ranking one, as in the paper. Arms with the same changes are one run.
    """

    def arm(table: str, label: str, members: Sequence[Entry], mixer: str = "ranking", **changes: Any) -> Arm:
        return Arm(table, label, {"members": tuple(members), "mixer": mixer, "fuse": "features", **changes})

    def pairs(table: str, members: Sequence[Entry]) -> list[Arm]:
        cnns, transformers = _by_family(members)
        candidates = {
            "CNN and Transformer": [entry for entry in members if entry in (*cnns[:1], *transformers[:1])],
            "two CNNs": cnns[:2],
            "two Transformers": transformers[:2],
            "the best, twice": [members[0], members[0] | {"seed": twin_seed}],
        }
        return [arm(table, label, pair) for label, pair in candidates.items() if len(pair) == 2]

    best, *others = ranked
    order = _alternating(ranked)
    grown = [[entry for entry in ranked if entry in order[:count]] for count in range(2, len(ranked) + 1)]
    twins = [best, best | {"seed": twin_seed}]
    found = [
        *(arm(ALL_MIXED, mixer, ranked, mixer) for mixer in MIXERS),
        arm(ALL_MIXED, "ranking, on final depths", ranked, fuse="depths"),
        arm(ALL_MIXED, "plain average of depths", ranked, "average"),
        *(arm(GROWN, f"{len(members)} members", members) for members in grown),
        *pairs(PAIRS, ranked),
        arm(RIVALS, "snapshot ensemble", twins, snapshots=True),
        arm(RIVALS, "deep ensemble", twins),
        arm(RIVALS, "TEDepth", grown[0]),
    ]
    if len(others) > 1:  # Where one member is far ahead it decides every row above, and the paper's were all alike.
        found += [
            arm(WITHOUT_BEST, "all the others, ranking", others),
            arm(WITHOUT_BEST, "all the others, plain average", others, "average"),
            *pairs(WITHOUT_BEST, others),
        ]
    return found


def _by_family(members: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    cnns = [entry for entry in members if models.architecture(entry["model"]).family == "CNN"]
    return cnns, [entry for entry in members if entry not in cnns]


def _alternating(ranked: Sequence[Entry]) -> list[Entry]:
    """Table V's order: the best of each family, then the second best of each, the better of the two going first."""
    tiers = zip_longest(*_by_family(ranked))
    return [entry for tier in tiers for entry in ranked if entry in tier]

"""The first run after an install compiles. Two workers share that out, and all then read the cache."""

from ....common import kinds
from ....engines.batch.network import LEAN_DIMS, IdealNetwork
from ....node.defences.aggregators import Aggregator
from ....scenarios.loading import load_scenario
from ....scenarios.plan import Plan
from ....scenarios.planning import make_plan
from ...runs import drive
from .entries import Entrant


def compile_loop() -> None:
    drive(_toy("stubborn", "none"), "batch")


def compile_rules(entrants: list[Entrant]) -> None:
    for attack in entrants[0].attacks:
        if not kinds.is_plugin(attack.kind):  # those are not cached
            IdealNetwork(_toy(attack.kind, "none")).hooks()
    for defence in {entrant.whole.defence.kind for entrant in entrants} & {"none", *kinds.names(Aggregator)}:
        IdealNetwork(plan := _toy("stubborn", defence)).hooks()
        drive(plan, "sim")


def _toy(attack: str, defence: str | tuple[str, ...]) -> Plan:
    parts = {"attacker": {"kind": attack}, "defence": {"kind": defence}}
    return make_plan(load_scenario({"ticks": 2, "problem": {"dim": LEAN_DIMS + 1}, **parts}))

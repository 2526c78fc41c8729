"""The papers' experiments: their networks, their data, and the detectors trained on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from ....common import kinds
from ....common.lanes import Lane
from ....common.streams import stream
from ....engines.rehearsal.recording import record
from ....node.defences.detectors import Detector, View
from ....node.defences.detectors.neural import Neural
from ....node.defences.detectors.neural.model import Card, Model
from ....node.defences.learning.samples import UNLABELLED, Samples, by_degree
from ....node.defences.learning.trainer import fit
from ....scenarios.graph import Graph
from ....scenarios.loading import load_scenario
from ....scenarios.plan import Plan
from ....scenarios.planning import make_plan
from ....scenarios.schema import AttackerSection
from ..roc import Roc, roc

SMALL_WORLD = {"kind": "small-world", "n": 20, "degree": 8, "rewire": 0.2}


class Size(NamedTuple):
    training: int  # samples of each class
    test: int
    steps: int  # of training in one place
    rounds: int  # of gossip learning


FULL, QUICK = Size(10_000, 6000, 3000, 1000), Size(4000, 3000, 300, 150)


class World(NamedTuple):
    """By default, agent 2 of the torus watches while agent 1 attacks."""

    attackers: tuple[int, ...] = (1,)
    monitors: tuple[int, ...] = (2,)
    dim: int = 2
    start: tuple[float, float] = (0.0, 1.0)
    unlinked: tuple[int, ...] = ()  # from agent 2
    small_world: bool = False

    def calm(self) -> "World":
        return self._replace(attackers=())

    def plan(self) -> Plan:
        changes = {"defence.kind": "none", "problem.dim": self.dim, "problem.start": self.start}
        plan = make_plan(
            load_scenario("paper", changes | ({"topology": SMALL_WORLD} if self.small_world else {}))
        )
        gone = [{2, other} for other in self.unlinked]
        kept = [edge for edge in plan.graph.edges if set(edge + 1) not in gone]
        plan = replace(plan, graph=Graph.from_indices(plan.graph.agents, kept))
        sections = [AttackerSection(agents=tuple(map(str, self.attackers)))] if self.attackers else []
        return plan.with_attackers(*sections)


NEXT_TO, FAR_FROM = World(), World(monitors=(5,))


class Seen(NamedTuple):
    """A block of one monitor's decisions, each with its neighbours in another order."""

    view: View
    attackers: Lane  # by decision and neighbour
    runs: Lane


class Method(NamedTuple):
    """A detector on `k` instances and `d` observed coordinates of `dim`."""

    kind: str
    k: int
    d: int = 2
    dim: int = 2

    def detector(self) -> Detector:
        slides = self.kind == "sd" and self.dim == 3
        return kinds.build(Detector, self.kind, {"with_self": False} if slides else {})

    def network(self) -> Neural:
        network = self.detector()
        assert isinstance(network, Neural)
        return network

    def sees(self, world: World, purpose: str, count: int) -> list[Seen]:
        blocks = _play(world._replace(dim=self.dim), purpose, count, self.k, self.detector().frames)
        return [seen._replace(view=seen.view.observing(self.d)) for seen in blocks]


@lru_cache(maxsize=4)
def _play(world: World, purpose: str, count: int, k: int, frames: int) -> list[Seen]:
    seed = stream(k, f"reproduction/{purpose}/{world}")
    plan, random = world.plan().reseeded(seed).with_settings(window=k), np.random.default_rng(seed)
    cut, blocks = np.zeros(2 * len(plan.graph.edges), bool), []
    for done, views in record(plan, cut, frames, count, np.array(world.monitors) - 1):
        for monitor, view in views:
            attackers, each = ~plan.honest[plan.neighbours(monitor)], np.arange(len(view.first))
            order = random.random((len(each), len(attackers))).argsort(axis=1)
            rows = np.column_stack([0 * each, order + 1])
            first, last, means = (part[each[:, None], :, rows].swapaxes(1, 2) for part in view[:3])
            blocks.append(
                Seen(View(first, last, means, view.ticks), attackers[order], each + round(done * count))
            )
    return blocks


def untrained(method: Method) -> Model:
    network, (seen,) = method.network(), method.sees(NEXT_TO.calm(), "scale", 200)
    scale = float(np.median(np.abs(network.features(seen.view))))
    inputs = {
        "ticks": int(seen.view.ticks),
        "frames": network.frames,
        "window": method.k,
        "observe": method.d,
    }
    return network.untrained(Card(detector=method.kind, scale=scale, **inputs))  # type: ignore[arg-type]


def samples(method: Method, world: World, count: int, purpose: str = "training") -> list[Samples]:
    """`count` calm samples and as many from `world`, which ND labels 1. NL learns next to attackers."""
    network, scale, parts = method.network(), untrained(method).card.scale, []
    for alarm, source in enumerate([NEXT_TO.calm(), world]):
        for view, attackers, runs in method.sees(source, purpose, count):
            nl = np.where(attackers.any(), attackers, UNLABELLED).astype(np.int8)
            nd = np.full(len(runs), alarm, np.int8)
            parts.append(Samples(network.inputs(view, scale), nd, nl, nd))
    return by_degree(parts)


@cache
def trained(method: Method, size: Size, world: World) -> Model:
    return fit(method.network(), untrained(method), samples(method, world, size.training), size.steps)


def evaluate(method: Method, world: World, count: int, model: Model | None) -> dict[str, Roc]:
    """ND against the same monitors unattacked; NL on pairs of sample and neighbour, given a perfect ND."""
    score = method.detector().scorer(model.to_bytes() if model else b"")
    calm, attacked = method.sees(world.calm(), "test", count), method.sees(world, "test", count)
    quiet, alarming = ([score(seen.view) for seen in blocks] for blocks in (calm, attacked))
    runs: Sequence[Lane] = [seen.runs for seen in attacked]
    alarms = [np.zeros(len(seen.runs)) for seen in calm] + [np.ones(len(each)) for each in runs]
    found = {
        "nd": roc([each.nd for each in quiet + alarming], alarms, [*(s.runs + count for s in calm), *runs])
    }
    if attacked[0].attackers.any():
        found["nl"] = roc([each.nl for each in alarming], [seen.attackers for seen in attacked], runs)
    return found


@cache
def standard(method: Method, size: Size, world: World) -> dict[str, Roc]:
    """Of a detector as trained next to the torus's one attacker. Figures share these curves."""
    model = trained(method, size, NEXT_TO) if isinstance(method.detector(), Neural) else None
    return evaluate(method, world, size.test, model)

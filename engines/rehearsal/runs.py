"""A detector's rehearsal: a plan's network on other seeds, calm or with attackers placed at random."""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ...common import kinds
from ...common.errors import InputError
from ...common.lanes import Lane
from ...common.progress import Progress
from ...common.streams import stream
from ...node.attacks import Attack
from ...node.config import Part
from ...node.defences import Defence, Need, needs
from ...node.defences.aggregators import Aggregator
from ...node.defences.detection.thresholds import CALM, CLOSE, CUT_BY_ALL, CUT_BY_ME, FAR, NEAR, SITUATIONS
from ...node.defences.detectors import Detector, View
from ...node.objectives import Objective
from ...node.optimisers import Optimiser
from ...scenarios.plan import Plan
from ...scenarios.problems.table import TableProblem
from ...scenarios.schema import AttackerSection
from ..batch.support import obstacle
from .cache import digest
from .recording import record

PLACEMENTS = 36
CUT_CHANCES = (0.0, 0.0, 0.5, 1.0)  # of each link to an attacker, in turn: later windows follow cuts
ATTACKER_SHARE = 1 / 8  # at most
MOST_SECONDS = 3600
UNJUDGED = {"run": "rehearsal", "instances": 1, "audits": False, "cuts": True, "expire": 0, "keys": {}}


class Observation(NamedTuple):
    """What one honest agent saw in some decisions."""

    agent: int
    view: View
    attackers: Lane  # which of its standing neighbours attack
    situation: int


class Rehearsal:
    """It keeps a plan's dynamics and network, and drops its seed, attackers, faults and verdicts."""

    def __init__(self, plan: Plan, frames: int, window: int, progress: Progress) -> None:
        if plan.scenario.problem.local:
            raise InputError("defence: a detector needs a rehearsal, which rows on the devices do not allow")
        self.limits = Need.LIMIT in needs(plan.settings)
        calm = replace(plan, scenario=msgspec.structs.replace(plan.scenario, attacker=(), fault=()))
        self.plan = replace(calm, attackers={}, thresholds=[]).with_settings(
            defence="guard" if self.limits else "none", window=window, **UNJUDGED
        )
        self.frames, self.window, self.progress = frames, window, progress
        self.degrees = np.diff(self.plan.adjacency[0])
        self.owners = np.arange(len(self.degrees)).repeat(self.degrees)  # by link

    @classmethod
    def of(cls, plan: Plan, detector: Detector, progress: Progress) -> "Rehearsal":
        return cls(plan, detector.frames, 1 if detector.span else plan.settings.window, progress)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that its rehearsals depend on."""
        settings, problem = self.plan.settings, self.plan.problem
        rows = (
            [part.tobytes() for part in (problem.features, problem.targets, problem.offsets)]
            if isinstance(problem, TableProblem)
            else self.plan.scenario.problem.noise
        )
        named: list[tuple[Any, Part | None]] = [
            (Objective, settings.objective),
            (Optimiser, settings.optimiser),
            (Aggregator, settings.aggregator),
        ]
        named += [(Defence, part) for part in settings.defences]
        parts = [source(family, part.kind) for family, part in named if part]
        return digest([_own_source(), parts, settings, rows, self.plan.scenario.network, self.frames])

    def afford(self, seconds: float, least: int, most: int, attacks: Sequence[str] = ()) -> int:
        """How many decisions fit in some processor time. It is an estimate, so that every machine agrees."""
        plan, attacked = self.plan, [self.plan.with_attackers(self._attacker(kind, [0])) for kind in attacks]
        settings, degree = plan.settings, self.degrees.mean()
        rows = len(plan.problem.targets) / settings.agents if isinstance(plan.problem, TableProblem) else 1
        rows = min(rows, settings.dim) if settings.objective.kind == "linear" else rows
        tick_ns = 35 + (settings.dim + 2) * rows * 1.2 + 200 * self.limits
        if any(map(obstacle, [plan, *attacked])):
            tick_ns, seconds = tick_ns + 5000 * degree, 6 * seconds
        scoring_ns = settings.agents * (degree + 1) * self.frames * (settings.observe + 4) * 15
        each = self.window * (settings.ticks * tick_ns + scoring_ns) / 1e9
        if least * each > MOST_SECONDS:
            raise InputError(
                f"defence: the rehearsal would take about {least * each / 3600:.0f} processor hours; "
                "raise false_alarm, or lower window or ticks"
            )
        return max(least, min(most, int(seconds * min(self.window, 3) / each)))

    def calm(self, purpose: str, decisions: int) -> Iterator[Observation]:
        plan = self.plan.reseeded(stream(0, f"rehearsal/{purpose}/calm"))
        cut, agents = np.zeros(self.degrees.sum(), bool), np.arange(len(self.degrees))
        for done, views in record(plan, cut, self.frames, decisions, agents):
            self.progress(f"rehearsing for {purpose}, without attackers", done)
            yield from (Observation(i, view, np.zeros(self.degrees[i], bool), CALM) for i, view in views)

    def attacked(
        self,
        purpose: str,
        decisions: int,
        attacks: Sequence[str],
        observers: int | None = None,
    ) -> Iterator[Observation]:
        """In each run, so many `observers` at most are drawn for each situation."""
        n, (starts, neighbours) = len(self.degrees), self.plan.adjacency
        random = np.random.default_rng(stream(0, f"rehearsal/{purpose}/places"))
        turns = random.permutation(n)
        for run in range(PLACEMENTS):
            self.progress(f"rehearsing for {purpose}, with attackers", run / PLACEMENTS)
            more = int((n * ATTACKER_SHARE + 1) ** random.random()) - 1
            attackers = np.unique([turns[run % n], *random.choice(n, more)])
            hostile = np.isin(neighbours, attackers) & ~np.isin(self.owners, attackers)
            cut = hostile & (random.random(len(hostile)) < CUT_CHANCES[run * len(CUT_CHANCES) // PLACEMENTS])
            situations = self._situations(hostile, cut)
            able = random.permutation(np.setdiff1d(self.owners[~cut], attackers))
            watching = [i for each in SITUATIONS for i in able[situations[able] == each][:observers]]
            plan = self.plan.with_attackers(self._attacker(attacks[run % len(attacks)], attackers))
            plan = plan.reseeded(stream(run, f"rehearsal/{purpose}/attacked"))
            for _, views in record(plan, cut, self.frames, math.ceil(decisions / PLACEMENTS), watching):
                for i, view in views:
                    own = slice(starts[i], starts[i + 1])
                    yield Observation(i, view, hostile[own][~cut[own]], situations[i])

    def _situations(self, hostile: Lane, cut: Lane) -> Lane:
        """Each agent's, from the links that lead to an attacker and those that are cut."""

        def having(links: Lane) -> Lane:
            return np.bincount(self.owners, links, len(self.degrees)) > 0

        near = having(hostile & ~cut)
        cases = [near, ~near.any(), having(cut), having(near[self.plan.adjacency[1]])]
        return np.select(cases, [NEAR, CUT_BY_ALL, CUT_BY_ME, CLOSE], FAR)

    def _attacker(self, kind: str, agents: Lane) -> AttackerSection:
        kinds.build(Attack, kind, {}, "defence.attacks")
        return AttackerSection(agents=tuple(self.plan.graph.agents[i] for i in agents), kind=kind)


def source(family: type[kinds.Kind | kinds.Stateful], kind: str) -> bytes:
    """The code of a part, so that a changed plug-in never meets a stale result."""
    path = Path(inspect.getfile(kinds.find(family, kind)))
    # A plug-in may import the files beside it.
    return b"".join(
        map(Path.read_bytes, sorted(path.parent.glob("*.py")) if kinds.is_plugin(kind) else [path])
    )


@cache
def _own_source() -> str:
    """Of the agent and the engines, whole."""
    package = Path(__file__).parents[2]
    paths = sorted(
        path for name in ("common", "node", "broker", "engines") for path in package.glob(f"{name}/**/*.py")
    )
    return digest(list(map(Path.read_bytes, paths)))

"""Playing instances of a plan on an ideal network, on all cores: the arrays around the compiled loop."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise

import numba
import numpy as np

from ...common import kinds
from ...common.lanes import Array, Lane, floats
from ...common.streams import stream
from ...node.agreement.negotiation import DECLARES, ROUND
from ...node.attacks import Attack
from ...node.attacks.stubborn import Stubborn
from ...node.config import Part
from ...node.defences import Need, limit, needs
from ...node.defences.aggregators import Aggregator, Meeting, metric_of
from ...node.defences.detectors import View
from ...node.defences.proofs import proofs_cut
from ...node.defences.proofs.inequalities import blank_history, blank_step
from ...node.insider import Turn, given_target
from ...node.neighbourhood import ACCOUNT_ROWS
from ...node.optimisers import Optimiser
from ...node.terms import PERIOD, WEIGHT, blank_stated
from ...node.units import Agreement
from ...scenarios.plan import Plan
from ...scenarios.problems.least_squares import LeastSquares
from .. import compiler
from ..compiler.lanes import Function
from .agreeing import Loaded, Owners
from .arrays import Attackers, Fixed, Hooks, Links, Results, Scratch
from .kernel import loop
from .support import overridden

LEAN_DIMS = 3
THREAD_TICKS = 200_000  # less work than this is not worth a thread


class IdealNetwork:
    """`cut` (by link) and `proved` (by agent) may be changed between calls of `play`."""

    def __init__(self, plan: Plan, snapshots: Sequence[int] | Lane = (), frames: int = 0) -> None:
        self.plan, self.frames, settings = plan, frames, plan.settings
        self.snapshots = np.array(snapshots if len(snapshots) else [settings.ticks], np.int64)
        self.starts, self.neighbours = plan.adjacency
        self.owners = np.arange(settings.agents).repeat(np.diff(self.starts))
        self.mirror = np.lexsort((self.owners, self.neighbours))
        self.cut, self.proved = np.zeros(len(self.neighbours), bool), np.zeros(settings.agents, bool)
        part = next((attacker.attack for attacker in plan.attackers.values()), None)
        self.attack = part.build(Attack) if part else Stubborn()
        part = settings.aggregator
        self.aggregator = part.build(Aggregator) if part else None
        self.optimiser = (settings.optimiser or Part("dps")).build(Optimiser)
        self.limits = Need.LIMIT in needs(settings)
        self.changes_rows = bool(overridden(type(self.attack)) & {"poison", "tamper"})
        self.renews = bool(settings.agreeing and settings.agreeing.renews)
        self.agreement: Agreement | None = None  # the last one of the latest instance

    def play(self, instances: range) -> Results:
        settings = self.plan.settings
        count, n, observed = len(instances), settings.agents, settings.observe if self.frames else 0
        results = Results(
            snapshots=np.empty((count, len(self.snapshots), n, settings.dim)),
            first=np.empty((count, n, observed)),
            frames=np.zeros((count, n, self.frames, observed)),
            updates=np.zeros(count, np.int64),
            convictions=np.full((count, n, 3 * settings.audits), -1),
            held_back=np.zeros((count, (len(self.neighbours) + n) * self.limits), bool),
        )
        lean = self._is_lean()
        play, hooks = loop(settings.dim if lean else 0), None if lean else self.hooks()

        def work(part: range) -> None:
            out = Results(*(array[part.start : part.stop] for array in results))
            agreement = self._play_part(instances[part.start : part.stop], play, hooks, out)
            if part.stop == count:
                self.agreement = agreement

        threads = max(1, min(cores(), count, count * settings.ticks // THREAD_TICKS))
        # A table's poisoned rows follow the target, which may change with each instance.
        size = 1 if self.changes_rows or self.renews else math.ceil(count / threads)
        parts = [range(start, min(start + size, count)) for start in range(0, count, size)]
        with compiler.raising():
            if threads == 1:
                list(map(work, parts))
            else:
                with ThreadPoolExecutor(threads) as pool:
                    list(pool.map(work, parts))
        return results

    def _play_part(
        self, instances: range, play: Function, hooks: Hooks | None, out: Results
    ) -> Agreement | None:
        """The loop pauses wherever the agents may agree anew. Returns their last agreement."""
        terms, (owners, rows) = self.plan.settings.terms, self._rows(instances)
        fixed = self._fixed(rows)
        attackers = self._attacker_arrays(owners.agreement if owners else None)
        scratch = self._scratch()
        links = self._links() if hooks else None
        pauses = self.renews & (fixed.stop_checks[:-1] % ROUND >= DECLARES)
        for stops in pairwise([0, *(np.flatnonzero(pauses) + 1).tolist(), len(fixed.stops)]):
            play(terms, fixed, attackers, links, hooks, *rows[:2], instances.start, stops, scratch, out)
            if not (owners and owners.agreement and links):
                continue
            taken = fixed.stop_snapshots[slice(*stops)]
            out.snapshots[:, taken[taken >= 0]] = owners.agreement.user_states(
                out.snapshots[:, taken[taken >= 0]]
            )
            if stops[1] < len(fixed.stops) and owners.check(
                int(fixed.stop_checks[stops[1] - 1]), scratch, links
            ):
                rows = owners.load(scratch.states)
                fixed, links.stated[:, :WEIGHT] = self._fixed(rows), rows.stated[:, :WEIGHT]
                for row, attacker in enumerate(self.plan.attackers.values()):
                    attackers.targets[row] = owners.target_of(attacker)
                out.updates[:] -= len(scratch.seq)  # an announcement is no update
        return owners.agreement if owners else None

    def view(self, results: Results, window: int = 1) -> View:
        """All agents' records, a decision for every `window` instances. Pick a neighbourhood from it."""
        whole = len(results.first) // window * window
        last = (
            self.agreement.working_state(results.snapshots[:, -1])
            if self.agreement
            else results.snapshots[:, -1]
        )
        parts = results.first, last[..., : self.plan.settings.observe], results.frames
        first, last, frames = (part[:whole].reshape(-1, window, *part.shape[1:]) for part in parts)
        return View(first, last, frames, self.plan.settings.ticks)

    def _is_lean(self) -> bool:
        settings, attackers = self.plan.settings, self.plan.attackers.values()
        papers = isinstance(self.plan.problem, LeastSquares) and settings.dim <= LEAN_DIMS
        stubborn = type(self.attack) is Stubborn and not any(attacker.start for attacker in attackers)
        defended = settings.audits or settings.aggregator or self.cut.any() or not np.diff(self.starts).all()
        return papers and stubborn and not (defended or settings.stated)

    def hooks(self) -> Hooks:
        """Compiles the attack's rule and the aggregator's, unless they are cached."""
        lie, blend = type(self.attack).rule, self.aggregator and type(self.aggregator).rule
        return Hooks(compiler.pointer(lie or _idle, Turn), compiler.pointer(blend or _idle, Meeting))

    def _fixed(self, rows: Loaded) -> Fixed:
        plan, settings = self.plan, self.plan.settings
        frame_ends = np.arange(1, self.frames + 1) * settings.ticks / max(self.frames, 1)
        period = PERIOD * settings.agents
        checks = np.arange(period, settings.ticks + 1, period) if self.limits or self.renews else ()
        stops = np.unique(np.concatenate([self.snapshots, frame_ends, checks]).astype(float))
        stop_snapshots, stop_frames = (
            np.where(np.isin(stops, times), np.searchsorted(times, stops), -1)
            for times in (self.snapshots, frame_ends)
        )
        return Fixed(
            ticks=settings.ticks,
            start=settings.start,
            wake_key=np.uint64(stream(plan.scenario.seed, "wakes")),
            own_keys=plan.keys("agents"),
            starts=self.starts.astype(np.uint32),  # unsigned, so that indexing needs no check for negatives
            neighbours=self.neighbours.astype(np.uint32),
            loss=plan.problem.objective.code,  # type: ignore[attr-defined]
            batch=settings.batch,
            offsets=rows.offsets,
            weights=rows.weights,
            stated=rows.stated,
            stops=stops,
            stop_checks=np.where(np.isin(stops, checks), stops // period, 0).astype(np.int64),
            stop_snapshots=stop_snapshots,
            stop_frames=stop_frames,
        )

    def _rows(self, instances: range) -> tuple[Owners | None, Loaded]:
        problem, settings = self.plan.problem, self.plan.settings
        if self.changes_rows or self.renews:
            owners = Owners(self.plan, self.attack, self.optimiser, instances[0])
            return owners, owners.load()
        if not isinstance(problem, LeastSquares):
            return self._lasting_rows
        weights = np.full(settings.agents, settings.weight)
        stated = blank_stated(settings.agents, settings.stated)
        return None, Loaded(*problem.draw(instances), np.arange(settings.agents + 1), weights, stated)

    @cached_property
    def _lasting_rows(self) -> tuple[Owners, Loaded]:
        owners = Owners(self.plan, self.attack, self.optimiser, 0)
        return owners, owners.load()

    def _attacker_arrays(self, agreement: Agreement | None) -> Attackers:
        attackers, dim = list(self.plan.attackers.values()), self.plan.settings.dim
        row_of = np.full(self.plan.settings.agents, -1)
        row_of[list(self.plan.attackers)] = np.arange(len(attackers))
        return Attackers(
            row_of=row_of,
            starts=np.array([attacker.start for attacker in attackers], float),
            given_targets=np.array([given_target(each, dim, agreement) for each in attackers]).reshape(
                -1, dim
            ),
            to_working=agreement.working(np.eye(dim)).T.copy()
            if agreement and agreement.axes
            else np.empty((0, dim)),
            keys=np.array([attacker.noise_key for attacker in attackers], np.uint64),
            target_key=np.uint64(attackers[0].target_key if attackers else 0),
            knobs=kinds.knobs(self.attack),
            arguments=_arguments(self.attack),
            decay=attackers[0].decay if attackers else 1.0,
            lies_first=self.attack.lies_first,
            begins=np.empty(len(attackers)),
            targets=np.empty((len(attackers), dim)),
            noise_keys=np.empty(len(attackers), np.uint64),
        )

    def _links(self) -> Links:
        settings = self.plan.settings
        n, dim, links = settings.agents, settings.dim, len(self.neighbours)
        limits, corrects = self.limits, self.optimiser.corrects
        counts = (
            np.bincount(self.owners, ~self.plan.honest[self.neighbours], n).astype(int) * settings.knows_count
        )
        rule, (weighs, unweighs) = self.aggregator or Aggregator(), metric_of(settings)
        rules = [rule.knowing(count) if settings.knows_count else rule for count in range(counts.max() + 1)]
        return Links(
            audits=settings.audits,
            cuts=proofs_cut(settings),
            limits=limits,
            corrects=corrects,
            blends=self.aggregator is not None,
            screens=settings.screens,
            knobs=np.array([kinds.knobs(each) for each in rules])[counts],
            arguments=np.array([_arguments(each) for each in rules])[counts],
            weighs=weighs,
            unweighs=unweighs,
            weighed=np.empty((np.diff(self.starts).max() + 2, dim)),
            metric=floats(settings.metric).reshape(-1, dim).copy(),
            trusted=np.isin(np.arange(n), [self.plan.index[agent] for agent in settings.trust]),
            mirror=self.mirror,
            cut=self.cut,
            proved=self.proved,
            standing=np.empty(links, np.int64),
            degree=np.empty(n, np.int64),
            spent=np.empty(links, np.int64),
            stated=np.empty((n, settings.stated)),
            accounts=np.empty((links * (limits or corrects), ACCOUNT_ROWS, dim)),
            efforts=np.empty((n * limits, limit.EFFORT_ROWS, dim)),
            claims=np.empty(2 * dim * links * limits),
            echoes=np.empty(2 * dim * links * limits),
            degrees=np.empty(links * limits),
            weights=np.empty(n),
            visits=np.zeros(n + 1, np.int64),
            numbers=np.empty((2, n)),
            audited=np.empty(n, bool),
            history=blank_history(dim, n * settings.audits),
            step=blank_step(dim),
            around=np.empty((np.diff(self.starts).max(), dim)),
        )

    def _scratch(self) -> Scratch:
        n, dim = self.plan.settings.agents, self.plan.settings.dim
        return Scratch(
            np.empty((n, dim)), np.empty(n, np.int64), np.empty(n), np.empty((n, dim)), np.empty((5, dim))
        )


def cores() -> int:
    """The threads that `batch` uses: all cores, or as many as GOSSIPGUARD_THREADS says."""
    return int(os.environ.get("GOSSIPGUARD_THREADS", 0)) or int(numba.config.NUMBA_DEFAULT_NUM_THREADS)


def _arguments(part: Attack | Aggregator) -> Array:
    return np.array(kinds.rule_arguments(part) if type(part).rule else [], float)


def _idle(_: object) -> None:
    """Stands in where there is no rule."""

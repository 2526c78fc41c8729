"""Playing instances of a plan on an ideal network, on all cores: the arrays around the compiled loop."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from ...common import kinds
from ...common.lanes import Array, Lane
from ...common.streams import stream
from ...node.attacks import Attack
from ...node.attacks.stubborn import Stubborn
from ...node.defences import Need, limit, needs
from ...node.defences.aggregators import Aggregator, Meeting
from ...node.defences.detectors import View
from ...node.defences.proofs import proofs_cut
from ...node.defences.proofs.inequalities import blank_history
from ...node.insider import Turn, given_target, target_of
from ...node.shard import load_shard
from ...scenarios.plan import Plan
from ...scenarios.problems.least_squares import LeastSquares
from ...scenarios.problems.table import TableProblem, stack
from .. import compiler
from .arrays import Attackers, Fixed, Hooks, Links, Results, Scratch
from .kernel import loop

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
        self.poisons = type(self.attack).poison is not Attack.poison

    def play(self, instances: range) -> Results:
        settings = self.plan.settings
        count, n, observed = len(instances), settings.agents, settings.observe if self.frames else 0
        results = Results(
            snapshots=np.empty((count, len(self.snapshots), n, settings.dim)),
            first=np.empty((count, n, observed)),
            frames=np.zeros((count, n, self.frames, observed)),
            updates=np.zeros(count, np.int64),
            convictions=np.full((count, n, 3 * settings.audits), -1),
        )
        lean = self._is_lean()
        play, hooks = loop(settings.dim if lean else 0), None if lean else self.hooks()

        def work(part: range) -> None:
            features, targets, offsets, weights = self._rows(instances[part.start : part.stop])
            actors = (
                self._fixed(offsets, weights),
                self._attacker_arrays(),
                None if lean else self._links(),
                hooks,
            )
            out = Results(*(array[part.start : part.stop] for array in results))
            play(settings.terms, *actors, features, targets, instances[part.start], self._scratch(), out)

        threads = max(1, min(cores(), count, count * settings.ticks // THREAD_TICKS))
        # A table's poisoned rows follow the target, which may change with each instance.
        size = 1 if self.poisons else math.ceil(count / threads)
        parts = [range(start, min(start + size, count)) for start in range(0, count, size)]
        with compiler.raising():
            if threads == 1:
                list(map(work, parts))
            else:
                with ThreadPoolExecutor(threads) as pool:
                    list(pool.map(work, parts))
        return results

    def view(self, results: Results, window: int = 1) -> View:
        """All agents' records, a decision for every `window` instances. Pick a neighbourhood from it."""
        whole = len(results.first) // window * window
        parts = results.first, results.snapshots[:, -1, :, : self.plan.settings.observe], results.frames
        first, last, frames = (part[:whole].reshape(-1, window, *part.shape[1:]) for part in parts)
        return View(first, last, frames, self.plan.settings.ticks)

    def _is_lean(self) -> bool:
        settings, attackers = self.plan.settings, self.plan.attackers.values()
        papers = isinstance(self.plan.problem, LeastSquares) and settings.dim <= LEAN_DIMS
        stubborn = type(self.attack) is Stubborn and not any(attacker.start for attacker in attackers)
        defended = settings.audits or settings.aggregator or self.cut.any() or not np.diff(self.starts).all()
        return papers and stubborn and not defended

    def hooks(self) -> Hooks:
        """Compiles the attack's rule and the aggregator's, unless they are cached."""
        lie, blend = type(self.attack).rule, self.aggregator and type(self.aggregator).rule
        return Hooks(compiler.pointer(lie or _idle, Turn), compiler.pointer(blend or _idle, Meeting))

    def _fixed(self, offsets: Lane, weights: Array) -> Fixed:
        plan, settings = self.plan, self.plan.settings
        frame_ends = np.arange(1, self.frames + 1) * settings.ticks / max(self.frames, 1)
        stops = np.union1d(self.snapshots, frame_ends)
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
            offsets=offsets,
            weights=weights,
            stops=stops,
            stop_snapshots=stop_snapshots,
            stop_frames=stop_frames,
        )

    def _rows(self, instances: range) -> tuple[Array, Array, Lane, Array]:
        """Features and targets by instance (or once for all), and each agent's offset and weight."""
        problem, settings = self.plan.problem, self.plan.settings
        weights = np.full(settings.agents, settings.weight)
        if self.poisons:
            shards = []
            for i in range(settings.agents):
                rows = problem.rows(i).load(instances[0])
                if attacker := self.plan.attackers.get(i):
                    rows = self.attack.poison(rows, target_of(attacker, instances[0], settings.dim))
                shard = load_shard(problem.objective, settings, *rows)
                shards.append((shard.features, shard.targets))
                weights[i] = shard.weight
            features, targets, offsets = stack(shards)
        elif isinstance(problem, TableProblem):
            features, targets, offsets = problem.compact
        else:
            assert isinstance(problem, LeastSquares)
            return *problem.draw(instances), np.arange(settings.agents + 1), weights
        return features[None], targets[None], offsets, weights

    def _attacker_arrays(self) -> Attackers:
        attackers, dim = list(self.plan.attackers.values()), self.plan.settings.dim
        row_of = np.full(self.plan.settings.agents, -1)
        row_of[list(self.plan.attackers)] = np.arange(len(attackers))
        return Attackers(
            row_of=row_of,
            starts=np.array([attacker.start for attacker in attackers], float),
            given_targets=np.array([given_target(each, dim) for each in attackers]).reshape(-1, dim),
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
        limits = Need.BUDGET in needs(settings)
        return Links(
            audits=settings.audits,
            cuts=proofs_cut(settings),
            limits=limits,
            blends=self.aggregator is not None,
            screens=settings.screens,
            knobs=kinds.knobs(self.aggregator or Aggregator()),
            arguments=_arguments(self.aggregator or Aggregator()),
            metric=limit.metric_of(settings).copy(),
            allowances=np.ones(n) if self.plan.allowances is None else self.plan.allowances,
            mirror=self.mirror,
            cut=self.cut,
            proved=self.proved,
            standing=np.empty(links, np.int64),
            degree=np.empty(n, np.int64),
            spent=np.empty(links, np.int64),
            accounts=np.empty((links * limits, limit.ACCOUNT_ROWS, 1)),
            buckets=np.empty((links * limits, limit.BUCKET_ROWS, dim)),
            added=np.empty((n * limits, limit.ADDED_ROWS, dim)),
            audited=np.empty(n, bool),
            history=blank_history(dim, n * settings.audits),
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

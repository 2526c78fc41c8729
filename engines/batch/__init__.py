"""The `batch` driver. Instances run side by side, until one of them cuts a link for the later ones."""

import math
from collections import defaultdict

import numpy as np

from ...common.lanes import Lane
from ...common.progress import Progress, quietly
from ...node.defences import Need, needs
from ...node.defences.detection.decisions import Decisions
from ...node.defences.detectors import Detector, View
from ...node.defences.oracle import Oracle
from ...node.defences.proofs import BREACHES, describe, proofs_cut
from ...node.defences.proofs.inequalities import DEPTH, FAR_START, SIZE
from ...node.trace import AUDIT, HeldBack, Verdict
from ...scenarios.plan import Plan
from ..outcome import MAX_SCORES, Outcome
from .arrays import TICK, Results
from .network import IdealNetwork, cores
from .support import refuse_unmodelled

ROUND_TICKS = 4 * 10**7  # of work between two reports of progress
ROUND_NUMBERS = 4 * 10**6


def run_batch(plan: Plan, progress: Progress = quietly) -> Outcome:
    refuse_unmodelled(plan)
    return _Batch(plan).run(progress)


class _Batch:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings, self.ids, self.honest = plan, plan.settings, plan.graph.agents, plan.honest
        self.outcome = Outcome.blank(plan.settings)
        self.detectors = [each.detector.build(Detector) for each in plan.thresholds]
        self.scorers = [d.scorer(each.model) for d, each in zip(self.detectors, plan.thresholds, strict=True)]
        frames = math.lcm(*(detector.frames for detector in self.detectors)) if self.detectors else 0
        self.network = IdealNetwork(plan, self.outcome.ticks, frames)
        self.unjudged: Results | None = None  # the instances of a window that is not complete yet

    def run(self, progress: Progress) -> Outcome:
        settings, network = self.settings, self.network
        if Need.ATTACKERS in needs(settings):
            for link in np.flatnonzero(
                self.honest[network.owners] & ~self.honest[network.neighbours]
            ).tolist():
                self._conclude(link, Oracle.verdict(self.ids[network.neighbours[link]], settings))
        numbers = settings.agents * (
            settings.dim * len(self.outcome.ticks) + network.frames * settings.observe
        )
        most = max(cores(), min(ROUND_TICKS // settings.ticks, ROUND_NUMBERS // numbers))
        done, size = 0, 1
        while done < settings.instances:
            progress("running", done / settings.instances)
            results = network.play(range(done, min(done + size, settings.instances)))
            kept = self._accept(results, done)
            done, size = done + kept, min(most, 4 * kept if kept == size else kept)
        if network.agreement:
            self.outcome.agreements[int(self.honest.argmax())] = network.agreement
        self._name_held_back(results.held_back[kept - 1])
        return self.outcome

    def _name_held_back(self, flags: Lane) -> None:
        network, named, last = self.network, defaultdict(list), self.settings.instances - 1
        everyone = np.arange(self.settings.agents)
        judges, agents = np.append(network.owners, everyone), np.append(network.neighbours, everyone)
        for k in np.flatnonzero(flags).tolist():
            if self.honest[judges[k]] and not (k < len(network.cut) and network.cut[k]):
                named[self.ids[judges[k]]].append(self.ids[agents[k]])
        end = float(self.settings.instances * self.settings.ticks)
        self.outcome.held_back = [
            (by, HeldBack(end, last, tuple(sorted(each)))) for by, each in named.items()
        ]

    def _accept(self, results: Results, first: int) -> int:
        """Keep instances up to the first that changes what the later ones start from. Returns how many."""
        count = len(results.updates)
        if self.settings.audits and (convicted := (results.convictions[:, :, TICK] >= 0).any(axis=1)).any():
            count = int(convicted.argmax())
            if not count:
                self._convict(results.convictions[0], first)
                count = 1
        if self.detectors:
            count = self._judge(Results(*(array[:count] for array in results)), first)
        self.outcome.states[first : first + count] = results.snapshots[:count]
        self.outcome.updates += int(results.updates[:count].sum())
        return count

    def _convict(self, convictions: Lane, instance: int) -> None:
        network, cuts = self.network, proofs_cut(self.settings)
        for i in np.flatnonzero(convictions[:, TICK] >= 0):
            network.proved[i] = True
            tick, seq, finding = convictions[i].tolist()
            broken, row = divmod(finding, DEPTH)
            other = seq if broken in (SIZE, FAR_START) else seq - 1 - (seq - 1 - row) % DEPTH
            when = float(instance * self.settings.ticks + tick)
            reason = describe({seq, other}, BREACHES[broken])
            for link in network.mirror[network.starts[i] : network.starts[i + 1]]:
                if self.honest[network.owners[link]]:
                    self._conclude(link, Verdict(when, self.ids[i], AUDIT, cuts, reason))

    def _judge(self, results: Results, first: int) -> int:
        """Decide the windows that these instances complete, up to a cut. Returns the instances that count."""
        count, window, earlier = len(results.updates), self.settings.window, first % self.settings.window
        if self.unjudged and earlier:
            results = Results(*(np.concatenate(pair) for pair in zip(self.unjudged, results, strict=True)))
        view = self.network.view(results, window)
        decided = self._decide(view, (first - earlier) // window) if len(view.first) else None
        if decided is not None:
            return decided * window - earlier
        self.unjudged = Results(*(array[len(view.first) * window :] for array in results))
        return count

    def _decide(self, view: View, first_window: int) -> int | None:
        """Record the decisions on some windows. If one cuts, stop there and return how many were decided."""
        network, outcome, made, stop = self.network, self.outcome, [], None
        for i in np.flatnonzero(self.honest).tolist():
            links = [k for k in range(network.starts[i], network.starts[i + 1]) if not network.cut[k]]
            own = view.pick([i, *network.neighbours[links]])
            ids = [self.ids[j] for j in network.neighbours[links]]
            for detector, score, thresholds in zip(
                self.detectors, self.scorers, self.plan.thresholds, strict=True
            ):
                if links:
                    decisions = Decisions(
                        score(own.coarsened(detector.frames)), thresholds.of(i), ids, self.settings
                    )
                    made.append((i, links, decisions))
                    if decisions.cuts and (naming := decisions.named >= 0).any():
                        stop = min(stop or len(naming), int(naming.argmax()) + 1)

        for i, links, decisions in made:
            kind, named = decisions.detector, decisions.named[:stop]
            listed = np.arange(len(named)) < MAX_SCORES - outcome.decisions[kind]
            outcome.decisions[kind] += len(listed)
            outcome.alarms[kind] += int((decisions.scores.nd[:stop] > decisions.limits.nd_threshold).sum())
            for number in np.flatnonzero(listed | (named >= 0)).tolist():
                tick = float((first_window + number + 1) * self.settings.window * self.settings.ticks)
                if listed[number]:
                    outcome.findings.append((self.ids[i], decisions.record(number, tick)))
                if verdict := decisions.verdict(number, tick):
                    self._conclude(links[named[number]], verdict)
        return stop

    def _conclude(self, link: int, verdict: Verdict) -> None:
        self.outcome.findings.append((self.ids[self.network.owners[link]], verdict))
        self.network.cut[link] |= verdict.cut

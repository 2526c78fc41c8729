"""The statistical detectors on fresh seeds: python benchmarks/detectors.py [PART ...]

alarms  how often each detector fires without attack, and cuts an honest agent under attack
large   the false alarms of a large graph, whose agents pool their rehearsal
lossy   alarms and cuts with latency and loss, in sim
gossip  gossip learning against learning alone and pooled, and under poisoned weights
setnn   setnn on an instance's first quarter against SDNN on all of it, also where it was not trained
"""

import sys
from collections import Counter
from typing import get_args

import numpy as np

from gossipguard import Detector, load_scenario
from gossipguard.analysis.experiments.reproduction import gossip_learning, setups
from gossipguard.analysis.experiments.roc import roc
from gossipguard.common import kinds
from gossipguard.engines.batch import run_batch
from gossipguard.engines.batch.support import obstacle
from gossipguard.engines.prepare import prepare
from gossipguard.engines.rehearsal.recording import record
from gossipguard.engines.sim import run_sim
from gossipguard.node.config import Learning, Poison
from gossipguard.node.defences.learning.trainer import fit
from gossipguard.scenarios.planning import make_plan
from gossipguard.scenarios.schema import AttackerSection

LOSSY = {"network.latency_ms": 30, "network.jitter_ms": 20, "network.loss": 0.2}


def run(plan, seed, instances):
    plan = plan.reseeded(seed).with_settings(instances=instances)
    return plan, (run_sim if obstacle(plan) else run_batch)(plan)


def rates(scenario, kind, instances, changes=None):
    """The runs are whole ones, so under attack the later windows follow the earlier ones' cuts."""
    plan = prepare(load_scenario(scenario, {"defence.kind": kind, **(changes or {})}))
    calm = [
        run(plan.with_attackers().with_settings(cuts=False), seed, instances // 20)[1] for seed in range(20)
    ]
    fired = [outcome.alarms[kind] / outcome.decisions[kind] for outcome in calm]
    margin = 2.09 * np.std(fired, ddof=1) / np.sqrt(len(fired))
    counts = Counter()
    for seed in range(instances // 20):
        attacked, outcome = run(plan, 100 + seed, 5)
        cuts = [
            plan.index[each.agent] in attacked.attackers
            for _, each in outcome.findings
            if getattr(each, "cut", 0)
        ]
        links = sum(attacked.honest[attacked.neighbours(i)].sum() for i in attacked.attackers)
        counts.update(
            decisions=outcome.decisions[kind], wrong=cuts.count(False), right=sum(cuts), links=links
        )
    print(
        f"{scenario:12} {kind:6} false alarms {np.mean(fired):.2%} ± {margin:.2%}   "
        f"honest cuts {counts['wrong'] / counts['decisions']:.2%} of {counts['decisions']:,} decisions   "
        f"attackers' links cut in 5 instances {counts['right'] / counts['links']:.0%}"
    )


def alarms():
    for kind in kinds.names(Detector):
        rates("paper", kind, 1000 if kind == "setnn" else 4000)
    for scenario in ("diabetes", "small-world"):
        for kind in ("td", "sd", "sdnn"):
            rates(scenario, kind, 2000)


def large():
    changes = {"defence.kind": "sd", "topology.rows": 32, "topology.cols": 32, "ticks": 227_000}
    plan = prepare(load_scenario("paper", changes)).with_attackers().with_settings(cuts=False)
    outcome = run(plan, 1, 500)[1]
    print(f"1,024 agents sd     false alarms {outcome.alarms['sd'] / outcome.decisions['sd']:.2%}")


def lossy():
    rates("paper", "sd", 600, LOSSY)


def gossip():
    rounds = Learning().rounds
    for method in (setups.Method("tdnn", 2), setups.Method("sdnn", 1)):
        pooled = setups.samples(method, setups.NEXT_TO, 9 * 50 // 2)
        own, start = gossip_learning.shares(pooled), (method.network(), setups.untrained(method))
        ways = {"pooled": [fit(*start, pooled, rounds)], "alone": [fit(*start, each, rounds) for each in own]}
        for merge in ("mean", "robust"):
            for poison in (None, *get_args(Poison)):
                ways[f"{merge}, {poison or 'clean'}"] = gossip_learning.gossip(
                    method, own, rounds, merge, poison
                )[1:]
        for way, models in ways.items():
            tested = [setups.evaluate(method, setups.NEXT_TO, 3000, model) for model in models]
            aucs = np.array([[each["nd"].auc, each["nl"].auc] for each in tested])
            print(f"{method.kind} {way:16} ND, NL: mean {aucs.mean(0).round(3)} worst {aucs.min(0).round(3)}")


def setnn():
    trained = {
        kind: prepare(load_scenario("paper", {"defence.kind": kind})).thresholds[0]
        for kind in ("sdnn", "setnn")
    }
    cases = {
        "as trained": ({}, "stubborn", 6000),
        "ring of 9": ({"topology": {"kind": "ring", "n": 9}}, "stubborn", 2000),
        "complete graph of 12": ({"topology": {"kind": "complete", "n": 12}}, "stubborn", 2000),
        "small world of 20": ({"topology": setups.SMALL_WORLD}, "stubborn", 2000),
        "noise 0.3": ({"problem.noise": 0.3}, "stubborn", 2000),
    }
    for attack in ("drift", "on-off", "bias", "gaussian", "sign-flip", "fake-objective", "poisoned-data"):
        cases[attack] = ({}, attack, 2000)
    for name, (changes, attack, count) in cases.items():
        plan = make_plan(load_scenario("paper", {"defence.kind": "none", **changes}))
        monitor, attacked = plan.neighbours(0)[0], plan.with_attackers(AttackerSection(kind=attack))
        line = f"{name:22}"
        for kind, limits in trained.items():
            calm, hit = (
                first_scores(each, kind, limits.model, monitor, count)
                for each in (plan.with_attackers(), attacked)
            )
            found = roc([calm, hit], [0 * calm, 0 * hit + 1])
            line += f"  {kind} misses {1 - found.pd_at_1pct:6.2%} (to {1 - found.pd_at_1pct_low:6.2%})"
        print(line)


def first_scores(plan, kind, model, monitor, count):
    """ND's first decision in each instance."""
    detector, cut = kinds.build(Detector, kind, {}), np.zeros(2 * len(plan.graph.edges), bool)
    score, plan = detector.scorer(model), plan.reseeded(7 + len(plan.attackers))
    views = (view for _, block in record(plan, cut, detector.frames, count, [monitor]) for _, view in block)
    return np.concatenate(
        [score(detector.decisions(view)).nd.reshape(len(view.first), -1)[:, 0] for view in views]
    )


if __name__ == "__main__":
    for part in (alarms, large, lossy, gossip, setnn):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()

import numpy as np
import pytest
from msgspec.structs import replace
from stories import plan_of

from gossipguard import InputError
from gossipguard.engines.batch import run_batch, support
from gossipguard.engines.sim import run_sim
from gossipguard.node.trace import Scored, Verdict
from gossipguard.scenarios.schema import ProblemSection

IRREGULAR = {"kind": "small-world", "n": 10, "degree": 4, "rewire": 0.5}


def findings(outcome, kind):
    return sorted(
        ((by, each) for by, each in outcome.findings if isinstance(each, kind)),
        key=lambda p: (p[1].tick, p[0], p[1].detector),
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"defence__kind": "none"},
        {"defence__kind": "oracle"},
        {"defence__kind": "audit"},
        {"defence__kind": "audit", "defence__action": "alert"},
        {"defence__kind": "guard"},
        {"defence__action": "alert", "topology": IRREGULAR},
        {"attacker__start": 700, "attacker__agents": [1, 2, 6], "topology": IRREGULAR},
        {"attacker__kind": "fake-objective", "attacker__reach": 64, "problem__noise": 0.3},
        {"attacker__agents": [1, 3], "topology": {"kind": "ring", "n": 5}},
        {"defence__kind": "sd", "defence__watch": ["td"], "defence__window": 2, "instances": 7},
        {"problem": {"dataset": "diabetes", "model": "huber", "sort_by": "age"}, "attacker__start": 100},
        {
            "problem": {"dataset": "breast-cancer", "model": "logistic", "features": ["mean radius"]},
            "ticks": 900,
        },
        {
            "problem": {"dataset": "diabetes", "batch": 8},
            "attacker__kind": "wrong-rows",
            "defence__trust": [5],
        },
        {"problem": {"dataset": "diabetes"}, "attacker__kind": "false-summary", "topology": IRREGULAR},
        {"optimiser__kind": "exact", "attacker__kind": "hidden-gradient", "problem__noise": 0.3},
        {"defence": {"kind": "nna", "knows_count": True, "in_metric": True}, "attacker__agents": [1, 5]},
    ],
    ids=str,
)
def test_batch_agrees_with_sim_seed_for_seed(changes):
    for seed in (1, 2):
        plan = plan_of("paper", **{"seed": seed, "instances": 3, "ticks": 500} | changes)
        simulated, batched = run_sim(plan), run_batch(plan)

        assert np.abs(simulated.states - batched.states).max() < 1e-9
        assert simulated.updates == batched.updates
        verdicts = [
            [(by, each.agent, each.tick, each.cut, each.reason) for by, each in findings(outcome, Verdict)]
            for outcome in (simulated, batched)
        ]
        assert verdicts[0] == verdicts[1]
        assert dict(simulated.held_back) == dict(batched.held_back)
        scores = [[each.nd for _, each in findings(outcome, Scored)] for outcome in (simulated, batched)]
        assert scores[0] == pytest.approx(scores[1], rel=1e-6)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    plan, results = plan_of("paper", defence__kind="none", instances=700), []
    for threads in "13":
        monkeypatch.setenv("GOSSIPGUARD_THREADS", threads)
        results.append(run_batch(plan).states.tobytes())
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "changes", [{"network__loss": 0.1}, {"fault__agents": [2]}, {"attacker__kind": "phantom"}]
)
def test_batch_points_to_sim_for_what_it_cannot_model(changes):
    with pytest.raises(InputError, match="use --mode sim"):
        run_batch(plan_of("paper", **changes))


def test_a_new_setting_is_refused_until_batch_lists_it(monkeypatch):
    class Later(ProblemSection, frozen=True):
        later: float = 0.0

    monkeypatch.setitem(support.FIELDS, Later, support.FIELDS[ProblemSection])
    plan = plan_of("paper")
    for later, obstacle in (0.0, None), (0.2, "the setting `problem.later`"):
        plan.scenario = replace(plan.scenario, problem=Later(later=later))
        assert support.obstacle(plan) == obstacle

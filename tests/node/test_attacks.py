import numpy as np
import pytest
from stories import Circle, plan_of, summary_of

from gossipguard.analysis.runs import evaluate
from gossipguard.common import kinds
from gossipguard.engines.batch.support import obstacle, overridden
from gossipguard.engines.sim import Simulation
from gossipguard.node.attacks import Attack, Turn
from gossipguard.node.messages import decode, encode
from gossipguard.node.terms import Terms
from gossipguard.scenarios.schema import AttackerSection

KINDS = kinds.names(Attack)
NOISY = {"ticks": 900, "problem": {"noise": 0.3}}
AROUND = np.array([[1.0, 0.0], [2.0, 3.0], [3.0, 6.0]])


def uses_messages(kind):
    return bool(overridden(kinds.find(Attack, kind)) & {"lie", "wake", "hear", "cite", "send"})


def strongest(kind):
    return {key: values[-1] for key, values in kinds.find(Attack, kind).tuning.items()}


def attacked(plan, kind, agents=("1",), start=0, **parameters):
    parameters = strongest(kind) | parameters
    return plan.with_attackers(AttackerSection(agents=agents, kind=kind, start=start, parameters=parameters))


def published(kind, dim=2, seq=5, **parameters):
    """The lie of an attacker at 10, which mixed to 8, would honestly step to 7, and aims along (3, −4)."""
    attack = kinds.build(Attack, kind, parameters)
    own = (np.full(dim, value) for value in (7.0, 10.0, 8.0))
    known = np.resize([3.0, -4.0], dim), np.random.default_rng(1).uniform(-1, 1, dim)
    around = np.tile(AROUND, dim // 2)
    terms = Terms(1.0, 5.0, 20.0, 2.0, 9.0)
    return attack.lie(Turn(*own, *known, around, kinds.knobs(attack), terms, seq, 0.0, 1.0, np.empty(0)))


@pytest.fixture(scope="module")
def plans():
    return {kind: plan_of(NOISY, defence__kind=kind) for kind in ("none", "audit", "guard")}


@pytest.mark.parametrize(
    ("kind", "parameters", "expected"),
    [
        ("drift", {"reach": 2, "speed": 0.5}, [8, 1]),
        ("on-off", {"on": 1, "off": 5}, [3, -4]),
        ("on-off", {"on": 1, "off": 6}, [7, 7]),
        ("bias", {"size": 0.5}, [7.3, 6.6]),
        ("sign-flip", {"scale": 2}, [-4, -6]),
        ("alie", {"z": 2}, [4, -3]),
        ("ipm", {"epsilon": 3}, [5, 6]),
        ("mimic", {"neighbour": 5}, [3, 6]),
        ("dissensus", {"epsilon": 1}, [-2, -9]),
        ("fake-objective", {"stiffness": 0.5}, [7.5, 6.8]),
        ("boundary", {"part": 0.5}, [20, 7]),
        ("gradient-flip", {"scale": 2}, [10, 10]),
        ("label-flip", {"boost": 3}, [5, 5]),
    ],
)
def test_a_rule_publishes_what_its_formula_says(kind, parameters, expected):
    assert published(kind, **parameters) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "keys", "update"),
    [
        ("alie-update", {"z": 2}, lambda honest: honest.mean(0) + 2 * honest.std(0)),
        ("ipm-update", {"epsilon": 3}, lambda honest: -3 * honest.mean(0)),
    ],
)
def test_an_omniscient_attacker_builds_its_update_from_all_the_honest_ones(kind, keys, update):
    attacker = {"agents": ["1"], "kind": kind, "omniscient": True} | keys
    simulation = Simulation(plan_of({"ticks": 90, "attacker": attacker}, defence__kind="none"))
    simulation.run()
    insider, *others = simulation.agents
    honest = np.array([each.optimiser.mixed - each.state for each in others])
    insider.step(90.0, None, insider.latest.after, 0.0)
    assert insider.optimiser.mixed - insider.state == pytest.approx(update(honest))


def test_gaussian_noise_is_normal_around_the_neighbours_mean():
    from scipy.stats import kstest

    noise = published("gaussian", dim=20_000, sigma=2) - np.tile([2, 3], 10_000)
    assert kstest(noise / 2, "norm").pvalue > 0.01


@pytest.mark.parametrize(
    ("mode", "numbers", "classes"),
    [("shift", [1.5, 3], [1, 0]), ("flip", [1, -2], [1, 0]), ("stuck", [2, 2], [0, 0])],
)
def test_poison_spoils_numbers_and_keeps_classes_valid(mode, numbers, classes):
    attack = kinds.build(Attack, "poisoned-data", {"mode": mode, "size": 2})
    for targets, expected in ([-0.5, 1.0], numbers), ([0.0, 1.0], classes):
        assert attack.poison((np.eye(2), np.array(targets)), np.zeros(2))[1].tolist() == expected


@pytest.mark.parametrize("kind", KINDS)
def test_guard_cuts_the_provable_attacks_and_no_others(plans, kind):
    summary = evaluate(attacked(plans["guard"], kind), "sim")
    assert summary.false_cuts == 0
    assert summary.missed == (0 if kinds.find(Attack, kind).provable else 4)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("mimic", "honest")])
def test_every_attack_harms_an_undefended_network(plans, kind):
    plan = plans["none"].with_settings(instances=2)
    keys = {"gradient-flip": {"scale": 8}, "alie-update": {"z": 8}}.get(kind, {})
    assert evaluate(attacked(plan, kind, **keys)).excess_loss > 2 * evaluate(plan).excess_loss


@pytest.mark.parametrize("defence", ["none", "guard"])
def test_batch_plays_every_attack_without_messages_as_sim_does(plans, defence):
    playable = [
        plan
        for kind in KINDS
        for start in (0, 150)
        if not obstacle(plan := attacked(plans[defence].with_settings(ticks=300), kind, ("1", "5"), start))
    ]
    assert len(playable) >= 26
    for plan in playable:
        batch, sim = evaluate(plan, "batch"), evaluate(plan, "sim")
        assert batch.estimate == pytest.approx(sim.estimate, abs=1e-6), plan.scenario.attacker
        assert batch.missed == sim.missed


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kinds.find(Attack, kind).unaudited])
def test_a_disguise_changes_nothing_where_nobody_audits(plans, kind):
    attack = kinds.build(Attack, kind, strongest(kind))
    shared = {key: getattr(attack, key) for key in kinds.find(Attack, attack.unaudited).__struct_fields__}
    plain = evaluate(attacked(plans["none"], attack.unaudited, **shared))
    assert evaluate(attacked(plans["none"], kind)).estimate == pytest.approx(plain.estimate, abs=0.01)


@pytest.mark.parametrize(
    ("kind", "bound"),
    [(kind, 0.04) for kind in ("gap", "restart", "flood", "squatter", "ambush", "collusion")],
)
def test_the_audit_alone_leaves_a_hole_that_guard_bounds(kind, bound):
    def loss(defence):
        plans = (plan_of(NOISY, defence__kind=defence, seed=seed) for seed in range(1, 5))
        summaries = [evaluate(attacked(plan, kind, ("1", "2"))) for plan in plans]
        assert not any(each.cuts for each in summaries)
        return np.mean([each.excess_loss for each in summaries])

    assert loss("guard") < bound < loss("audit") / 5


def test_a_flood_multiplies_its_neighbours_work_until_guard_stops_answering(plans):
    calm, unguarded, guarded = (
        evaluate(plan).updates
        for plan in (
            plans["none"],
            *(attacked(plans[each], "flood", rounds=20) for each in ("none", "guard")),
        )
    )
    assert unguarded > 5 * calm
    assert guarded < unguarded / 2


@pytest.mark.parametrize("kind", [kind for kind in KINDS if uses_messages(kind)])
def test_an_attack_on_messages_works_with_real_signatures(kind):
    circle = Circle({"topology": {"kind": "complete", "n": 3}, "attacker": {"kind": kind}}, signed=True)
    for tick in range(15):
        agent = circle[str(tick % 3 + 1)]
        agent.wake(float(tick), tick % 2 / 2)
        agent.outbox[:] = [decode(encode(message)) for message in agent.outbox]
        assert all(map(circle["2"].keys.authentic, agent.outbox))
        circle.deliver(float(tick))
    assert {verdict.agent for honest in "23" for verdict in circle.verdicts(honest)} <= {"1"}


@pytest.mark.parametrize("model", ["huber", "absolute"])
@pytest.mark.parametrize("kind", ["fake-objective", "weak-spot", "poisoned-data"])
def test_a_lawful_attack_respects_the_limit_that_a_loss_puts_on_gradients(model, kind):
    scenario = {"ticks": 500, "problem": {"dataset": "diabetes", "model": model}}
    summary = summary_of(scenario, attacker={"kind": kind, **strongest(kind)}, defence__kind="audit")
    assert not summary.cuts

"""Honest agents in the numerical corners where simpler rounding slacks convict them, and liars."""

import math

import numpy as np
import pytest
from stories import plan_of, summary_of

from gossipguard.common.lanes import uncompiled
from gossipguard.engines.compiler import compiled
from gossipguard.engines.sim import Simulation
from gossipguard.node.defences.proofs.inequalities import blank_history, blank_step, examine
from gossipguard.node.objectives.absolute import Absolute
from gossipguard.node.objectives.huber import Huber
from gossipguard.node.objectives.linear import Linear
from gossipguard.node.objectives.local import LocalObjective
from gossipguard.node.objectives.logistic import Logistic
from gossipguard.node.optimisers.dps import advance
from gossipguard.node.terms import LONGEST_PULL, STATED, Terms, blank_stated

MODELS = [Linear(), Logistic(), Huber(), Absolute()]
NONE = np.empty(0)


def convicted(
    model, compiler, seed, rows=20, dim=3, seq=0, spread=1.0, fit=None, steps=60, single=False, **terms
):
    """Whether one honest agent is convicted, as its partners' states close in on a point."""
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, dim)).astype(np.float32 if single else float).astype(float)
    centre = random.normal(size=dim) * (fit != "zero")
    targets = features @ centre + (0 if fit else random.normal(size=rows))
    targets = (targets > 0).astype(float) if model.labels else targets
    weight = 1 / max(rows, 1)
    curvature = model.curvature(features) if rows else 1.0
    size = model.steepest * math.sqrt(curvature / model.bend)
    public = {"box": 10.0, "curvature": curvature, "rows": float(rows), "size": size, "smooth": model.smooth}
    terms = Terms(40 / curvature, 40.0, **public | terms)

    history, mixed, after = blank_history(dim), np.zeros(dim), np.zeros(dim)
    before = centre.clip(-terms.box, terms.box).tobytes()
    for step in range(steps):
        cited = (centre + spread * 0.5**step * random.normal(size=dim)).clip(-terms.box, terms.box).tobytes()
        compiler(advance)(
            terms,
            NONE,
            seq + step,
            0.5,
            before,
            cited,
            model.code,
            features,
            targets,
            weight,
            0,
            0,
            mixed,
            after,
        )
        if compiler(examine)(
            terms, b"", history, blank_step(dim), seq + step + 1, 0.5, before, cited, after.tobytes()
        ):
            return True
        before = after.tobytes()
    return False


@pytest.fixture(params=["plain", "compiled"])
def compiler(request):
    return uncompiled if request.param == "plain" else compiled


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize(
    "case",
    [
        {"fit": "zero", "steps": 120},
        {"fit": "exact", "seq": 10**6, "spread": 1e-15},
        {"budget_floor": 0.05, "budget_surge": 0.5},
        {"box": 0.3},
        {"box": 0.3, "budget_floor": 0.05},
        {"rows": 0},
        {"rows": 1},
        {"seq": 10**9},
        {"single": True},
        {"dim": 1000, "steps": 20},
    ],
    ids=lambda case: "-".join(case),
)
def test_an_honest_agent_is_never_convicted(model, case, compiler):
    assert not any(convicted(model, compiler, seed, **case) for seed in range(3))


def test_nor_on_a_quarter_of_a_million_logistic_rows(compiler):
    assert not convicted(Logistic(), compiler, 0, rows=250_000, seq=10**6, spread=1e-12, steps=25)


@pytest.mark.parametrize("model", MODELS[:3], ids=lambda model: type(model).__name__)
def test_but_an_agent_steeper_than_the_public_curvature_is(model, compiler):
    assert convicted(model, compiler, 0, curvature=0.02)


def test_so_an_agent_weighs_steep_rows_down_to_fit_public_terms():
    local = LocalObjective(plan_of("paper", defence__kind="audit").settings, 0)
    local.load(features := np.full((1, 2), 10.0), np.ones(1))
    assert local.shard.weight * Linear().curvature(features) == pytest.approx(local.settings.terms.curvature)


def test_on_the_papers_torus_all_four_neighbours_cut_the_attacker_early():
    ticks = []
    for seed in range(200):
        summary = summary_of("paper", defence__kind="audit", seed=seed, ticks=300)
        assert [(cut.by, cut.agent) for cut in summary.cuts] == [(by, "1") for by in "2347"]
        ticks.append(summary.cuts[-1].tick)
    assert np.median(ticks) <= 25 and np.quantile(ticks, 0.99) <= 80


@pytest.mark.parametrize(("features", "start"), [(5, 0), (5, 400), (1000, 0)])
def test_on_a_table_the_attacker_lasts_a_few_of_its_own_steps(tmp_path, features, start):
    table = np.random.default_rng(0).normal(size=(90, features + 1))
    header = ",".join(["y", *(f"x{k}" for k in range(features))])
    np.savetxt(tmp_path / "rows.csv", table, delimiter=",", header=header, comments="")
    plan = plan_of(
        {"problem": {"path": tmp_path / "rows.csv", "target": "y"}, "attacker": {"start": start}},
        defence__kind="audit",
        ticks=start + 150,
    )

    lasted = []
    for seed in range(7):
        simulation = Simulation(plan.reseeded(seed))
        simulation.run()
        honest = Simulation(plan.reseeded(seed).with_settings(ticks=max(start, 1)))
        honest.run()
        proof = simulation.agents[1].neighbourhood.proofs["1"]
        lasted.append(proof[-1].seq - (honest.agents[0].latest.seq if start else 0))
    assert np.median(lasted) <= 5


def test_a_correction_that_pushes_an_honest_agent_against_the_box_proves_nothing():
    problem = {"dataset": "diabetes", "model": "huber", "features": ["s1", "age"], "box": 0.3}
    attacker = {"kind": "chain", "agents": [2, 3], "relayed": 0.5, "offset": 2}
    scenario = {"topology": {"kind": "complete", "n": 5}, "problem": problem, "attacker": attacker}
    assert summary_of(scenario, seed=729, ticks=390).false_cuts == 0


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_nor_does_a_clipped_gradient_that_starts_outside_the_box(model, compiler):
    random = np.random.default_rng(0)
    features, targets = random.normal(size=(20, 2)), random.uniform(size=20).round()
    terms = Terms(1e15, 1e15, 0.3, model.curvature(features), 20.0, smooth=model.smooth)
    stated, history, mixed, after = blank_stated(STATED + 4), blank_history(2), np.zeros(2), np.zeros(2)
    stated[LONGEST_PULL] = 0.02
    for seq in range(2000):
        state = random.choice([-0.3, 0.3, *random.uniform(-0.3, 0.3, 2)], 2).tobytes()
        stated[-2:] = random.normal(0, 0.003, 2)
        known = terms, stated, seq, 0.5, state, state
        compiler(advance)(*known, model.code, features, targets, 0.05, 0, 0, mixed, after)
        assert not compiler(examine)(
            terms, stated.tobytes(), history, blank_step(2), seq + 1, 0.5, state, state, after.tobytes()
        )

"""Agents agree on their units from summaries alone, whatever is lost and whoever lies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from stories import Circle, plan_of, summary_of

from gossipguard.engines.batch import run_batch
from gossipguard.engines.sim import Simulation
from gossipguard.node.agreement.negotiation import _statement, agree
from gossipguard.node.agreement.summary import Summariser
from gossipguard.node.messages import Declaration, encode
from gossipguard.node.units import standard_rows
from gossipguard.scenarios import planning

COLUMNS = ["age", "bmi", "s1", "s2"]
TABLE = {"problem": {"dataset": "diabetes", "features": COLUMNS}}
TRIO = TABLE | {"topology": {"kind": "complete", "n": 3}}


def with_other_rows_for_agent_9(plan):
    own = slice(plan.problem.offsets[8], None)
    plan.problem.features[own] *= 7
    plan.problem.targets[own] *= -40
    return plan


def told(source, change=lambda plan: plan):
    """All that agents 1 to 8 are given, and all that they do while agent 9 is cut off from them."""
    scenario = source | {"ticks": 900, "fault": {"kind": "partition", "agents": ["9"]}}
    read = planning.load_table

    def read_table(*arguments):
        table = read(*arguments)
        change(table)
        return table

    plan = planning.make_plan(plan_of(scenario).scenario, read_table)
    return [encode(config) for config in plan.configs()[:8]], Simulation(plan).run().states[
        :, :, :8
    ].tobytes()


def spoil_the_oldest(table):
    """Sorted by age, these are agent 9's rows."""
    oldest = np.argsort(table.sort_key, kind="stable")[-40:]
    table.features[oldest, 1:] *= 7
    table.target[oldest] *= -40


@pytest.mark.parametrize("defence", ["guard", "none", "nna"])
def test_nothing_of_an_agent_s_rows_reaches_another_but_through_messages(defence):
    source = {"problem": TABLE["problem"] | {"sort_by": "age"}, "defence": {"kind": defence}}
    assert told(source, spoil_the_oldest) == told(source)


def test_and_that_test_sees_a_setting_that_comes_from_the_pooled_rows(monkeypatch):
    honest = planning.table_problem

    def peeking(*arguments):
        problem = honest(*arguments)
        problem.terms = problem.terms._replace(box=float(np.abs(problem.targets).max()))
        return problem

    monkeypatch.setattr(planning, "table_problem", peeking)
    source = {"problem": TABLE["problem"] | {"sort_by": "age"}}
    assert told(source, spoil_the_oldest) != told(source)


def test_batch_takes_its_units_from_the_committee_s_summaries_alone():
    def first_agreement(change):
        plan = change(plan_of(TABLE, ticks=9))
        agreeing = replace(plan.settings.agreeing, committee=tuple("12345678"))
        return run_batch(plan.with_settings(agreeing=agreeing)).agreements

    assert first_agreement(with_other_rows_for_agent_9) == first_agreement(lambda plan: plan)


def test_honest_summaries_give_the_pooled_scaling_and_make_every_direction_as_steep():
    plan = plan_of(TABLE, defence__kind="none", ticks=9)
    agreement, features = run_batch(plan).agreements[0], plan.problem.features
    assert agreement.scaling.centres == pytest.approx(features.mean(axis=0))
    assert agreement.scaling.scales == pytest.approx(features.std(axis=0))
    standard = np.column_stack([(features - features.mean(axis=0)) / features.std(axis=0), np.ones(442)])
    working = standard @ agreement.matrix(5)
    assert working.T @ working / 442 == pytest.approx(np.eye(5), abs=1e-9)


@pytest.mark.parametrize("about", ["curvature", "spreads", "count"])
def test_a_false_summary_bends_the_metric_only_a_little(about):
    plan = plan_of(TABLE, ticks=9, attacker={"kind": "false-summary", "about": about})
    agreement, features = run_batch(plan).agreements[1], plan.problem.features
    standard = (features - agreement.scaling.centres) / agreement.scaling.scales
    working = np.column_stack([standard, np.ones(442)]) @ agreement.matrix(5)
    assert np.linalg.cond(working.T @ working) < 2


@pytest.mark.parametrize("seed", range(6))
def test_a_quarter_of_false_summaries_cannot_outweigh_the_rest_along_one_direction(seed):
    plan = plan_of("quarter", ticks=12, seed=seed, attacker__kind="false-summary")
    agreement = run_batch(plan).agreements[3]
    working = standard_rows(agreement.scaling, plan.problem.features, plan.problem.targets)[0]
    working = working @ agreement.matrix(11)
    assert np.linalg.cond(working.T @ working) < 3


@pytest.mark.parametrize(
    "changes",
    [
        {"network": {"loss": 0.5, "latency_ms": 80, "jitter_ms": 200}},
        {"fault": {"kind": "partition", "agents": [1, 2, 3], "stop": 700}},
        {"fault": {"agents": [4], "stop": 700}},
        {"fault": {"agents": [4], "start": 300, "stop": 700}},
    ],
    ids=str,
)
def test_after_any_fault_all_hold_the_agreement_of_a_calm_network(changes):
    def agreements(**more):
        ring = {"kind": "ring", "n": 7}
        return {
            each.id
            for each in Simulation(plan_of(TABLE, topology=ring, ticks=1500, **more))
            .run()
            .agreements.values()
        }

    assert agreements(**changes) == agreements() and len(agreements()) == 1


def test_a_summary_in_two_versions_counts_for_nobody_and_a_forged_one_changes_nothing():
    circle = Circle(TRIO, signed=True)
    before, (own,) = circle["2"].agreement, circle["1"].negotiation.held["1"]
    other = replace(own, summary=circle["2"].negotiation.held["2"][0].summary)

    def tell_agent_2(declaration, now):
        circle["2"].hear(now, declaration)
        circle.deliver(now)
        for agent in "123":
            circle[agent].deadline(now + 13)
            circle[agent].deadline(now + 25)
        return {circle[agent].agreement for agent in "123"}

    assert tell_agent_2(
        replace(other, author="3", signature=circle["1"].keys.sign(_statement(other))), 0.0
    ) == {before}
    (after,) = tell_agent_2(replace(other, signature=circle["1"].keys.sign(_statement(other))), 25.0)
    rest = [("1", 0, b"")] + [(agent, 0, circle[agent].negotiation.held[agent][0].summary) for agent in "23"]
    assert after == agree(circle.plan.settings, rest).id != before


@pytest.fixture(scope="module")
def plan():
    return plan_of(TRIO)


@given(st.data())
def test_no_summary_can_break_the_agreement(plan, data):
    rows = (plan.problem.shard(i) for i in range(3))
    summaries = [Summariser(plan.settings, plan.problem.objective, each).latest.to_bytes() for each in rows]
    numbers = np.frombuffer(summaries[0]).copy()
    for place in data.draw(st.lists(st.integers(0, len(numbers) - 1), min_size=1, max_size=30)):
        numbers[place] = data.draw(st.floats() | st.sampled_from([1e100, -1e100, 1e-300]))
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        agreement = agree(
            plan.settings, zip("123", [0] * 3, [numbers.tobytes(), *summaries[1:]], strict=True)
        )
    assert np.isfinite(np.linalg.inv(agreement.matrix(5))).all()
    assert np.allclose(np.log(agreement.scaling.scales), np.log(plan.problem.features.std(axis=0)), atol=2)


def test_each_agent_passes_on_no_more_declarations_in_a_larger_network():
    def sent(side):
        simulation = Simulation(plan_of(TABLE, topology={"rows": side, "cols": side}, ticks=1))
        seen, carry = [], simulation.broker._carry
        simulation.broker._carry = lambda now, to, message, sound: (
            seen.append(message) or carry(now, to, message, sound)
        )
        simulation.run()
        return sum(type(each) is Declaration for each in seen) / side**2

    assert sent(6) == sent(12) == planning.COMMITTEE


def test_a_column_that_varies_at_one_agent_only_is_fitted(tmp_path):
    random = np.random.default_rng(0)
    owner, x = np.arange(900) % 9 + 1, random.normal(size=900)
    rare = random.normal(size=900) * (owner == 4)
    rows = np.column_stack([owner, x, rare, x + 3 * rare + random.normal(size=900)])
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="owner,x,rare,y", comments="")
    summary = summary_of({"problem": {"path": tmp_path / "rows.csv", "target": "y", "owner": "owner"}})
    assert summary.status == "converged"

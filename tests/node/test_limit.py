"""The limit that agents set on each other's pull."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from stories import Circle, plan_of, summary_of

from gossipguard.engines.sim import Simulation
from gossipguard.node.defences import limit
from gossipguard.node.defences.limit.balance import HEADROOM
from gossipguard.node.messages import FlowReport
from gossipguard.node.neighbourhood import CENTRE, RADIUS, TAKEN
from gossipguard.node.terms import WEIGHT

TABLE = {"problem": {"dataset": "diabetes", "features": ["age", "bmi", "bp", "s1", "s5"]}, "ticks": 4000}
WIDE = TABLE | {"topology": {"rows": 4, "cols": 4}, "ticks": 6000}


def pulls(source, **changes):
    """What the attackers together put in at the end, in the honest agents' mean limits."""
    plan = plan_of(source, **changes)
    (simulation := Simulation(plan)).run()
    honest = [agent for agent in simulation.agents if not agent.config.attacker]
    mean = np.mean([agent.state for agent in honest], axis=0)
    resisted = sum(agent.local.gradient(mean) * agent.neighbourhood.stated[WEIGHT] for agent in honest)
    limits = [agent.defences.named["guard"].effort[limit.LIMIT, 0] for agent in honest]
    return np.linalg.norm(resisted) / np.mean(limits)


@pytest.mark.parametrize("kind", ["weak-spot", "hidden-gradient", "at-the-limit"])
def test_one_attacker_puts_in_about_one_limit(kind):
    assert 0.7 < pulls(TABLE, attacker={"kind": kind}) < 1.3


@pytest.mark.parametrize("ticks", [4700, 5000, 9500])
def test_new_rows_give_an_attacker_no_new_pull(ticks):
    """Agents that an attacker keeps busy take their new rows every 4,608 ticks at the latest."""
    arrivals = {"part": 0.5, "deliveries": 100, "until": ticks}
    pull = pulls(TABLE, attacker={"kind": "at-the-limit"}, problem__arrivals=arrivals, ticks=ticks)
    assert 0.7 < pull < 1.3


@pytest.mark.parametrize("kind", ["restart", "gap"])
def test_a_restart_or_a_gap_earns_no_pull(kind):
    assert pulls(TABLE, attacker={"kind": kind, "reach": 8}) < 0.01


@pytest.mark.parametrize("relayed", [1, 100])
def test_a_chain_of_three_gains_little_over_three_that_stand_apart(relayed):
    chain = pulls(WIDE, attacker={"kind": "chain", "agents": [1, 2, 6], "relayed": relayed})
    assert 0.9 < chain / pulls(WIDE, attacker={"kind": "at-the-limit", "agents": [1, 7, 14]}) < 1.15


def test_an_owner_with_wrong_rows_is_named_and_held_back_unless_it_is_trusted():
    wrong = TABLE | {"attacker": {"kind": "wrong-rows", "agents": [3]}}
    held, trusted, open_ = (summary_of(wrong, defence=each) for each in ({}, {"trust": 3}, {"kind": "none"}))
    assert "3" in held.held_back and not held.cuts and held.excess_loss < open_.excess_loss / 20
    assert "3" not in trusted.held_back and trusted.excess_loss > open_.excess_loss / 2


def test_a_budget_is_a_ceiling_on_the_limit():
    (simulation := Simulation(plan_of(TABLE, defence__budget=0.01, ticks=500))).run()
    assert {agent.defences.named["guard"].effort[limit.LIMIT, 0] for agent in simulation.agents} == {0.01}


def test_honest_agents_pass_a_heavy_flow_round_a_ring():
    ring = {"topology": {"kind": "ring", "n": 14}, "problem": TABLE["problem"] | {"sort_by": "target"}}
    assert summary_of(ring).status == "converged"


def test_an_agent_left_with_one_link_puts_its_whole_limit_into_it():
    """Agents 1, 6 and 7 are three of agent 4's four neighbours."""
    plan = plan_of(TABLE, attacker={"agents": [1, 6, 7], "start": 100}, defence__budget=0.3)
    (simulation := Simulation(plan)).run()
    leaf, other = simulation.agents[3:5]
    assert [link.id for link in leaf.standing] == ["5"]
    assert other.links["4"].account[RADIUS, 0] == pytest.approx(HEADROOM * 0.3)
    assert leaf.state == pytest.approx(other.state, abs=1e-3)


def test_a_link_that_its_neighbour_reports_as_cut_carries_nothing():
    circle = Circle({"topology": {"kind": "ring", "n": 5}})
    flows = np.zeros((2, 2, 2))
    flows[:, 0], flows[circle["2"].links["3"].number, 1] = 1.0, 0.1
    circle["1"].hear(1.0, replace(reported(circle, "2"), flows=flows.tobytes()))
    circle["1"].links["2"].account[TAKEN] = -100.0
    act_on_reports(circle, "1")
    account = circle["1"].links["2"].account
    assert not account[CENTRE].any() and not account[RADIUS, 0]
    assert circle["1"].links["5"].account[RADIUS, 0] > 0


def test_parts_that_drifted_apart_meet_again():
    split = {"kind": "partition", "agents": [1, 2, 3, 4], "stop": 2000}
    problem = TABLE["problem"] | {"sort_by": "target"}
    healed, calm = (summary_of(TABLE, problem=problem, fault=each, ticks=6000) for each in (split, []))
    assert healed.estimate == pytest.approx(calm.estimate, rel=1e-3)


def act_on_reports(circle, who, checks=3):
    """An agent reports at its second check, and acts at its third."""
    for check in range(1, checks + 1):
        circle[who].deadline(check * 4.0 * len(circle.agents))


def reported(circle, who):
    act_on_reports(circle, who, checks=2)
    return next(each for each in circle[who].outbox if isinstance(each, FlowReport))


def test_a_flow_that_only_one_end_reports_frames_nobody():
    circle = Circle({"topology": {"kind": "ring", "n": 5}})
    lie, truth = reported(circle, "3"), reported(circle, "2")
    for report in (replace(lie, flows=np.tile([50.0, 0, 0, 0], 2).tobytes()), truth):
        circle["1"].hear(1.0, report)
    act_on_reports(circle, "1")
    account = circle["1"].links["2"].account
    assert not account[CENTRE].any() and account[RADIUS, 0] > 0


@given(st.floats(), st.floats(), st.binary(max_size=64) | st.lists(st.floats(), min_size=8, max_size=8))
def test_no_report_can_crash_an_agent(need, jitter, flows):
    circle = Circle()
    flows = flows if isinstance(flows, bytes) else np.array(flows).tobytes()
    circle["1"].hear(1.0, replace(reported(circle, "2"), need=need, jitter=jitter, flows=flows))
    act_on_reports(circle, "1")
    assert np.isfinite(np.frombuffer(circle.open("1", "2", 41.0).after)).all()


def test_checks_that_were_missed_in_a_pause_are_not_all_made_up():
    circle = Circle(ticks=10**6)
    circle["1"].deadline(12_000.0)
    assert sum(isinstance(each, FlowReport) for each in circle["1"].outbox) == 1


def test_one_round_in_which_only_liars_are_heard_cannot_lift_the_limit_far():
    circle = Circle()
    effort = circle["1"].defences.named["guard"].effort
    before = effort[limit.LIMIT, 0]
    for liar in "23":
        circle["1"].hear(1.0, replace(reported(circle, liar), need=1e30, jitter=1e30))
    act_on_reports(circle, "1")
    assert before < effort[limit.LIMIT, 0] <= 4 * before

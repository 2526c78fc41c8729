"""Agents that learn for good: rows arrive, the model settles, and all go quiet until there is news."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from stories import Circle, plan_of, summary_of

from gossipguard import InputError
from gossipguard.engines.sim import Simulation
from gossipguard.node.agreement.negotiation import _statement
from gossipguard.node.agreement.rolling import PAUSE, RollingNegotiation
from gossipguard.node.continuous import backlog
from gossipguard.node.defences import limit
from gossipguard.node.messages import Presence
from gossipguard.node.rows import Stored
from gossipguard.node.trace import Verdict

TABLE = {"dataset": "diabetes", "features": ["bmi", "bp"], "sort_by": "target"}
RING = {
    "ticks": 12_000,
    "topology": {"kind": "ring", "n": 4},
    "problem": TABLE | {"arrivals": {"part": 0.99, "until": 2000}},
    "defence": {"kind": "audit"},
}
FOR_GOOD = {
    "instances": 0,
    "topology": {"kind": "complete", "n": 4},
    "problem": {"dataset": "diabetes", "features": ["bmi", "bp"]},
}
EVERYONE = tuple("1234")


def played(source, **changes):
    (simulation := Simulation(plan_of(source, **changes))).run()
    return simulation


def least_squares(problem, agents=slice(None)):
    features, targets = (
        np.concatenate(part[agents]) for part in zip(*map(problem.shard, range(4)), strict=True)
    )
    return np.linalg.lstsq(np.column_stack([features, np.ones(len(targets))]), targets)[0]


def fits(simulation):
    return [
        fit and (pytest.approx(fit.estimate, rel=0.01), *fit[1:])
        for fit in simulation.outcome.settled.values()
    ]


def play(circle, start, stop):
    """Returns how many messages were sent."""
    sent, random = 0, np.random.default_rng(start)
    for tick in range(start, stop):
        circle["1234"[tick % 4]].wake(float(tick), random.random())
        sent += circle.deliver(float(tick))
    return sent


@pytest.mark.parametrize("network", [{}, {"loss": 0.2, "latency_ms": 60, "jitter_ms": 60}], ids=str)
def test_the_fit_follows_rows_that_grow_a_hundredfold_and_then_no_step_is_taken(network):
    short, long = (played(RING, ticks=ticks, network=network) for ticks in (12_000, 400_000))
    assert [(list(least_squares(long.plan.problem)), EVERYONE, 442)] * 4 == fits(long)
    # Three lost words in a row look like an absence, and wake the agents.
    assert long.outcome.updates - short.outcome.updates <= 0.01 * 800_000 * bool(network)
    assert not long.outcome.findings


@pytest.mark.parametrize("model", ["logistic", "huber", "absolute"])
def test_first_rows_that_hardly_vary_or_tell_the_classes_apart_do_no_lasting_harm(tmp_path, model):
    random = np.random.default_rng(0)
    x = np.append(random.normal(20, 1e-4 if model != "logistic" else 5, 8), random.normal(20, 5, 1992))
    y = 2 * x + np.append(random.normal(0, 1, 8), random.normal(0, 8, 1992))
    rows = np.column_stack([np.arange(2000) % 4 + 1, x, y > 40 if model == "logistic" else y])
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="owner,x,y", comments="")
    arrivals = {"part": 0.996, "deliveries": 1, "until": 6000}
    problem = {"path": tmp_path / "rows.csv", "owner": "owner", "target": "y", "model": model}
    assert summary_of(RING, problem=problem | {"arrivals": arrivals}, ticks=20_000).status == "converged"


def test_a_window_follows_a_drift():
    arrivals = {"part": 0.8, "drift": 300}
    moved, still = (
        summary_of(RING, problem__window=30, problem__arrivals=arrivals | more) for more in ({}, {"drift": 0})
    )
    assert moved.status == still.status == "converged"
    assert moved.estimate[-1] - still.estimate[-1] == pytest.approx(300 * 0.87, abs=30)


@pytest.mark.parametrize("kind", ["crash", "partition"])
def test_half_a_ring_keeps_the_model_while_the_rest_is_away_and_then_all_rejoin(kind):
    fault = {"kind": kind, "agents": [3, 4], "start": 8000}
    apart = played(RING, ticks=24_000, fault=fault)
    assert apart.outcome.states[0, -1, 0] == pytest.approx(
        least_squares(apart.plan.problem, slice(2)), rel=0.01
    )
    assert [(list(least_squares(apart.plan.problem)), EVERYONE, 442)] * 4 == fits(apart)
    # This time, the rows and so the rounds of agreement go on without them.
    assert summary_of(RING, ticks=24_000, fault=fault | {"start": 200, "stop": 16_000}).standard_errors < 0.1


def test_most_of_the_agents_do_replace_the_model_and_say_whose_rows_it_holds():
    simulation = played(RING, ticks=24_000, fault={"agents": [4], "start": 8000})
    assert (list(least_squares(simulation.plan.problem, slice(3))), tuple("123"), 332) == fits(simulation)[0]


def test_a_liar_that_starts_among_quiet_agents_is_cut():
    summary = summary_of(RING, topology=FOR_GOOD["topology"], attacker={"start": 8000}, ticks=16_000)
    assert (summary.missed, summary.false_cuts, summary.status) == (0, 0, "converged")


def test_quiet_agents_wake_for_rows_that_move_the_fit_and_not_for_those_that_do_not():
    circle = Circle(FOR_GOOD)
    play(circle, 0, 3000)
    assert all(agent.quiet for agent in circle.agents.values()) and play(circle, 3000, 4600) == 4
    features, targets = circle.plan.problem.shard(0)
    typical = np.append(features.mean(axis=0), 1) @ circle["1"].settled.estimate
    more = np.vstack([features, features.mean(axis=0)])
    before = circle["2"].defences.named["guard"].effort[limit.LIMIT, 0]
    circle["1"].new_rows(4600.0, Stored.of(more, np.append(targets, typical)))
    assert play(circle, 4600, 9400) == 12 and circle["3"].settled.rows == 443
    circle["1"].new_rows(9400.0, Stored.of(features, targets + 60))
    circle.deliver(9400.0)
    assert not any(agent.quiet for agent in circle.agents.values())
    assert circle["2"].defences.named["guard"].effort[limit.LIMIT, 0] == before
    play(circle, 9400, 13_000)
    assert circle["3"].quiet and circle["3"].settled.rows == 442 and not any(map(circle.verdicts, "1234"))


def test_a_slow_drift_waits_until_the_log_stops_or_an_hour_has_passed(monkeypatch):
    monkeypatch.setattr(backlog, "LONGEST_WAIT", 1000)
    circle = Circle(FOR_GOOD)
    play(circle, 0, 3000)
    (features, targets), fits = circle.plan.problem.shard(0), {}
    for tick in range(3000, 40_000, 500):
        if tick < 25_000:
            circle["1"].new_rows(float(tick), Stored.of(features, targets + tick / 1500))
        play(circle, tick, tick + 500)
        fits.setdefault(circle["2"].settled.estimate[-1].round(), tick)
    first, *later = fits.values()
    assert first == 3000 and 16_000 < later[0] < 19_000 and 26_000 < later[-1] < 29_000


def test_no_step_moves_a_quiet_agent():
    circle = Circle(FOR_GOOD, defence__kind="none")
    play(circle, 0, 3000)
    rested, liar = circle["2"].latest, circle["1"].latest
    circle["2"].hear(3000.0, replace(liar, seq=liar.seq + 2, partner="2", opens=True, before=bytes(24)))
    assert circle["2"].latest is rested


def test_an_attacker_that_never_settles_and_always_declares_cannot_hurry_the_agreements(monkeypatch):
    renew = RollingNegotiation._renew

    def restless(self, now, number, state):
        if self.shared.info.id != "1":
            return renew(self, now, number, state)
        self.summariser.latest = self.summariser.latest._replace(rows=100 + number % 7)
        self._declare(self.level + number % 3)

    monkeypatch.setattr(RollingNegotiation, "_renew", restless)
    simulation = played(RING, topology=FOR_GOOD["topology"], ticks=16 * PAUSE * 10)
    assert simulation.agents[1].negotiation.level <= 11
    assert simulation.outcome.updates <= 2 * simulation.settings.ticks
    assert simulation.outcome.states[0, -1, 1] == pytest.approx(
        least_squares(simulation.plan.problem), rel=0.01
    )


def test_a_declaration_from_a_far_round_counts_for_nobody_and_moves_no_level():
    circle = Circle(FOR_GOOD, signed=True)
    (own,) = circle["1"].negotiation.held["1"]
    for listener, number in zip("234", (9, 10**6, 2**53), strict=True):
        early = replace(own, round=number)
        circle[listener].hear(0.0, replace(early, signature=circle["1"].keys.sign(_statement(early))))
    play(circle, 0, 200)
    assert len({circle[agent].agreement for agent in "234"}) == 1
    assert [circle[agent].negotiation.level for agent in "234"] == [0, 0, 0]


@pytest.mark.parametrize("cut", [False, True])
def test_an_agent_that_was_cut_cannot_wake_the_others_with_a_new_summary(cut):
    circle = Circle(FOR_GOOD)
    play(circle, 0, 3000)
    if cut:
        circle["2"].neighbourhood.enforce(Verdict(3000.0, "1", "audit", True, "it lied"))
    (own,) = circle["1"].negotiation.held["1"]
    news = replace(own, round=own.round + 1)
    circle["2"].hear(3000.0, replace(news, signature=circle["1"].keys.sign(_statement(news))))
    assert circle["2"].quiet is cut


COUNTS = st.lists(st.integers(0, 2**53), min_size=3, max_size=5).map(tuple)


@given(st.booleans(), st.integers(0, 2**53), COUNTS, COUNTS)
def test_no_word_of_presence_can_crash_an_agent(same, calm, hops, rows):
    circle = Circle(FOR_GOOD)
    circle["2"].hear(
        0.0, Presence(*circle["1"].neighbourhood.sender, circle["1"].agreement * same, calm, hops, rows)
    )
    circle["2"].deadline(16.0)
    assert max(circle["2"].outbox[-1].rows) <= 2**53 and circle["2"].roster.rows[1] == 111


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"instances": 2}, "needs one instance"),
        ({"problem": TABLE | {"window": 5}}, "needs rows that arrive"),
        ({"mode": "batch"}, "batch cannot model"),
    ],
)
def test_arrivals_are_refused_where_they_cannot_be_acted_out(changes, cause):
    with pytest.raises(InputError, match=cause):
        summary_of(RING, **changes)

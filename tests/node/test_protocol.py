import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple, replace
from stories import Circle, plan_of, state

from gossipguard.common.streams import bits, stream, waking
from gossipguard.engines.sim import run_sim
from gossipguard.node.messages import Ask, decode, encode
from gossipguard.node.rows import Stored
from gossipguard.node.trace import Heard, Notice, Took


def test_without_latency_the_states_are_the_published_algorithm_s():
    plan = plan_of(defence__kind="none", problem__noise=0.3, ticks=600)
    outcome = run_sim(plan)

    x, steps = outcome.states[0, 0].copy(), [0] * 9
    theta, phi = (part[0] for part in plan.problem.draw(range(1)))
    for t in range(600):
        i, draw = waking(bits(stream(1, "wakes"), 0), t, 9)
        j = plan.neighbours(i)[int(draw * 4)]
        mean = (x[i] + x[j]) / 2
        for k in (i, j):
            gradient = 2 * theta[k] * (theta[k] @ mean - phi[k])
            x[k] = np.clip(mean - 4 / (50 + steps[k]) * gradient, -8, 8)
            steps[k] += 1

    assert np.abs(outcome.states[0, -1] - x).max() < 1e-12
    assert outcome.updates == 1200


def test_an_exchange_is_two_steps_that_cite_each_other():
    circle = Circle()
    opening = circle.open("1", "2")
    circle.deliver()
    answer = circle["2"].latest

    assert (opening.opens, opening.partner, opening.partner_state) == (True, "2", answer.before)
    assert (answer.opens, answer.partner, answer.partner_state) == (False, "1", opening.before)
    assert circle["3"].links["2"].latest == answer


def test_a_state_is_mixed_once_and_asking_again_heals_a_lost_answer():
    circle = Circle()
    circle["2"].hear(0.0, circle.open("1", "2"))
    circle["1"].outbox.clear()
    circle["2"].outbox.clear()  # the answer is lost

    assert isinstance(circle.open("1", "2", now=5.0), Ask)
    assert circle["1"].latest.seq == 1
    circle.deliver(now=5.0)
    assert circle.open("1", "2", now=6.0).partner_seq == 1


def test_a_repeated_opening_is_answered_once():
    circle = Circle()
    opening = circle.open("1", "2")
    circle["2"].hear(0.0, opening)
    circle["2"].hear(0.0, opening)
    assert circle["2"].latest.seq == 1


def test_other_settings_suspend_mixing_and_never_cut():
    circle = Circle()
    circle["2"].hear(0.0, circle.forge(circle.open("1", "2"), settings=b"other", after=state(4, 4)))

    assert circle["2"].latest.seq == 0
    assert not circle.verdicts("2")
    assert any(isinstance(record, Notice) for record in circle["2"].records)


@pytest.mark.parametrize(
    "change",
    [
        {"after": state(np.nan, 0)},
        {"before": state(np.inf, 0)},
        {"partner_state": state(1e300, 0)},
        {"before": state(0.5)},
        {"after": state(*[0.5] * 100_000)},
        {"before": b"odd"},
        {"share": np.nan},
        {"share": 7.0},
        {"run": "an earlier run"},
        {"who": "a stranger"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_malformed_step_never_enters_a_state(change):
    circle = Circle(defence__kind="none")
    first = circle["2"].latest
    circle["2"].hear(0.0, replace(circle.open("1", "2"), **change))
    assert circle["2"].latest is first
    assert circle["2"].links["1"].latest.seq == 0


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_bytes_never_crash_an_agent(damage):
    circle = Circle(defence__kind="audit")
    payload = bytearray(encode(circle.open("1", "2")))
    for place, value in damage:
        payload[place % len(payload)] = value
    try:
        message = decode(bytes(payload))
    except ValueError:
        return
    circle["2"].hear(0.0, message)
    circle["2"].wake(1.0, 0.0)
    assert np.abs(circle["2"].state).max() <= circle.plan.settings.terms.box


def test_one_neighbour_cannot_move_an_agent_on_but_most_of_them_can():
    circle = Circle(instances=5)
    circle["2"].hear(1.0, circle.forge(circle["1"].latest, instance=4))
    assert circle["2"].instance == 0
    circle["2"].hear(2.0, circle.forge(circle["3"].latest, instance=1))
    assert circle["2"].instance == 1


def test_an_agent_whose_clock_runs_fast_waits_for_its_neighbours():
    circle = Circle(instances=0, ticks=100)
    circle["1"].deadline(100.0)
    for other in "23":
        circle["1"].hear(150.0, circle[other].latest)
    circle["1"].deadline(200.0)
    assert circle["1"].instance == 1


def exchanges(circle, agents, ticks):
    for tick in ticks:
        circle[agents[tick % len(agents)]].wake(float(tick), tick // len(agents) % 2 / 2)
        circle.deliver(float(tick))


def test_two_of_a_ring_of_four_that_restart_two_instances_later_rejoin():
    circle = Circle({"topology": {"kind": "ring", "n": 4}, "instances": 0, "ticks": 100})
    exchanges(circle, "1234", range(20))
    saved = {agent: circle[agent].checkpoint(20.0) for agent in "34"}
    for agent in "34":
        circle[agent].stop(20.0)
    exchanges(circle, "12", range(20, 250))
    for agent in "34":
        circle[agent].agent.finished = False
        circle[agent].resume(250.0, saved[agent], epoch=1)
    exchanges(circle, "1234", range(250, 290))
    assert [circle[agent].instance for agent in "1234"] == [2] * 4
    assert not any(map(circle.verdicts, "1234"))


def test_two_that_are_most_of_an_instance_apart_fall_into_step():
    circle = Circle({"topology": {"kind": "complete", "n": 2}, "instances": 0, "ticks": 100})
    circle["1"].resume(0.0, replace(circle["1"].checkpoint(0.0), elapsed=80.0), epoch=1)
    exchanges(circle, "12", range(250))
    assert circle["1"].instance == circle["2"].instance and abs(circle["1"].ends - circle["2"].ends) <= 10


def test_an_agent_that_is_far_ahead_of_all_that_it_hears_comes_back():
    circle = Circle(instances=0, ticks=100)
    circle["1"].resume(0.0, replace(circle["1"].checkpoint(0.0), instance=10**9), epoch=1)
    exchanges(circle, "123", range(290))
    assert [circle[agent].instance for agent in "123"] == [2] * 3


def test_an_agent_that_cut_everyone_carries_on_alone():
    plan = plan_of({"topology": {"kind": "ring", "n": 4}, "attacker": {"agents": [1, 3]}})
    final = run_sim(plan).states[0, -1]
    features, targets = plan.problem.rows(1).load(0)
    assert features @ final[1] == pytest.approx(targets, abs=1e-3)


def test_each_event_gives_back_its_own_effects_and_messages_cannot_be_changed():
    circle = Circle()
    (opening,), (took,) = astuple(circle["1"].agent.wake(0.0, 0.0))
    assert took == Took(0.0, opening)
    assert astuple(circle["3"].agent.hear(0.0, opening)) == ((), (Heard(0.0, opening),))
    (answer,) = circle["2"].agent.hear(0.0, opening).messages
    assert answer.partner == "1"
    with pytest.raises(AttributeError):
        opening.seq = 7


def test_new_rows_count_from_the_next_instance_and_get_nobody_cut():
    circle = Circle(defence__kind="audit", instances=2, ticks=600, problem__dim=1)

    def play(ticks):
        for tick in ticks:
            circle["123"[tick % 3]].wake(float(tick), tick % 2 / 2)
            circle.deliver(float(tick))
        return circle["1"].state[0]

    play(range(100))
    for agent in "123":
        circle[agent].new_rows(100.0, Stored.of(np.array([[2.0]]), np.array([-6.0])))
    assert 0 < play(range(100, 600)) < 1
    assert play(range(600, 1200)) == pytest.approx(-3, abs=0.01)
    assert not any(map(circle.verdicts, "123"))

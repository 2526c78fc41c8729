import json

import msgspec
import pytest
from msgspec.structs import replace
from stories import Circle, state

import gossipguard
from gossipguard.node.config import stamp
from gossipguard.node.defences.proofs.file import check_proof, proof_bytes
from gossipguard.node.messages import Accusation

SQUARE = {"topology": {"kind": "ring", "n": 4}}


def two_steps(circle):
    """Agent 1 opens with agent 2 twice. Agent 4 hears neither step."""
    steps = []
    for _ in range(2):
        steps.append(circle.open("1", "2"))
        circle["2"].hear(0.0, circle["1"].outbox.pop())
        circle["1"].hear(0.0, circle["2"].outbox.pop())
    return steps


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    ("lie", "reason"),
    [
        (lambda first: {"before": state(0.5, 0.5)}, "do not join up"),
        (lambda first: {"partner_state": state(0.5, 0.5)}, "never published"),
        (lambda first: {"partner": "3"}, "not its neighbour"),
        (lambda first: {"seq": 1, "before": first.before}, "two versions"),
        (
            lambda first: {"partner_seq": 0, "partner_state": first.partner_state, "receipt": first.receipt},
            "twice",
        ),
        (lambda first: {"after": state(5, -5)}, "longer gradient"),
    ],
)
def test_each_broken_rule_is_a_proof(lie, reason, signed):
    circle = Circle(SQUARE, signed)
    first, second = two_steps(circle)
    circle["4"].hear(1.0, first)
    circle["4"].hear(2.0, circle.forge(second, **lie(first)))

    (verdict,) = circle.verdicts("4")
    assert (verdict.agent, verdict.cut, verdict.tick) == ("1", True, 2.0)
    assert reason in verdict.reason


def test_reordered_and_repeated_steps_prove_nothing():
    circle = Circle(SQUARE, signed=True)
    first, second = two_steps(circle)
    for step in (second, first, second, first):
        circle["4"].hear(1.0, step)
    assert not circle.verdicts("4")


def test_a_restart_from_an_old_checkpoint_proves_nothing():
    circle = Circle(signed=True)
    circle.open("1", "2")
    circle.deliver()
    saved = circle["1"].checkpoint(1.0)
    circle.open("1", "3")
    circle.deliver()

    circle["1"].resume(2.0, saved, epoch=1)
    for other in "23":
        circle["1"].hear(2.0, circle[other].latest)
    circle.open("1", "2", now=2.0)
    circle.deliver(2.0)

    assert circle["3"].links["1"].latest.epoch == 1
    assert not circle.verdicts("2") + circle.verdicts("3")


def caught(circle):
    first, second = two_steps(circle)
    circle["2"].hear(1.0, circle.forge(second, after=state(0.5, 0.5)))
    return first, second


def test_a_proof_reaches_a_neighbour_that_heard_no_lie():
    circle = Circle(SQUARE, signed=True)
    caught(circle)
    circle.deliver(1.0)
    (verdict,) = circle.verdicts("4")
    assert verdict.cut and "passed on by 2" in verdict.reason


def test_nobody_can_be_framed():
    circle = Circle(SQUARE, signed=True)
    first, second = two_steps(circle)
    altered = replace(second, before=state(0.5, 0.5))
    resigned = circle["2"].keys.signed(replace(altered, signature=b""))
    for evidence in (second, altered, resigned):
        circle["4"].hear(1.0, Accusation("sim", b"", "2", "1", (first, evidence)))
    assert not circle.verdicts("4")


def test_cuts_survive_a_restart_and_a_readmission_survives_old_proofs():
    circle = Circle(SQUARE, signed=True)
    caught(circle)
    circle.deliver(1.0)
    saved = circle["4"].checkpoint(2.0)
    fresh = Circle(SQUARE, signed=True)["4"]
    fresh.resume(0.0, saved, epoch=1)
    assert [link.id for link in fresh.standing] == ["3"]

    circle["4"].readmit(3.0, "1")
    circle["2"].wake(4.0, 0.0)
    circle.deliver(4.0)
    assert [link.id for link in circle["4"].standing] == ["1", "3"]


def test_a_proof_file_holds_only_under_the_settings_that_were_signed():
    circle = Circle(SQUARE, signed=True)
    honest = tuple(two_steps(circle))
    settings, neighbours = circle.plan.settings, ("2", "4")
    lie = (honest[0], circle.forge(honest[1], before=state(0.5, 0.5)))
    tight = replace(settings, terms=settings.terms._replace(budget_floor=1e-9, budget_surge=0.0))

    assert check_proof(proof_bytes(settings, neighbours, lie), "file")[2]
    assert not check_proof(proof_bytes(settings, neighbours, honest), "file")[2]
    assert not check_proof(proof_bytes(tight, neighbours, honest), "file")[2]
    assert not check_proof(proof_bytes(settings, ("4",), honest), "file")[2]


def test_a_proof_file_cannot_switch_signatures_off():
    circle = Circle(SQUARE, signed=True)
    settings, neighbours = replace(circle.plan.settings, audits=False), ("2", "4")
    first, second = (
        replace(step, settings=stamp(settings.digest(), neighbours)) for step in two_steps(circle)
    )
    lie = first, replace(second, seq=1, before=first.before)
    assert not check_proof(proof_bytes(settings, neighbours, lie), "file")[2]
    assert check_proof(proof_bytes(settings, neighbours, tuple(map(circle.forge, lie))), "file")[2]


def test_a_run_s_proofs_verify_until_one_is_altered(tmp_path):
    folder = gossipguard.run("diabetes", out=tmp_path / "run", trace=False).folder
    checked = gossipguard.verify(folder)
    assert [(each.agent, bool(each.reason)) for each in checked] == [("1", True)] * 4

    proof = json.loads(checked[0].path.read_text())
    proof["steps"][-1][6] += 1
    checked[0].path.write_bytes(msgspec.json.encode(proof))
    assert gossipguard.verify(checked[0].path)[0].reason is None


def test_a_live_run_s_proofs_are_signed_and_verify(tmp_path):
    result = gossipguard.run(
        "paper", mode="live", changes={"ticks": 300, "network.wake_ms": 20}, out=tmp_path
    )
    checked = gossipguard.verify(result.folder)
    assert len(checked) == 4 and all(each.reason and each.key for each in checked)

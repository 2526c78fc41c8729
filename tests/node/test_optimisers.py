import pytest
from stories import Circle, documented, summary_of

import gossipguard
from gossipguard.analysis.experiments.fuzz.drawing import draw_scenario
from gossipguard.common.lanes import floats
from gossipguard.node.terms import step_size


@pytest.fixture
def momentum(tmp_path):
    return f"{documented('momentum.py', tmp_path)}:Momentum"


def test_without_momentum_it_takes_the_steps_of_dps(momentum):
    plain = summary_of("noisy-torus", defence__kind="none", mode="sim")
    same = summary_of("noisy-torus", defence__kind="none", optimiser={"kind": momentum, "momentum": 0})
    assert same.estimate == pytest.approx(plain.estimate, abs=1e-12)


def test_the_audit_cuts_no_honest_agent_in_drawn_scenarios_with_faults_and_attacks(momentum):
    for seed in range(40):
        tables = draw_scenario(seed, ("guard", "audit")[seed % 2]) | {"optimiser": {"kind": momentum}}
        assert summary_of(tables).false_cuts == 0, seed


def test_but_it_would_if_momentum_claimed_to_reveal_gradients(momentum, tmp_path):
    with (tmp_path / "momentum.py").open("a") as file:
        file.write('    obeys = ("convexity", "smoothness")\n')
    assert summary_of(defence__kind="audit", optimiser__kind=momentum).false_cuts


def test_its_memory_is_checkpointed_and_each_instance_starts_without(momentum):
    def direction(circle, now):
        step = circle.open("1", "2", now)
        mixed = (floats(step.before) + floats(step.partner_state)) / 2
        circle.deliver(now)
        return (mixed - floats(step.after)) / step_size(circle.plan.settings.terms, step.seq - 1)

    circle, fresh = (Circle(optimiser__kind=momentum, defence__kind="none", instances=2) for _ in "ab")
    first = direction(circle, 0.0)
    fresh["1"].resume(0.0, circle["1"].checkpoint(1.0), epoch=1)
    assert fresh["1"].optimiser.memory["velocity"] == pytest.approx(first)
    fresh["1"].deadline(2000.0)
    assert not fresh["1"].optimiser.memory


def test_a_proof_verifies_without_the_optimiser_s_file(momentum, tmp_path):
    folder = gossipguard.run("paper", changes={"optimiser.kind": momentum}, out=tmp_path / "run").folder
    (tmp_path / "momentum.py").unlink()
    assert [bool(each.reason) for each in gossipguard.verify(folder)] == [True] * 4
    assert len(gossipguard.replay(folder, out=tmp_path / "again").summary.cuts) == 4

"""Defences of the user's, and stacks."""

import numpy as np
import pytest
from stories import Circle, documented, plan_of, summary_of

import gossipguard
from gossipguard import InputError, RunError, load_scenario
from gossipguard.analysis.runs import evaluate
from gossipguard.deploy.bundle import AgentBundle, read_bundle
from gossipguard.deploy.deployment import deploy
from gossipguard.deploy.device.state import StateFolder

MINE = """
import numpy as np
import gossipguard as gg

class Share(gg.Defence, frozen=True):
    part: float = 1.0
    def share(self, now, link, offer):
        self.memory[link.id] = offer.state, np.float32(now)
        return self.part

class Hoarder(gg.Defence):
    def hear(self, now, link, step):
        self.memory["link"] = link
"""
ATTACKER_CUT = {(by, "1") for by in "2347"}


@pytest.fixture
def trust(tmp_path):
    return f"{documented('trust.py', tmp_path)}:Trust"


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return tmp_path / "mine.py"


def named(entries):
    return {(entry.by, entry.agent) for entry in entries}


def test_a_defence_s_cuts_replay_only_once_it_is_trusted(trust, tmp_path):
    result = gossipguard.run("paper", changes={"defence.kind": trust}, out=tmp_path / "run")
    assert named(result.summary.cuts) == ATTACKER_CUT
    with pytest.raises(InputError, match="If you trust it"):
        gossipguard.replay(result.folder, out=tmp_path / "refused")
    assert gossipguard.replay(result.folder, defence=trust, out=tmp_path / "again").summary == result.summary


def test_its_alerts_come_once_an_instance_and_its_cuts_can_expire(trust):
    alerts = summary_of("paper", defence={"kind": trust, "action": "alert"}, instances=2).alerts
    assert len(alerts) == 2 * len(named(alerts)) == 8
    returns = summary_of("paper", defence={"kind": trust, "expire": 300})
    assert returns.readmissions[0].tick == returns.cuts[0].tick + 300


@pytest.mark.parametrize(("part", "share"), [(0.2, 0.2), (9, 0.5), (-1, 0.0)])
def test_a_defence_can_only_lower_a_share(mine, part, share):
    circle = Circle(defence={"kind": ["guard", f"{mine}:Share"], "part": part})
    assert circle.open("1", "2").share == share


def test_memory_outlives_a_restart_from_disk(mine, tmp_path):
    circle, state = Circle(defence__kind=f"{mine}:Share"), StateFolder(tmp_path)
    cited = circle.open("1", "2", now=3.0).partner_state
    state.save(circle["1"].checkpoint(4.0))
    fresh = Circle(defence__kind=f"{mine}:Share")["1"]
    fresh.resume(0.0, state.load("sim"), epoch=1)
    kept, when = fresh.defences.named["mine.py:Share"].memory["2"]
    assert (kept.tobytes(), when) == (cited, 3.0)


def test_memory_that_no_checkpoint_can_hold_is_named(mine):
    with pytest.raises(RunError, match=r"Hoarder\.memory may hold only"):
        Circle(defence__kind=f"{mine}:Hoarder")["1"].checkpoint(0.0)


@pytest.mark.parametrize("rule", gossipguard.catalogue()["aggregation rules"])
def test_guard_with_a_rule_still_proves_a_lie_and_batch_agrees(rule):
    plan = plan_of("noisy-torus", defence__kind=f"guard+{rule}", attacker__start=300, ticks=900)
    sim, batch = evaluate(plan, "sim"), evaluate(plan, "batch")
    assert named(sim.cuts) == named(batch.cuts) == ATTACKER_CUT
    assert batch.estimate == pytest.approx(sim.estimate, abs=1e-6)


def test_a_stacked_rule_screens_out_what_the_audit_cannot_prove():
    def loss(kind):
        attack = {"kind": "weak-spot"}
        return np.mean(
            [
                summary_of("noisy-torus", defence__kind=kind, attacker=attack, seed=s).excess_loss
                for s in range(8)
            ]
        )

    assert loss("audit+ios") < loss("audit") / 100


def test_a_stack_may_be_a_list_or_joined_by_plus_signs_which_paths_may_hold_too(tmp_path):
    def kind(value):
        return load_scenario({"defence": {"kind": value}}).defence.kind

    assert kind("Guard + IOS") == kind(["guard", "ios"]) == ("guard", "ios")
    assert kind(["guard"]) == "guard"
    plugin = f"{tmp_path}/c++/a+b.py:Mine"
    assert (kind(plugin), kind(f"guard+{plugin}+ios")) == (plugin, ("guard", plugin, "ios"))


@pytest.mark.parametrize(
    ("defence", "message"),
    [
        ({"kind": "nna+ios"}, "both aggregate"),
        ({"kind": "guard+guard"}, "none twice"),
        ({"kind": []}, "at least one"),
        ({"kind": "guard+ios", "ff": 1}, "Did you mean 'f'"),
        ({"kind": "ios", "watch": "audit"}, "Stack them"),
    ],
)
def test_a_stack_that_cannot_work_is_refused(defence, message):
    with pytest.raises(InputError, match=message):
        gossipguard.check({"defence": defence})


def test_a_stack_s_plug_in_travels_in_the_bundles(trust, tmp_path):
    deploy(plan_of(defence__kind=f"guard+{trust}"), tmp_path / "fleet", "systemd")
    (copy,) = (tmp_path / "fleet/agents/2").glob("plugin_*.py")
    settings = read_bundle(copy.parent, AgentBundle).config.info.settings
    assert settings.defence == ("guard", settings.defences[0].kind) == ("guard", f"{copy.name}:Trust")

"""Networks inside an agent: the models, `sgd`, and the steps that hold one state."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace

import gossipguard
from gossipguard.engines.prepare import prepare
from gossipguard.engines.sim import Simulation, run_sim, simulated_agent
from gossipguard.node.assembly import build_agent
from gossipguard.node.defences.proofs import verify
from gossipguard.node.keys import SigningKeys, keys_for
from gossipguard.node.messages import Step, encode, well_formed
from gossipguard.node.objectives.convnet import Convnet
from gossipguard.node.objectives.linear import Linear
from gossipguard.node.objectives.mlp import Mlp
from gossipguard.node.trace import Verdict
from gossipguard.node.vectors import Sketch

SMALL = {"topology.n": 6, "topology.degree": 3, "attacker.count": 0, "problem.hidden": 8, "ticks": 60}


def plan_of(changes):
    return prepare(gossipguard.load_scenario("digits", SMALL | changes))


def rows(shape, classes):
    random = np.random.default_rng(0)
    targets = random.integers(classes, size=20).astype(float) if classes > 1 else random.normal(size=20)
    return random.normal(size=(20, *shape)).astype(np.float32), targets


@pytest.mark.parametrize("keys", [{"outcomes": 4}, {"outcomes": 3, "hidden": (5, 7)}, {"regression": True}])
def test_the_mlp_in_numpy_is_the_one_in_pytorch(keys):
    ours, theirs = Mlp(**keys), Mlp(**keys, device="cpu:0")
    state, batch = ours.initial_state(12, 3), rows((1, 3, 4), ours.outcomes)
    assert ours.gradient(state, *batch) == pytest.approx(theirs.gradient(state, *batch), abs=1e-6)
    outputs = ours.module(state, 12)(torch.from_numpy(batch[0])).detach().numpy()
    assert ours.outputs(state, batch[0]) == pytest.approx(outputs, abs=1e-6)
    loss = gossipguard.TorchObjective.loss_of(ours, outputs, batch[1])
    assert ours.loss(state, *batch) == pytest.approx(loss, rel=1e-5)


class Line(gossipguard.TorchObjective):
    dropout: float = 0.0

    def network(self, features):
        return torch.nn.Sequential(torch.nn.Dropout(self.dropout), torch.nn.Linear(features, 1, bias=False))


def test_a_module_gives_the_linear_models_loss_and_gradient():
    random = np.random.default_rng(0)
    arguments = random.normal(size=3), random.normal(size=(20, 3)), random.normal(size=20)
    assert Line().loss(*arguments) == pytest.approx(Linear().loss(*arguments), rel=1e-5)
    assert Line().gradient(*arguments) == pytest.approx(Linear().gradient(*arguments), rel=1e-4)


def test_dropout_acts_only_in_training_and_leaves_the_users_generator_alone():
    generator = torch.get_rng_state()
    arguments, one, other = (np.ones(3, np.float32), *rows((3,), 1)), Line(0.5), Line(0.5)
    first, second = one.gradient(*arguments), one.gradient(*arguments)
    assert (first != second).all()
    assert (other.gradient(*arguments) == first).all()
    assert one.loss(*arguments) == Line().loss(*arguments)
    assert torch.equal(generator, torch.get_rng_state())


class Normalised(gossipguard.TorchObjective):
    def network(self, features):
        return torch.nn.Sequential(torch.nn.BatchNorm1d(features), torch.nn.Linear(features, 1))


def test_running_statistics_are_part_of_the_state_and_follow_the_batches():
    model, (features, targets) = Normalised(), rows((2,), 1)
    state, features = model.initial_state(2, 0), 3 * features + 5
    assert state[-4:].tolist() == [0, 0, 1, 1]
    followed = state - model.gradient(state, features, targets)
    assert followed[-4:] == pytest.approx([*features.mean(0), *features.var(0, ddof=1)], rel=1e-5)
    state[-1] = -100  # a liar's
    assert np.isfinite(model.outputs(state, features)).all()


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 28, 28), (1, 17, 5), (2, 1, 1), (1, 16, 16)])
def test_the_convnet_takes_images_of_any_size(shape):
    model, images = Convnet(outcomes=3, row_shape=shape), rows(shape, 3)[0]
    assert model.outputs(model.initial_state(images[0].size, 0), images).shape == (20, 3)


def test_agents_share_the_initialisation_and_each_seed_has_its_own():
    firsts = [run_sim(plan_of({"seed": seed})).states[0, 0] for seed in (1, 2)]
    assert all((first == first[0]).all() for first in firsts)
    assert firsts[0].dtype == np.float32
    assert (firsts[0] != firsts[1]).any()


@pytest.mark.parametrize("local_steps", [1, 3])
def test_synchronous_rounds_are_momentum_sgd_with_metropolis_weights(local_steps):
    optimiser = {"synchronous": True, "rate": [0.2, 0.1], "momentum": 0.5, "local_steps": local_steps}
    changes = {"topology.kind": "small-world", "topology.degree": 2, "topology.rewire": 0.5}
    plan = plan_of(changes | {"problem.batch": 0, "defence.kind": "none", "optimiser": optimiser})
    simulation = Simulation(plan)
    outcome, model = simulation.run(), plan.problem.objective
    shards = [agent.local.shard[:2] for agent in simulation.agents]
    degrees, mixing = np.diff(plan.adjacency[0]), np.zeros((6, 6))
    assert len(set(degrees)) > 1
    for i, j in plan.graph.edges:
        mixing[i, j] = mixing[j, i] = 1 / (1 + max(degrees[i], degrees[j]))
    mixing += np.diag(1 - mixing.sum(axis=1))
    states, velocity = outcome.states[0, 0], 0.0
    for rate in np.linspace(0.2, 0.1, 11)[:10]:
        states = (mixing @ states).astype(np.float32)
        for _ in range(local_steps):
            gradients = np.array([model.gradient(x, *shard) for x, shard in zip(states, shards, strict=True)])
            velocity = 0.5 * velocity + 0.5 * gradients
            states = (states - rate * velocity).astype(np.float32)
    assert outcome.states[0, -1] == pytest.approx(states, abs=1e-5)


def neighbours(signed=False):
    """Two of them, just after the agreement."""
    plan = plan_of({"problem.hidden": 32})
    agents = [simulated_agent(config, False) for config in plan.configs()]
    if signed:
        secrets = {agent: bytes([n]) * 32 for n, agent in enumerate(plan.graph.agents)}
        plan = plan.with_settings(keys={who: SigningKeys.public_key(each) for who, each in secrets.items()})
        agents = [build_agent(c, keys_for(plan.settings, secret=secrets[c.info.id])) for c in plan.configs()]
    simulation = Simulation(plan, agents=agents)
    for client in simulation.clients:
        client.take(client.agent.start(0.0))
    for client in simulation.clients:
        simulation.broker.drain(0.0, client)
    return agents[0], agents[plan.index[agents[0].standing[0].id]], plan.settings


@pytest.mark.parametrize("signed", [False, True])
def test_a_step_holds_one_state_and_its_answer_mixes_with_the_state_before_it(signed):
    one, other, settings = neighbours(signed)
    opening = one.latest
    (step,) = one.wake(1.0, 0.0).messages
    assert settings.state_bytes < len(encode(step)) < settings.state_bytes + 500
    assert well_formed(step, settings)
    assert other.keys.authentic(step)
    assert not other.keys.authentic(replace(step, after=opening.after))
    (answer,) = other.hear(1.0, step).messages
    assert (answer.partner_seq, answer.partner_state) == (opening.seq, opening.digest)
    assert not one.hear(1.0, answer).records


@pytest.mark.parametrize("signed", [False, True])
def test_the_partner_proves_an_update_that_is_too_long_to_anyone(signed):
    one, other, settings = neighbours(signed)
    (step,) = one.wake(1.0, 0.0).messages
    lie = one.keys.signed(replace(step, after=settings.packed(one.state + 1), signature=b""))
    (verdict,) = [each for each in other.hear(1.0, lie).records if isinstance(each, Verdict)]
    stranger, (exhibit,) = keys_for(settings), verdict.steps
    assert "longer" in verify(verdict.steps, settings, tuple(one.links), stranger).reason
    # An honest step cannot be made to look like that, with other states than it named.
    framed = replace(step, before=settings.packed(one.state + 9), partner_state=exhibit.partner_state)
    genuine = replace(step, before=exhibit.before, partner_state=exhibit.partner_state)
    assert not any(verify([each], settings, tuple(one.links), stranger) for each in (framed, genuine))


@pytest.mark.parametrize(
    "change",
    [
        lambda step: {"after": step.after[:-4]},
        lambda step: {"after": np.full(len(step.after) // 4, np.nan, np.float32).tobytes()},
        lambda step: {"after": step.digest},
        lambda step: {"before": step.after},
        lambda step: {"partner_state": b"1"},
        lambda step: {"digest": b""},
        lambda step: {"stated": bytes(8)},
    ],
)
def test_a_malformed_step_is_dropped(change):
    one, other, _ = neighbours()
    (step,) = one.wake(1.0, 0.0).messages
    assert Step not in map(type, other.hear(1.0, replace(step, **change(step))).messages)
    assert other.links[one.id].latest.seq == 0


def test_a_sketch_keeps_lengths_and_hides_no_single_weight():
    sketch, vector = Sketch(100_003), np.random.default_rng(0).normal(size=100_003).astype(np.float32)
    assert np.linalg.norm(sketch(vector)) == pytest.approx(np.linalg.norm(vector), rel=0.05)
    for place in (0, 50_000, 100_002):
        assert np.abs(sketch(np.eye(1, 100_003, place, np.float32)[0])).sum() == 1


def test_a_dead_agent_has_no_pull_in_later_rounds():
    changes = {"optimiser.synchronous": True, "defence.kind": "none", "ticks": 900, "problem.dirichlet": 100}
    states = run_sim(plan_of(changes | {"fault": [{"agents": ["1"], "start": 6}]})).states[0]
    travelled = np.linalg.norm(states[-1, 1:] - states[0, 1:], axis=1)
    assert np.ptp(travelled) < 0.01 * travelled.mean()


def test_the_schedule_follows_the_clock_so_that_a_busy_agent_learns_until_the_end():
    simulation = Simulation(plan_of({"fault": [{"kind": "slow", "agents": ["1", "2", "3"]}], "ticks": 600}))
    simulation.run()
    steps, rates = zip(
        *((agent.latest.seq, agent.optimiser.stride) for agent in simulation.agents), strict=True
    )
    assert max(steps) > 1.5 * min(steps)
    assert 0 < min(rates) < max(rates) < 0.1 * 0.03

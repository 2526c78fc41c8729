import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from stories import plan_of, summary_of

from gossipguard.analysis.runs import evaluate
from gossipguard.common import kinds
from gossipguard.node.defences.aggregators import Aggregator, Meeting

KINDS = kinds.names(Aggregator)
neighbourhoods = st.builds(
    lambda seed, degree: np.random.default_rng(seed).normal(size=(degree + 1, 3)),
    st.integers(0, 10**6),
    st.integers(5, 9),
)


def blend(kind, states, **parameters):
    """The first state is the agent's own, and the second its partner's."""
    rule = kinds.build(Aggregator, kind, parameters)
    out = np.empty(states.shape[1])
    return rule.blend(Meeting(states[0], states[1], states[1:], kinds.knobs(rule), 0.5, 0.25, out))


def by_distance(states):
    differences = states[1:] - states[0]
    lengths = np.linalg.norm(differences, axis=1)
    return differences[lengths.argsort()], np.sort(lengths)


def clipped_mean(states, radius):
    differences, lengths = by_distance(states)
    return states[0] + np.minimum(1, radius / lengths) @ differences / len(states)


@given(neighbourhoods)
def test_bridge_trims_the_neighbours_and_keeps_its_own_value(states):
    kept = np.vstack([states[0], np.sort(states[1:], axis=0)[2:-2]])
    assert blend("trimmed-mean", states, f=2) == pytest.approx(kept.mean(axis=0))
    assert blend("median", states) == pytest.approx(np.median(states, axis=0))


@given(neighbourhoods)
def test_clipping_rules_differ_in_their_radius(states):
    lengths = by_distance(states)[1]
    adaptive = np.sqrt((lengths[:-2] ** 2).sum() / 2)
    assert blend("clipped-gossip", states, f=2) == pytest.approx(clipped_mean(states, adaptive))
    assert blend("clipped-gossip", states, radius=3) == pytest.approx(clipped_mean(states, 1.5))
    assert blend("clipped-gossip", states, radius=1, shrinks=False) == pytest.approx(clipped_mean(states, 1))
    assert blend("cs-plus", states) == pytest.approx(clipped_mean(states, lengths[-3]))


@given(neighbourhoods)
def test_nna_averages_the_nearest(states):
    nearest = by_distance(states)[0][:-2]
    assert blend("nna", states, f=2) == pytest.approx(states[0] + nearest.sum(axis=0) / (len(nearest) + 1))


@given(neighbourhoods)
def test_ios_measures_from_a_new_mean_after_each_cut(states):
    kept = states
    for _ in range(3):
        kept = np.delete(kept, 1 + np.linalg.norm(kept[1:] - kept.mean(axis=0), axis=1).argmax(), axis=0)
    assert blend("ios", states, f=3) == pytest.approx(kept.mean(axis=0))


def trimmed_after_mixing(vectors, f):
    nearest = np.linalg.norm(vectors[:, None] - vectors, axis=2).argsort(axis=1)[:, :-f]
    return np.sort(vectors[nearest].mean(axis=1), axis=0)[f:-f].mean(axis=0)


@given(neighbourhoods)
def test_nnm_mixes_each_state_with_its_nearest_and_arc_clips_before_that(states):
    assert blend("nnm", states, f=2) == pytest.approx(trimmed_after_mixing(states, 2))
    differences, lengths = by_distance(states)
    clipped = 2 * (len(states) - 1) // len(states)
    differences[-clipped:] *= (1 + 1e-9) * lengths[-clipped - 1] / lengths[-clipped:, None]
    mixed = trimmed_after_mixing(np.vstack([0 * states[0], differences]), 1)
    assert blend("arc", states, f=1, share=0.5) == pytest.approx(states[0] + mixed / 2)


@given(neighbourhoods)
def test_balance_accepts_within_a_shrinking_part_of_its_own_length(states):
    differences, lengths = by_distance(states)
    accepted = differences[lengths <= 2 * np.exp(-0.25) * np.linalg.norm(states[0])]
    expected = states[0] + (0.7 * accepted.mean(axis=0) if len(accepted) else 0)
    assert blend("balance", states, gamma=2, alpha=0.3) == pytest.approx(expected)


@pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if "pairwise" in kinds.keys_of(kinds.find(Aggregator, kind))]
)
def test_pairwise_meets_a_near_partner_half_way_and_hardly_moves_for_an_outlier(kind):
    states = np.array([[10.0], [10.1], [9.8], [10.3], [9.7], [50.0]])
    assert blend(kind, states, pairwise=True) == pytest.approx([10.05])
    assert blend(kind, states[[0, 5, 2, 3, 4, 1]], pairwise=True) == pytest.approx([10], abs=0.3)


@pytest.mark.parametrize("kind", KINDS)
@given(states=arrays(float, st.tuples(st.integers(2, 4), st.just(2)), elements=st.integers(-2, 2)))
def test_few_or_equal_neighbours_give_a_state_among_theirs(kind, states):
    blended = blend(kind, states)
    assert np.all((states.min(axis=0) - 1e-9 <= blended) & (blended <= states.max(axis=0) + 1e-9))


@pytest.mark.parametrize("kind", KINDS)
def test_a_rule_resists_a_loud_attacker_alike_in_batch_and_sim(kind):
    scenario = {"ticks": 600, "attacker": {"kind": "stubborn", "target": [-4, -4], "noise": 0}}
    plan = plan_of(scenario, defence__kind=kind)
    batch, sim = evaluate(plan, "batch"), evaluate(plan, "sim")
    assert batch.estimate == pytest.approx(sim.estimate, abs=1e-6)
    assert batch.excess_loss < summary_of(scenario, defence__kind="none").excess_loss / 10


def test_nna_leaves_out_a_neighbour_that_ties_with_one_that_stays():
    assert blend("nna", np.array([[0.0], [1], [5], [5]]), f=1) == pytest.approx([2])
    assert blend("nna", np.array([[0.0], [1], [5], [-5], [5]]), f=2) == pytest.approx([2])

"""The evidence for a cut or an alert. A proof is checked again, and its words come from that check."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct

from ...common.lanes import Array, floats, tail
from ...node.config import Settings, stamp
from ...node.defences.proofs import BREACHES, Proof, verify
from ...node.defences.proofs.inequalities import CONVEXITY, SIZE, SMOOTHNESS, blank_step, reveal
from ...node.defences.proofs.networks import longest_update, update_length
from ...node.keys import keys_for
from ...node.messages import DIGEST_BYTES, Step, has_size
from ...node.terms import STATED, budget, descent_terms
from ...node.trace import CERTAIN, Verdict

SHOWN_COORDINATES = 4
MAX_REASON = 400

# "unsigned": the steps break a rule, but nobody signed them, as in a simulation.
# "unchecked": there are no steps to check, or they were taken under other settings.
Strength = Literal["signed", "unsigned", "unchecked", "refuted", "suspicion"]


class Evidence(Struct):
    strength: Strength
    reason: str
    arithmetic: str = ""
    steps: list[dict[str, str]] = []

    @classmethod
    def claimed(cls, detector: str, reason: str) -> "Evidence":
        """Of a verdict that has no steps."""
        return cls("unchecked" if detector in CERTAIN else "suspicion", reason)

    @property
    def proves(self) -> bool:
        return self.strength in ("signed", "unsigned")


class Case(Struct):
    """One agent's verdict on a neighbour, as evidence.js takes it."""

    by: str
    agent: str
    cut: bool
    when: str
    evidence: Evidence
    file: str = ""  # a link to the proof


class Revealed(NamedTuple):
    mixed: Array
    gradient: Array


def weigh(verdict: Verdict, settings: Settings, neighbours: tuple[str, ...]) -> Evidence:
    """`neighbours` are the accused's. The verdict may come from anyone."""
    steps, claim = verdict.steps, verdict.reason[:MAX_REASON] or "it sent steps as a proof"
    if not steps:
        return Evidence.claimed(verdict.detector, claim)
    if len(steps) > 2 or steps[0].who != verdict.agent or not has_size(steps[0], settings):
        return Evidence("refuted", claim)
    if steps[0].settings != stamp(settings.digest(), neighbours):
        return Evidence("unchecked", claim)
    proof = verify(steps, settings, neighbours, keys_for(settings))
    if not proof:
        return Evidence("refuted", claim)
    return Evidence(
        "signed" if settings.keys and settings.audits else "unsigned",
        proof.reason,
        _arithmetic(proof, settings),
        [_described(step, settings) for step in sorted(proof.steps, key=lambda step: step.seq)],
    )


def _reveal(step: Step, settings: Settings) -> Revealed:
    dim, terms = settings.dim, descent_terms(settings.terms, step.stated, step.seq - 1)
    row, states = blank_step(dim), (floats(step.before), floats(step.partner_state))
    reveal(terms, row, step.seq, step.share, *states, tail(step.stated, STATED + dim), floats(step.after))
    return Revealed(row[:dim], row[dim : 2 * dim])


def _arithmetic(proof: Proof, settings: Settings) -> str:
    """The numbers behind a broken inequality, for a reader to follow."""
    if proof.breach not in (BREACHES[SIZE], BREACHES[CONVEXITY], BREACHES[SMOOTHNESS]):
        return ""
    if settings.neural:
        found, most = update_length(proof.steps[0], settings), longest_update(settings, proof.steps[0].seq)
        return f"Its update is {found:.4g} long, and an honest agent's is at most {most:.4g}."
    terms = descent_terms(settings.terms, proof.steps[-1].stated, proof.steps[-1].seq - 1)
    one, two = _reveal(proof.steps[0], settings), _reveal(proof.steps[-1], settings)
    move, change, length = one.mixed - two.mixed, one.gradient - two.gradient, np.linalg.norm
    if proof.breach == BREACHES[SIZE]:
        limit = min(budget(terms, proof.steps[0].seq - 1), terms.size)
        return f"|g| = {length(one.gradient):.4g}, and an honest agent has at most {limit:.4g}."
    if proof.breach == BREACHES[CONVEXITY]:
        return f"Δg · Δm = {change @ move:.4g}, and a convex objective never makes that negative."
    return (
        f"|Δg| = {length(change):.4g} over |Δm| = {length(move):.4g}, with Δg · Δm = {change @ move:.4g}. "
        f"Unless it clips, an honest agent has |Δg|² ≤ L · Δg · Δm, with L = {terms.curvature:.4g}."
    )


def _described(step: Step, settings: Settings) -> dict[str, str]:
    partner = (
        f"{step.partner[:MAX_REASON]}, at its step {step.partner_seq}" if step.partner is not None else "none"
    )
    reveals = step.partner_state and not settings.neural
    mixed, gradient = _reveal(step, settings) if reveals else (np.zeros(0), np.zeros(0))
    rows = {
        "step": str(step.seq),
        "partner": partner,
        "before": _state(step.before, settings),
        "partner's state": _state(step.partner_state, settings),
        "mixed, m": _vector(mixed),
        "after": _state(step.after, settings),
        "gradient, g": _vector(gradient),
        "signature": f"{step.signature[:8].hex()}…" if step.signature else "none",
    }
    return {name: text for name, text in rows.items() if not (settings.neural and ", " in name)}


def _state(state: bytes, settings: Settings) -> str:
    return f"digest {state[:8].hex()}…" if len(state) == DIGEST_BYTES else _vector(settings.vector(state))


def _vector(values: Array) -> str:
    shown = ", ".join(f"{value:.5g}" for value in values[:SHOWN_COORDINATES])
    return shown + ", …" * (len(values) > SHOWN_COORDINATES)

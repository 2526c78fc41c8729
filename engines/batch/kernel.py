"""The `batch` loop: instances of an ideal network, played with the agent's own rules and no messages.

The lean form, for the papers' undefended problem, passes None for `links` and `hooks`, and Numba drops
those branches.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from ...common.lanes import Array, Lane, clamp, inner, rule, tail
from ...common.streams import bits, waking
from ...node.attacks.stubborn import Stubborn
from ...node.defences.aggregators import Meeting, nearest_share, weigh_states
from ...node.defences.detection.frames import add_held
from ...node.defences.limit import allow
from ...node.insider import Turn, attack_delay, draw_noise, draw_target
from ...node.objectives import SQUARED
from ...node.objectives.local import sampling_key
from ...node.optimisers.dps import advance
from ...node.optimisers.exact import correct
from ...node.stepper import draw_first_state
from ...node.terms import HALF, STATED, Terms, descent_terms, own_terms, step_size, weigh
from ..compiler import jit
from ..compiler.lanes import Function, block, on_stack
from .arrays import Attackers, Fixed, Results, Scratch, Workspace
from .limits import check
from .links import clear, copy, gather, hear, hear_first, reset, spend

stubborn = rule(Stubborn.rule)


@cache
def loop(lean_dim: int) -> Function:
    """The compiled loop, lean for states of `lean_dim` numbers, or general if that is 0."""

    def play(
        terms: Terms, fixed: Fixed, attackers: Attackers, links: Any, hooks: Any,
        features: Array, targets: Array, first: int, stops: tuple[int, int], scratch: Scratch, out: Results,
    ) -> None:  # fmt: skip
        n = len(scratch.states)
        if links is None:
            terms = Terms(
                terms[0], terms[1], terms[2], 0.0, 0.0, math.inf, True, True, math.inf, 0.0, 1.0, 0.0
            )
            dim, observed, vectors = lean_dim, lean_dim, on_stack(5, lean_dim)
        else:
            dim, observed, vectors = scratch.states.shape[1], out.first.shape[2], scratch.vectors
        for run in range(len(out.updates)):
            rows = min(run, len(features) - 1)
            work = Workspace(
                terms, first + run, block(features[rows], 0, features.shape[1], dim), targets[rows],
                block(scratch.states, 0, n, dim), scratch.seq, scratch.since,
                block(scratch.sums, 0, n, observed),
                vectors[0], vectors[1], vectors[2], vectors[3], vectors[4],
                out.convictions[run], out.held_back[run],
            )  # fmt: skip
            if not stops[0]:
                begin(fixed, attackers, links, hooks, work, first + run)
                for i in range(n):
                    copy(out.first[run, i], work.states[i])
            key, fade = bits(fixed.wake_key, first + run), 1.0
            tick = math.ceil(fixed.stops[stops[0] - 1]) if stops[0] else 0
            for stop in range(stops[0], stops[1]):
                for _ in range(tick, math.ceil(fixed.stops[stop])):
                    i, draw = waking(key, tick, n)
                    exchange(fixed, attackers, links, hooks, work, i, draw, tick, fade)
                    tick, fade = tick + 1, max(fade * attackers.decay, 1e-200)  # subnormal numbers are slow
                if links is not None and links.limits and fixed.stop_checks[stop]:
                    check(fixed, links, work, fixed.stop_checks[stop])
                record(fixed, work, stop, out.snapshots[run], out.frames[run])
            for i in range(n * (stops[1] == len(fixed.stops))):
                out.updates[run] += work.seq[i]

    return jit(play)


@rule
def begin(fixed: Fixed, attackers: Attackers, links: Any, hooks: Any, work: Workspace, instance: int) -> None:
    clear(work.seq)
    clear(work.since)
    clear(work.sums)
    if links is not None:
        reset(fixed, links)
    for i in range(len(work.states)):
        draw_first_state(work.after, fixed.own_keys[i], instance, fixed.start)
        row = attackers.row_of[i]
        if row >= 0:
            attackers.begins[row] = attack_delay(attackers.starts[row], instance, fixed.ticks)
            attackers.noise_keys[row] = bits(attackers.keys[row], instance)
            aim(attackers, row, instance, work.noise)
            if attackers.lies_first and attackers.begins[row] == 0:
                copy(work.before, work.after)
                copy(work.mixed, work.after)
                lie(
                    attackers,
                    hooks,
                    work,
                    row,
                    fixed.stated[i],
                    block(work.states, 0, 0, len(work.after)),
                    0,
                    0,
                    0.0,
                    1.0,
                )
        copy(work.states[i], work.after)
        if links is not None:
            hear_first(fixed, attackers, links, work, i)


@rule
def aim(attackers: Attackers, row: int, instance: int, drawn: Array) -> None:
    draw_target(drawn, attackers.given_targets[row], attackers.target_key, instance)
    for k in range(len(drawn)):
        attackers.targets[row, k] = (
            inner(attackers.to_working[k], drawn) if len(attackers.to_working) else drawn[k]
        )


@rule
def exchange(
    fixed: Fixed, attackers: Attackers, links: Any, hooks: Any, work: Workspace,
    i: Lane, draw: float, tick: int, fade: float,
) -> None:  # fmt: skip
    """Agent i wakes and steps, and its partner answers."""
    first = fixed.starts[i]
    if links is None:
        j: Lane = np.int64(fixed.neighbours[first + int(draw * (fixed.starts[i + 1] - first))])
        copy(work.cited, work.states[j])
        step(fixed, attackers, links, hooks, work, i, 0, False, tick, fade)
        copy(work.cited, work.before)
        step(fixed, attackers, links, hooks, work, j, 0, True, tick, fade)
    else:
        link = links.standing[first + int(draw * links.degree[i])] if links.degree[i] else -1
        copy(work.cited, work.states[fixed.neighbours[link] if link >= 0 else i])
        for answers in (False, True):
            if not step(fixed, attackers, links, hooks, work, i, link, answers, tick, fade) or link < 0:
                break
            copy(work.cited, work.before)
            i, link = np.int64(fixed.neighbours[link]), links.mirror[link]


@rule
def step(
    fixed: Fixed, attackers: Attackers, links: Any, hooks: Any, work: Workspace,
    i: int, link: int, answers: bool, tick: int, fade: float,
) -> bool:  # fmt: skip
    """Agent i steps with `work.cited`, or alone if `link` is −1. False if that state is spent."""
    seq, row, dim = work.seq[i], attackers.row_of[i], len(work.after)
    attacks = row >= 0
    copy(work.before, work.states[i])
    share, own, other, loss, offset, count = HALF, work.before, work.cited, SQUARED, i, 1
    stated, batch, key = block(work.after, 0, 0, 1), 0, fixed.wake_key
    if links is not None:
        stated, batch, key = links.stated[i], fixed.batch, sampling_key(fixed.own_keys[i], work.instance)
        attacks = attacks and tick >= attackers.begins[row]
        loss, offset, count = fixed.loss, fixed.offsets[i], fixed.offsets[i + 1] - fixed.offsets[i]
        if link < 0:
            share = 0.0
        elif not spend(fixed, links, work, link, answers):
            return False
        else:
            if links.blends and not attacks:
                around = links.around[: gather(fixed, links, work, i)]
                size = step_size(own_terms(work.terms, stated), seq)
                if len(links.weighs):
                    rows = weigh_states(links.weighs, own, other, around, links.weighed)
                    seen = links.weighed[0], links.weighed[1], links.weighed[2:rows], links.knobs[i]
                    hooks.blend(Meeting(*seen, size, tick / fixed.ticks, work.mixed), links.arguments[i])
                    weigh(links.unweighs, work.mixed, work.noise)
                else:
                    meeting = Meeting(
                        own, other, around, links.knobs[i], size, tick / fixed.ticks, work.noise
                    )
                    hooks.blend(meeting, links.arguments[i])
                if links.screens:
                    share = nearest_share(own, other, work.noise)
                else:
                    own = other = work.noise
            if links.limits and not attacks:
                account, effort = links.accounts[link], links.efforts[i]
                share = allow(work.terms, stated, links.metric, account, effort, seq, own, other, share)
        if links.corrects:
            first = fixed.starts[i]
            accounts = links.accounts[first : fixed.starts[i + 1]]
            number = int(link - np.int64(first)) if link >= 0 else -1
            correct(work.terms, stated, accounts, number, not answers, seq, share, own, other)
    features, targets = block(work.features, offset, count, dim), block(work.targets, offset, count, 1)
    advance(
        work.terms,
        stated,
        seq,
        share,
        own,
        other,
        loss,
        features,
        targets,
        fixed.weights[i],
        batch,
        key,
        work.mixed,
        work.after,
    )

    if attacks:
        around, since = block(work.states, 0, 0, len(work.after)), float(tick)
        if links is not None:
            since -= attackers.begins[row]
            around, fade = links.around[: gather(fixed, links, work, i)], attackers.decay**since
        lie(attackers, hooks, work, row, stated, around, seq, seq + 1, since, fade)
    add_held(work.sums[i], work.before, tick - work.since[i])
    copy(work.states[i], work.after)
    work.seq[i], work.since[i] = seq + 1, tick
    if links is not None:
        hear(fixed, attackers, links, work, i, link, share, tick)
    return True


@rule
def lie(
    attackers: Attackers, hooks: Any, work: Workspace, row: int,
    stated: Array, around: Array, seq: int, draw: int, since: float, fade: float,
) -> None:  # fmt: skip
    draw_noise(work.noise, attackers.noise_keys[row], draw)
    known = (
        attackers.targets[row],
        work.noise,
        around,
        attackers.knobs,
        descent_terms(work.terms, stated, seq),
    )
    turn = Turn(
        work.after, work.before, work.mixed, *known, seq, since, fade, tail(stated, STATED + len(work.after))
    )
    if hooks is None:
        stubborn(turn, attackers.arguments[0])
    else:
        hooks.lie(turn, attackers.arguments)
    for k in range(len(work.after)):
        work.after[k] = clamp(work.after[k], -work.terms.box, work.terms.box)


@rule
def record(fixed: Fixed, work: Workspace, stop: int, snapshots: Array, frames: Array) -> None:
    snapshot, frame = fixed.stop_snapshots[stop], fixed.stop_frames[stop]
    for i in range(len(work.states)):
        if snapshot >= 0:
            copy(snapshots[snapshot, i], work.states[i])
        if frame >= 0:
            add_held(work.sums[i], work.states[i], fixed.stops[stop] - work.since[i])
            for k in range(frames.shape[2]):
                frames[i, frame, k] = work.sums[i, k] * frames.shape[1] / fixed.ticks
            work.since[i] = fixed.stops[stop]
    if frame >= 0:
        clear(work.sums)

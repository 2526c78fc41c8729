"""The limit, and each link's part of it, from the flow reports of the agents within two links.

The pulls that an agent's neighbours take from it add up to what it puts in by itself. So each of them may
take what the reports show on its link, less the mean over all those links, plus its part of the limit. The
first two terms cancel in the sum, which is then one limit. A flow counts only as far as both ends of its
link report it. So nobody can be framed, and a flow between two attackers is charged to one of them.
"""

import math

from ....common.lanes import Array, Matrices, Matrix, State, floats, inner, lanes, middle, norm, rule, total
from ...neighbourhood import CENTRE, DEPTH, GAP, LASTING, RADIUS
from ...terms import (
    LARGEST,
    LONGEST_PULL,
    STATED,
    WEIGHT,
    Terms,
    budget,
    own_terms,
    step_size,
)
from . import AWAY, FIRST, LIMIT, MORE_WORK, NEED, USUAL_JITTER, WORK

LEAST_MARGIN = 1.25  # in medians
FEW_DIMENSIONS = 1.5  # and this over the dimension more, as honest gradients then differ more in length
HEADROOM = 1.08  # and its neighbours allow it this much more
FASTEST_FALL = 0.5  # of the limit, from one report to the next
FASTEST_RISE = 4.0  # as lost reports may leave the attackers a majority for a moment
LEAST_LIMIT = 1e-4  # of the first: room to start moving again after all gradients were zero
BUCKET_DEPTH = 4.0  # in usual gradients
CORRECTED_DEPTH = 1.0  # where link corrections carry the lasting pulls, and steps stay long
LONGEST = 6.0  # usual gradients in any single step, which the audit checks
FULL = 0.99  # of a link's radius
EARLY_CHECKS = 64
APART = 4.0  # usual gradients between an agent and most of its neighbours
ONE_VOTE = 1.5  # times that, as the most that a single link's gap counts


@rule
def is_busy(check: int) -> bool:
    """Agents report at even checks, and act at odd ones. Later, when little changes, they skip half."""
    return check > 1 and (check < EARLY_CHECKS or check % 4 < 2)


@rule
def first_limit(
    terms: Terms, stated: Array, start: tuple[float, float], accounts: Matrices, effort: Matrix
) -> None:
    """Until there are reports, a link may move an agent across the range of first states."""
    width = math.sqrt(effort.shape[1]) * max(start[1] - start[0], 0.2)
    effort[LIMIT, 0] = effort[USUAL_JITTER, 0] = limit = (
        width / step_size(own_terms(terms, stated), 0) / BUCKET_DEPTH
    )
    effort[FIRST, 0] = limit
    if len(stated):
        stated[LONGEST_PULL] = LONGEST * limit
    for link in range(len(accounts)):
        accounts[link, RADIUS, 0], accounts[link, DEPTH, 0] = limit / len(accounts), BUCKET_DEPTH * limit


@rule
def set_limit(
    terms: Terms, stated: Array, effort: Matrix, needs: Array, jitters: Array, seq: int, trusted: bool
) -> None:
    """From what the agents that hold rows reported. An agent above the limit weighs its gradient down."""
    if len(needs):
        # Among few agents, one liar's pull would feed a wide margin.
        margin = min(LEAST_MARGIN + FEW_DIMENSIONS / effort.shape[1], 1 + len(needs) / 8)
        own = own_terms(terms, stated)
        # Under DPS the first limit fades with the step, as agents whose rows agree still have far to go.
        floor = max(LEAST_LIMIT, step_size(own, seq) / step_size(own, 0) * (len(stated) == STATED))
        limit = max(margin * middle(needs), FASTEST_FALL * effort[LIMIT, 0], floor * effort[FIRST, 0])
        most = FASTEST_RISE * max(effort[LIMIT, 0], effort[USUAL_JITTER, 0])
        effort[LIMIT, 0], effort[USUAL_JITTER, 0] = (
            min(limit, most, budget(terms, seq)),
            min(middle(jitters), most),
        )
    stated[LONGEST_PULL] = (
        LARGEST if trusted else min(LONGEST * max(effort[LIMIT, 0], effort[USUAL_JITTER, 0]), LARGEST)
    )
    wanted = min(effort[NEED, 0], budget(terms, seq))
    stated[WEIGHT] = 1.0 if trusted or wanted <= effort[LIMIT, 0] else max(effort[LIMIT, 0] / wanted, 1e-12)


@rule
def own_gap(accounts: Matrices, effort: Matrix, gaps: Array) -> float:
    """How far I stand from most of my neighbours, if I stand apart, and otherwise 0."""
    mean = effort[AWAY]
    for k in lanes(len(mean)):
        mean[k] = 0.0
    for link in range(len(accounts)):
        gaps[link] = -_add_vote(effort, accounts[link, GAP], len(accounts), mean)
    return -middle(gaps) if norm(mean) > _far(effort) else 0.0


@rule
def grant(
    terms: Terms, stated: Array, account: Matrix, effort: Matrix,
    claims: State, echoes: State, degrees: Array, place: int, gap: float,
) -> bool:  # fmt: skip
    """Set a link's centre, radius and depth. True if its neighbour is held back.

    `claims` is that neighbour's report on each of its links, of which mine is at `place`. `echoes` is the
    other ends' on the same links, and `degrees` counts the links that those ends still have. `gap` is my
    `own_gap`.
    """
    dim, limit, centre = effort.shape[1], HEADROOM * effort[LIMIT, 0], account[CENTRE]
    said, heard, work, put_in = floats(claims), floats(echoes), effort[WORK], effort[MORE_WORK]
    for k in lanes(dim):
        work[k] = account[LASTING, k] - centre[k]
    full = norm(work) > FULL * account[RADIUS, 0]
    for k in lanes(dim):
        work[k] = put_in[k] = centre[k] = 0.0
    used, silent = 0, not count_links(said, dim)
    for link in range(len(degrees)):
        if silent or _stands(said, link, dim):
            seen = _add_vote(effort, heard[dim * (2 * link + 1) : dim * (2 * link + 2)], len(degrees), work)
            used += seen > 0 or link == place
    gap *= inner(account[GAP], effort[AWAY]) > 0  # I follow only those on the side of most
    # One that holds itself to the limit comes close. One that stands apart gets no share until it does.
    if norm(work) > _far(effort) and not gap:
        account[RADIUS, 0] = account[DEPTH, 0] = 0.0
        return True
    depth = (BUCKET_DEPTH if len(stated) == STATED else CORRECTED_DEPTH) * max(limit, effort[USUAL_JITTER, 0])
    account[RADIUS, 0], account[DEPTH, 0] = 0.0, max(depth, gap / 2)
    if not (silent or _stands(said, place, dim)):
        return False
    for link in range(len(degrees)):
        if silent or _stands(said, link, dim):
            # An agent that has lost links puts its whole limit into those that are left.
            first, most = 2 * dim * link, max(terms.flow, 1 / degrees[link]) * limit
            _credit(said[first : first + dim], heard[first : first + dim], most, work)
            for k in lanes(dim):
                put_in[k] += work[k]
                centre[k] += work[k] * (link == place)
    for k in lanes(dim):
        centre[k] -= put_in[k] / used
    account[RADIUS, 0] = max(limit, gap / 2) / used
    # Without corrections, noise alone can fill a link for a while.
    lasts = norm(put_in) > effort[LIMIT, 0] or norm(account[LASTING]) > terms.flow * limit
    return bool(full and (lasts or len(stated) > STATED))


@rule
def count_links(flows: State, dim: int) -> int:
    """The links that a report shows standing. If it shows none, the other ends decide."""
    count = 0
    for link in range(len(floats(flows)) // (2 * dim)):
        count += _stands(floats(flows), link, dim)
    return count


@rule
def _stands(flows: Array, link: int, dim: int) -> bool:
    """A cut link shows no gap. It gets no part or vote, or a cut liar could hold its neighbour back."""
    return bool(norm(flows[dim * (2 * link + 1) : dim * (2 * link + 2)]) > 0)


@rule
def _credit(claim: Array, echo: Array, most: float, out: Array) -> None:
    """The flow that both ends agree on, and no longer than `most`. Along one line, it is the smaller."""
    agreed = disputed = 0.0
    for k in lanes(len(out)):
        agreed += total((echo[k] - claim[k]) ** 2)
        disputed += total((echo[k] + claim[k]) ** 2)
    agreed, disputed = math.sqrt(agreed), math.sqrt(disputed)
    scale = min((agreed - disputed) / 2, most) / agreed if agreed > disputed else 0.0
    for k in lanes(len(out)):
        out[k] = scale * (echo[k] - claim[k])


@rule
def _add_vote(effort: Matrix, gap: Array, voters: int, mean: Array) -> float:
    """Add one link's gap to a mean, and return its length."""
    size = norm(gap)
    scale = min(1.0, ONE_VOTE * _far(effort) / max(size, 1e-300)) / voters
    for k in lanes(len(mean)):
        mean[k] += scale * gap[k]
    return size


@rule
def _far(effort: Matrix) -> float:
    return float(APART * max(effort[LIMIT, 0], effort[USUAL_JITTER, 0]))

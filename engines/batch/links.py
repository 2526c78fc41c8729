"""The `batch` loop's links. Every neighbour hears a step at once, so the agent's rules run on it once."""

from ...common.lanes import Array, Lane, rule
from ...node.defences import limit
from ...node.defences.limit import balance
from ...node.defences.proofs.inequalities import DEPTH, FAR_START, examine, starts_outside
from ...node.neighbourhood import CORRECTION, RADIUS, THEIRS, UNLIMITED
from .arrays import FINDING, SEQ, TICK, Attackers, Fixed, Links, Workspace

CUT = 2**62  # as a link's `spent`: no state of that neighbour is ever new again


@rule
def copy(out: Array, values: Array) -> None:
    for k in range(len(out)):
        out[k] = values[k]


@rule
def clear(values: Lane) -> None:
    for k in range(values.size):
        values.flat[k] = 0


@rule
def reset(fixed: Fixed, links: Links) -> None:
    clear(links.accounts)
    clear(links.efforts)
    for i in range(len(links.degree)):
        copy(links.stated[i], fixed.stated[i])
        links.degree[i], links.audited[i] = 0, links.audits and not links.proved[i]
        for link in range(fixed.starts[i], fixed.starts[i + 1]):
            links.spent[link] = CUT if links.cut[link] else -1
            if len(links.accounts):
                links.accounts[link, RADIUS, 0] = UNLIMITED
            if not links.cut[link]:
                links.standing[fixed.starts[i] + links.degree[i]] = link
                links.degree[i] += 1
    clear(links.history)


@rule
def gather(fixed: Fixed, links: Links, work: Workspace, i: int) -> int:
    """Put the standing neighbours' states in `around`, and count them."""
    for slot in range(links.degree[i]):
        copy(links.around[slot], work.states[fixed.neighbours[links.standing[fixed.starts[i] + slot]]])
    return int(links.degree[i])


@rule
def spend(fixed: Fixed, links: Links, work: Workspace, link: int, answers: bool) -> bool:
    """Use up the cited state, unless it has been mixed before."""
    cited = work.seq[fixed.neighbours[link]] - answers
    if links.spent[link] >= cited:
        return False
    links.spent[link] = cited
    return True


@rule
def hear_first(fixed: Fixed, attackers: Attackers, links: Links, work: Workspace, i: int) -> None:
    if links.limits:
        accounts = links.accounts[fixed.starts[i] : fixed.starts[i + 1]]
        balance.first_limit(work.terms, links.stated[i], fixed.start, accounts, links.efforts[i])
        if links.audited[i] and starts_outside(work.states[i], fixed.start):
            convict(fixed, attackers, links, work, i, 0, FAR_START * DEPTH)


@rule
def hear(
    fixed: Fixed,
    attackers: Attackers,
    links: Links,
    work: Workspace,
    i: int,
    link: int,
    share: float,
    tick: int,
) -> None:
    """Agent i's neighbours hear its step."""
    stated, seq = links.stated[i], work.seq[i]
    if links.limits:
        limit.note_step(
            work.terms,
            stated,
            links.metric,
            links.efforts[i],
            seq,
            share,
            work.before,
            work.cited,
            work.after,
        )
    if links.audited[i]:
        found = examine(
            work.terms, stated, links.history[i], links.step, seq, share, work.before, work.cited, work.after
        )
        if found:
            convict(fixed, attackers, links, work, i, tick, found)
    if links.corrects and link >= 0 and links.spent[links.mirror[link]] != CUT:
        copy(links.accounts[links.mirror[link], THEIRS], links.accounts[link, CORRECTION])


@rule
def convict(
    fixed: Fixed, attackers: Attackers, links: Links, work: Workspace, i: int, tick: int, finding: int
) -> None:
    record = work.convictions[i]
    record[TICK], record[SEQ], record[FINDING] = tick, work.seq[i], finding
    links.audited[i] = False
    for link in range(fixed.starts[i], fixed.starts[i + 1]):
        j, back = fixed.neighbours[link], links.mirror[link]
        if links.cuts and attackers.row_of[j] < 0:
            first, kept = fixed.starts[j], 0
            for slot in range(first, first + links.degree[j]):
                if links.standing[slot] != back:
                    links.standing[first + kept] = links.standing[slot]
                    kept += 1
            links.degree[j], links.spent[back] = kept, CUT
            if len(links.accounts):
                clear(links.accounts[back, :RADIUS])

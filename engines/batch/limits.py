"""`guard` in the `batch` loop: each agent's reports go into tables that all of them read."""

from ...common.lanes import rule
from ...node.defences import limit
from ...node.defences.limit import balance
from ...node.neighbourhood import DEPTH, GAP, LASTING, RADIUS, UNLIMITED
from ...node.terms import WEIGHT
from .arrays import Fixed, Links, Workspace


@rule
def check(fixed: Fixed, links: Links, work: Workspace, number: int) -> None:
    if balance.is_busy(number) and number % 2 == 0:
        report(fixed, links, len(work.after))
    elif balance.is_busy(number):
        for i in range(len(links.degree)):
            act_on_reports(fixed, links, work, i)


@rule
def report(fixed: Fixed, links: Links, dim: int) -> None:
    for i in range(len(links.degree)):
        limit.sum_up(links.accounts[fixed.starts[i] : fixed.starts[i + 1]], links.efforts[i])
        links.weights[i] = links.stated[i, WEIGHT]
    for link in range(len(links.mirror)):
        for row in range(LASTING, GAP + 1):
            for k in range(dim):
                place = (row - LASTING) * dim + k
                links.claims[2 * dim * link + place] = links.accounts[link, row, k]
                links.echoes[2 * dim * links.mirror[link] + place] = links.accounts[link, row, k]
    for i in range(len(links.degree)):
        first, last = fixed.starts[i], fixed.starts[i + 1]
        degree = balance.count_links(links.claims[2 * dim * first : 2 * dim * last], dim)
        for link in range(first, last):
            links.degrees[links.mirror[link]] = degree if degree else last - first


@rule
def act_on_reports(fixed: Fixed, links: Links, work: Workspace, i: int) -> None:
    first, last, width = fixed.starts[i], fixed.starts[i + 1], 2 * len(work.after)
    stated, effort, count = links.stated[i], links.efforts[i], gather_needs(fixed, links, i)
    needs, jitters = links.numbers[0, :count], links.numbers[1, :count]
    balance.set_limit(work.terms, stated, effort, needs, jitters, work.seq[i], links.trusted[i])
    gap = balance.own_gap(links.accounts[first:last], effort, links.numbers[0, : last - first])
    work.held_back[len(links.mirror) + i] = stated[WEIGHT] < 1
    for slot in range(first, first + links.degree[i]):
        link = links.standing[slot]
        j, account = fixed.neighbours[link], links.accounts[link]
        if links.trusted[j]:
            account[RADIUS, 0] = account[DEPTH, 0] = UNLIMITED
            continue
        start, stop = width * fixed.starts[j], width * fixed.starts[j + 1]
        claims = links.claims[start:stop]
        echoes = links.echoes[start:stop]
        degrees = links.degrees[fixed.starts[j] : fixed.starts[j + 1]]
        place = links.mirror[link] - fixed.starts[j]
        over = balance.grant(work.terms, stated, account, effort, claims, echoes, degrees, place, gap)
        work.held_back[link] = over or links.weights[j] < 1


@rule
def gather_needs(fixed: Fixed, links: Links, i: int) -> int:
    """Put what the agents within two links reported into `numbers`, and count them."""
    count = 0
    links.visits[-1] += 1
    for link in range(fixed.starts[i], fixed.starts[i + 1]):
        j = fixed.neighbours[link]
        for further in range(fixed.starts[j], fixed.starts[j + 1]):
            count = _count_once(links, fixed.neighbours[further], count)
        count = _count_once(links, j, count)
    return count


@rule
def _count_once(links: Links, k: int, count: int) -> int:
    if links.visits[k] == links.visits[-1] or not links.efforts[k, limit.JITTER, 0]:
        return count
    links.visits[k] = links.visits[-1]
    links.numbers[0, count] = links.efforts[k, limit.NEED, 0]
    links.numbers[1, count] = links.efforts[k, limit.JITTER, 0]
    return count + 1

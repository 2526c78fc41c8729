import numpy as np

from ...common.lanes import Array, Matrix, State, floats, rule
from ..messages import Step
from ..neighbourhood import Link, Neighbourhood
from . import Defence, Need, Offer, limit
from .proofs.inequalities import DEPTH

ANSWERS_PER_WAKE = 3  # over all of a neighbour's links; an honest one opens one exchange per wake
ANSWER_BURST = 16


class Pull:
    """What one link has pulled so far. Slots keep a large simulation's in the processor's cache."""

    __slots__ = (
        "account",
        "added",
        "allowance",
        "buckets",
        "busy_until",
        "cited",
        "epoch",
        "last",
        "unanswered",
    )

    def __init__(self, degree: int, allowance: float, dim: int) -> None:
        self.account, self.allowance = np.empty(limit.ACCOUNT_SIZE), allowance
        limit.open_account(self.account, degree)
        self.added, self.buckets = np.zeros((limit.ADDED_ROWS, dim)), np.zeros((limit.BUCKET_ROWS, dim))
        self.last, self.epoch = b"", -1  # the neighbour's state, and the epoch in which I first heard it
        self.unanswered = self.busy_until = 0.0  # my openings since it last cited a recent state of mine
        self.cited: dict[str | None, tuple[int, int]] = {}


class Guard(Defence):
    """The audit, a public budget on gradients, a bounded pull per link, and shared proofs."""

    needs = Need.AUDIT | Need.BUDGET | Need.ACCUSATIONS
    judges = False  # the audit that it needs does that

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.me, self.metric = neighbourhood.info.id, limit.metric_of(self.settings)
        self.follow, self.allow = neighbourhood.compiler(_follow), neighbourhood.compiler(limit.allow)

    def begin(self, now: float, elapsed: float) -> None:
        allowances, links = self.neighbourhood.info.allowances, self.neighbourhood.links.values()
        self.pulls = [Pull(len(k.neighbours), allowances.get(k.id, 1.0), self.settings.dim) for k in links]

    def hear(self, now: float, link: Link, step: Step) -> None:
        if link.cut:
            return
        pull, share, seq = self.pulls[link.number], step.share, self.neighbourhood.latest.seq
        if step.epoch != pull.epoch:
            if not pull.last:
                pull.last, pull.epoch = self._expected(step), step.epoch
            elif _repeats_a_citation(pull, step):
                share = 0.0
        if cites_me := step.partner == self.me:
            # Latency stays as it is while the steps add up, so only a growing lag counts.
            stale = step.partner_seq < seq - DEPTH - seq // 8
            pull.unanswered, share = (limit.ALOOF + 1, 0.0) if stale else (0.0, share)
        self.follow(
            pull.account, pull.added, pull.last, share, step.before, step.partner_state, step.after,
            cites_me, len(link.neighbours), seq,
        )  # fmt: skip
        pull.last = step.after

    def share(self, now: float, link: Link, offer: Offer) -> float:
        pull, own = self.pulls[link.number], self.neighbourhood.latest
        pull.unanswered += not offer.answering
        return self.allow(
            self.settings.terms, self.metric, pull.account, pull.buckets, pull.added, offer.answering,
            pull.unanswered > limit.ALOOF, pull.allowance, own.seq, own.after, offer.cited, offer.share,
        )  # fmt: skip

    def answers(self, now: float, link: Link) -> bool:
        pull = self.pulls[link.number]
        part = max(pull.account.item(limit.PART), 1 / len(link.neighbours))
        gap = self.settings.agents / (ANSWERS_PER_WAKE * part)
        if pull.busy_until > now + ANSWER_BURST * gap:
            return False
        pull.busy_until = max(pull.busy_until, now) + gap
        return True

    def _expected(self, step: Step) -> bytes:
        """Where a neighbour that I have not heard yet may be for free."""
        own, first = self.neighbourhood.latest, np.empty(self.settings.dim)
        limit.free_start(first, floats(step.before), self.settings.start)
        return own.after if own.seq else first.tobytes()


def _repeats_a_citation(pull: Pull, step: Step) -> bool:
    """A restart hides that from the audit."""
    citation = step.partner_epoch, step.partner_seq
    if not (repeats := citation <= pull.cited.get(step.partner, (-1, -1))):
        pull.cited[step.partner] = citation
    return repeats


@rule
def _follow(
    account: Array, added: Matrix, last: State, share: float, before: State, cited: State, after: State,
    cites_me: bool, degree: int, seq: int,
) -> None:  # fmt: skip
    """Two rules in one compiled call."""
    limit.follow(added, last, share, before, cited if len(cited) else before, after)
    if len(cited):
        limit.attend(account, cites_me, degree, seq)

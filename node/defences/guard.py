import numpy as np

from ...common.lanes import Matrix, State, rule
from ..messages import Step
from ..neighbourhood import Link, Neighbourhood
from . import Defence, Need, Offer, limit
from .proofs.inequalities import DEPTH

ANSWERS_PER_WAKE = 3  # over all of a neighbour's links; an honest one opens one exchange per wake
ANSWER_BURST = 16


class Guard(Defence):
    """The audit, a public budget on gradients, a bounded pull per link, and shared proofs."""

    needs = Need.AUDIT | Need.BUDGET | Need.ACCUSATIONS
    judges = False  # the audit that it needs does that

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        self.metric, self.allow = limit.metric_of(self.settings), neighbourhood.compiler(limit.allow)
        self.pulls: dict[str, Pull] = {}

    def for_link(self, link: Link) -> "Pull":
        self.pulls[link.id] = Pull(self.neighbourhood, link)
        return self.pulls[link.id]

    def share(self, now: float, link: Link, offer: Offer) -> float:
        pull, own = self.pulls[link.id], self.neighbourhood.latest
        pull.unanswered += not offer.answering
        return self.allow(
            self.settings.terms, self.metric, pull.sums, pull.buckets, pull.sums, offer.answering,
            pull.unanswered > limit.ALOOF, pull.allowance, own.seq, own.after, offer.cited, offer.share,
        )  # fmt: skip

    def answers(self, now: float, link: Link) -> bool:
        pull = self.pulls[link.id]
        gap = self.settings.agents / (ANSWERS_PER_WAKE * max(pull.sums.item(limit.PART, 0), 1 / pull.degree))
        if pull.busy_until > now + ANSWER_BURST * gap:
            return False
        pull.busy_until = max(pull.busy_until, now) + gap
        return True


class Pull:
    """What one link has pulled so far. Slots keep a large simulation's in the processor's cache."""

    __slots__ = (
        "allowance", "buckets", "busy_until", "cited", "degree", "epoch", "follow", "last", "me", "shared",
        "sums", "unanswered",
    )  # fmt: skip

    def __init__(self, shared: Neighbourhood, link: Link) -> None:
        self.shared, self.me, self.follow = shared, shared.info.id, shared.compiler(_follow)
        self.degree, self.allowance = len(link.neighbours), shared.info.allowances.get(link.id, 1.0)
        self.sums = np.zeros((limit.ADDED_ROWS + limit.ACCOUNT_ROWS, shared.settings.dim))
        self.buckets = np.zeros((limit.BUCKET_ROWS, shared.settings.dim))
        limit.open_account(self.sums, self.degree)
        self.last, self.epoch = b"", -1  # the neighbour's state, and the epoch in which I first heard it
        self.unanswered = self.busy_until = 0.0  # my openings since it last cited a recent state of mine
        self.cited: dict[str | None, tuple[int, int]] = {}

    def hear(self, now: float, link: Link, step: Step) -> None:
        if link.cut:
            return
        share, seq = step.share, self.shared.latest.seq
        if step.epoch != self.epoch:
            if not self.last:
                self.last, self.epoch = self._expected(step), step.epoch
            elif self._repeats_a_citation(step):
                share = 0.0
        if cites_me := step.partner == self.me:
            # Latency stays as it is while the steps add up, so only a growing lag counts.
            stale = step.partner_seq < seq - DEPTH - seq // 8
            self.unanswered, share = (limit.ALOOF + 1, 0.0) if stale else (0.0, share)
        last, self.last, cited = self.last, step.after, step.partner_state
        self.follow(self.sums, last, share, step.before, cited, step.after, cites_me, self.degree, seq)

    def _expected(self, step: Step) -> bytes:
        """Where a neighbour that I have not heard yet may be for free."""
        own, first = self.shared.latest, np.empty(self.shared.settings.dim)
        self.shared.compiler(limit.free_start)(first, step.before, self.shared.settings.start)
        return own.after if own.seq else first.tobytes()

    def _repeats_a_citation(self, step: Step) -> bool:
        """A restart hides that from the audit."""
        citation = step.partner_epoch, step.partner_seq
        if not (repeats := citation <= self.cited.get(step.partner, (-1, -1))):
            self.cited[step.partner] = citation
        return repeats


@rule
def _follow(
    sums: Matrix, last: State, share: float, before: State, cited: State, after: State,
    cites_me: bool, degree: int, seq: int,
) -> None:  # fmt: skip
    """Two rules in one compiled call."""
    limit.follow(sums, last, share, before, cited if len(cited) else before, after)
    if len(cited):
        limit.attend(sums, cites_me, degree, seq)

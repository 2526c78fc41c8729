"""A neighbour that opens too many exchanges gets no more answers than three honest ones would."""

from ...neighbourhood import Link
from .. import Defence

ANSWERS_PER_WAKE = 3  # over all of a neighbour's links; an honest one opens one exchange per wake
BURST = 16


class AnswerLimit(Defence):
    judges = False

    def begin(self, now: float, elapsed: float) -> None:
        self.busy_until = dict.fromkeys(self.neighbourhood.links, 0.0)

    def answers(self, now: float, link: Link) -> bool:
        gap = self.settings.agents * len(link.neighbours) / ANSWERS_PER_WAKE
        busy_until = self.busy_until[link.id]
        if busy_until > now + BURST * gap:
            return False
        self.busy_until[link.id] = max(busy_until, now) + gap
        return True

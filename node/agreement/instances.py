"""Keeping to the same instance as the neighbours, with no shared clock."""

from collections.abc import Collection

from ..messages import UNHEARD, Step
from ..neighbourhood import Link

REJOINS = 8  # after a restart, since the neighbours that came back with it may lag by different amounts


class InstanceSync:
    def __init__(self) -> None:
        self.ahead: dict[str, Step] = {}  # each neighbour's newest step from a later instance
        # Since the last deadline: the earlier instance that each was last heard in, and when.
        self.behind: dict[str, tuple[int, float]] = {}
        self.rejoins = 0

    def note(self, now: float, step: Step, instance: int) -> None:
        if step.instance > instance:
            self.ahead[step.who] = step
        else:
            self.behind[step.who] = step.instance, now

    def agreed(self, standing: Collection[str], me: str) -> int | None:
        """The latest instance that most neighbours, and two agents at least, have reached."""
        steps = sorted(
            (self.ahead[who] for who in standing if who in self.ahead), key=lambda step: -step.instance
        )
        if len(steps) <= len(standing) // 2:
            return None
        # An only neighbour has a second voice if it cites someone else from that instance.
        if len(standing) == 1 and steps[0].partner in (None, me):
            return None
        return steps[len(standing) // 2].instance

    def come_back(self) -> None:
        self.rejoins = REJOINS

    def rejoined(self, step: Step, instance: int, me: str) -> int | None:
        """Agents that restart together may be most of each other's neighbours, so two voices must do."""
        if not self.rejoins or step.instance <= instance or step.partner in (None, me):
            return None
        self.rejoins -= 1
        return step.instance

    def lagging(self, standing: Collection[Link], since: float) -> tuple[int, float] | None:
        """Where most of the neighbours that speak have been since then, and when, if they are behind."""
        late = sorted(each for link in standing if (each := self.behind.get(link.id)) and each[1] > since)
        elsewhere = self.behind.keys() | self.ahead.keys()
        speaking = sum(link.latest is not UNHEARD or link.id in elsewhere for link in standing)
        self.behind.clear()
        return late[len(late) // 2] if len(late) > speaking / 2 else None

    def arrive(self, instance: int) -> list[Step]:
        """The steps that came early for this instance."""
        early = [step for step in self.ahead.values() if step.instance == instance]
        self.ahead = {who: step for who, step in self.ahead.items() if step.instance > instance}
        self.behind.clear()
        return early

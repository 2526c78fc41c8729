"""Keeping to the same instance as the neighbours, with no shared clock."""

from ..messages import UNHEARD, Step
from ..neighbourhood import Neighbourhood

REJOINS = 8  # after a restart, since the neighbours that came back with it may lag by different amounts
SLACK = 0.1  # of an instance, by which neighbours may differ in when they begin it


class InstanceSync:
    def __init__(self, shared: Neighbourhood) -> None:
        self.shared, self.settings = shared, shared.settings
        self.ahead: dict[str, Step] = {}  # each neighbour's newest step from a later instance
        # Since the last deadline: the earlier instance that each was last heard in, and when.
        self.behind: dict[str, tuple[int, float]] = {}
        self.rejoins = 0

    def come_back(self) -> None:
        """Agents that restart together may be most of each other's neighbours, so two voices must do."""
        self.rejoins = 0 if self.settings.instances else REJOINS

    def hear(self, now: float, step: Step, instance: int, ends: float) -> int | None:
        """Note a step from another instance than mine, which `ends` then. Returns any to move on to."""
        if step.partner is not None and not self.shared.keys.vouched(step):
            return None
        if step.instance > instance:
            self.ahead[step.who] = step
        else:
            self.behind[step.who] = step.instance, now
        if (agreed := self._agreed()) is not None:
            return None if 0 < self.settings.instances <= agreed else agreed
        is_ahead = step.instance > instance and now < ends - SLACK * self.settings.ticks
        if self.rejoins and is_ahead and self._has_two_voices(step) and not self.shared.links[step.who].cut:
            self.rejoins -= 1
            return step.instance
        return None

    def lagging(self, ends: float) -> tuple[int, float] | None:
        """In an endless run: the instance that most speaking neighbours are still in, and when they were."""
        if self.settings.instances:
            return None
        standing, since = self.shared.standing, ends - (1 - SLACK) * self.settings.ticks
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

    def _agreed(self) -> int | None:
        """The latest instance that most neighbours, and two agents at least, have reached."""
        standing = self.shared.standing
        steps = [self.ahead[link.id] for link in standing if link.id in self.ahead]
        if len(steps) <= len(standing) // 2 or (len(standing) == 1 and not self._has_two_voices(steps[0])):
            return None
        return sorted((step.instance for step in steps), reverse=True)[len(standing) // 2]

    def _has_two_voices(self, step: Step) -> bool:
        """It cites someone else from its instance."""
        return step.partner not in (None, self.shared.info.id)

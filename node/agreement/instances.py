"""Keeping to the same instance as the neighbours, with no shared clock."""

from collections.abc import Collection

from ..messages import Step


class InstanceSync:
    def __init__(self) -> None:
        self.ahead: dict[str, Step] = {}  # each neighbour's newest step from a later instance
        self.behind: set[str] = set()  # heard in an earlier instance, since the last deadline

    def note(self, step: Step, instance: int) -> None:
        if step.instance > instance:
            self.ahead[step.who] = step
        else:
            self.behind.add(step.who)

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

    def waits(self, unheard: Collection[str], standing: int) -> bool:
        """Whether most neighbours are still in an earlier instance, as when this clock runs fast."""
        late = len(self.behind.intersection(unheard))
        self.behind.clear()
        return late > standing / 2

    def arrive(self, instance: int) -> list[Step]:
        """The steps that came early for this instance."""
        early = [step for step in self.ahead.values() if step.instance == instance]
        self.ahead = {who: step for who, step in self.ahead.items() if step.instance > instance}
        self.behind.clear()
        return early

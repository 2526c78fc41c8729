from ..config import Settings
from ..neighbourhood import Neighbourhood
from ..trace import ORACLE, Verdict
from . import Defence, Need


class Oracle(Defence):
    """Knows the attackers and never mixes with them: the best that any defence can do."""

    needs = Need.ATTACKERS

    def join(self, neighbourhood: Neighbourhood) -> None:
        super().join(neighbourhood)
        for agent in neighbourhood.info.known_attackers:
            neighbourhood.conclude(self.verdict(agent, self.settings))

    @staticmethod
    def verdict(agent: str, settings: Settings) -> Verdict:
        return Verdict(0.0, agent, ORACLE, settings.cuts, "the oracle knows that it attacks")

"""What a malicious agent does. Each module here is one `attacker.kind`."""

from collections.abc import Callable
from typing import ClassVar

from ...common.kinds import Kind, rule_arguments
from ...common.lanes import Array
from ..agreement.summary import RowSummary
from ..config import Settings
from ..insider import Citation, Insider, Turn
from ..messages import FlowReport, Message, Step
from ..rows import Rows

__all__ = ["Attack", "Citation", "Insider", "Turn"]


class Attack(Kind, frozen=True):
    """Override any hook. `batch` runs those that change only rows or summaries, or have a `rule`."""

    rule: ClassVar[Callable[..., None] | None] = None  # overwrites `turn.out`
    lies_first: ClassVar[bool] = False  # the first state is a lie too
    provable: ClassVar[bool] = False  # it breaks a rule that `guard` can check
    unaudited: ClassVar[str] = ""  # for the arena: a kind with the same keys and states, and no messages

    def must_show(self, settings: Settings, heard_from_the_start: bool) -> bool:
        """Whether it is sure to break a rule where a neighbour hears it."""
        return self.provable

    def check(self, settings: Settings) -> None:
        """Raise InputError if its parameters do not suit the run."""

    @property
    def lies(self) -> bool:
        """Whether it may publish another state than an honest step gives."""
        own = type(self)
        return bool(own.rule) or own.lie is not Attack.lie or own.choose is not Attack.choose

    def choose(self, insider: Insider, turn: Turn) -> Array:
        """As `lie`, for an attack that needs the insider too."""
        return self.lie(turn)

    def lie(self, turn: Turn) -> Array:
        """The state to publish."""
        if rule := type(self).rule:
            rule(turn, *rule_arguments(self))
        return turn.out

    def poison(self, rows: Rows, target: Array) -> Rows:
        """The rows to learn from."""
        return rows

    def triggered(self, features: Array) -> tuple[Array, int] | None:
        """For scoring a backdoor: these standardised rows with its trigger, and the class that it wants."""
        return None

    def tamper(self, rows: Rows, classes: int) -> Rows:
        """The rows to summarise and to learn from, in the table's own units. `classes` is 0 for a number."""
        return rows

    def declare(self, summary: RowSummary) -> RowSummary:
        """What to tell the others about its rows."""
        return summary

    def report(self, insider: Insider, report: FlowReport) -> FlowReport:
        """What to tell them about the flows on its links."""
        return report

    def wake(self, insider: Insider, now: float, draw: float) -> None:
        insider.open(now, draw)

    def hear(self, insider: Insider, now: float, step: Step) -> None:
        """A neighbour's newest step was taken in, and answered if it opened."""

    def cite(self, insider: Insider, citation: Citation) -> Citation | None:
        """What to mix with and cite, or None to take no step."""
        return citation

    def send(self, insider: Insider, message: Message) -> list[Message]:
        """What to publish in place of a message. Changed steps need `insider.signed`."""
        return [message]

from ..messages import Step
from .restart import Restart


class Gap(Restart, frozen=True):
    """Moves as `drift` does, and skips a step number at each move, so that the jump looks like loss."""

    unaudited = "drift"

    def place(self, step: Step) -> dict[str, int]:
        return {"seq": step.seq + 1}

"""`model.json`: an agent's model, for programs on the same device."""

import contextlib
import time
from pathlib import Path

import msgspec

from ...common.files import PUBLIC, write_file
from ...common.lanes import Array
from ...engines.modelfile import Estimate, Model, Network, described, timestamp
from ...node.agent import Agent
from ...node.continuous import ContinuousAgent, Settled
from ...node.trace import Ended
from ...node.units import Agreement, user_state

# A quiet agent writes a new count of rows ever less often, to spare an SD card.
FIRST_RECOUNT_S, SLOWER, LAST_RECOUNT_S = 10.0, 6, 1800.0


class ModelFile:
    def __init__(self, path: Path, agent: Agent) -> None:
        self.path, self.agent, self.settings = path, agent, agent.settings
        self.completed: Estimate | None = None
        self._settled: Settled | None = None
        self._taken = self._pause_s = 0.0
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            earlier, own = msgspec.json.decode(path.read_bytes(), type=Model), described(self.settings)
            keys = ("run", "parameters", *(("kind", "target", "classes") if earlier.kind else ()))
            if all(getattr(earlier, key) == own[key] for key in keys):
                self.completed = earlier.completed

    def complete(self, ended: Ended, agreement: Agreement | None) -> None:
        """Only an instance with half of its steps or more counts: an agent takes two for each wake."""
        if ended.steps >= self.settings.ticks / self.settings.agents:
            state = self.settings.vector(ended.state)
            state = agreement.user_states(state) if agreement else state
            self.completed = Estimate(ended.instance, self._coefficients(state), timestamp())

    def follow(self) -> bool:
        """Take up the fit of an agent that learns for good. True if it is worth writing."""
        new, old = self.agent.settled if isinstance(self.agent, ContinuousAgent) else None, self._settled
        if not new or new is old:
            return False
        same = old and old.agents == new.agents and (old.estimate == new.estimate).all()
        if old and same and (new.rows == old.rows or time.monotonic() < self._taken + self._pause_s):
            return False
        self._pause_s = min(SLOWER * self._pause_s, LAST_RECOUNT_S) if same else FIRST_RECOUNT_S
        self._settled, self._taken, coefficients = new, time.monotonic(), self._coefficients(new.estimate)
        self.completed = Estimate(0, coefficients, timestamp(), new.rows or None, list(new.agents), True)
        return True

    def write(self) -> None:
        agent = self.agent
        model = Model(
            **described(self.settings),
            agent=agent.id,
            network=self._network(),
            current=Estimate(agent.instance, self._coefficients(agent.estimate)),
            completed=self.completed,
            steps=agent.latest.seq,
            cuts=[link.id for link in agent.links.values() if link.cut],
            finished=agent.finished,
        )
        # A quiet agent may not write again for hours.
        write_file(self.path, msgspec.json.encode(model) + b"\n", PUBLIC, durable=True)

    def _network(self) -> Network | None:
        agreement, settings = self.agent.local.agreement, self.settings
        if not (settings.neural and (scaling := agreement.scaling if agreement else settings.scaling)):
            return None
        images = settings.neural.features > len(scaling.features)
        return Network(settings.objective.parameters, scaling, [] if images else list(scaling.features))

    def _coefficients(self, state: Array) -> list[float]:
        return list(user_state(self.settings.scaling, state).tolist())

"""`model.json`: an agent's model, for programs on the same device."""

import contextlib
from pathlib import Path

import msgspec

from ...common.files import PUBLIC, write_file
from ...common.lanes import floats
from ...engines.modelfile import Estimate, Model, described
from ...node.agent import Agent
from ...node.trace import Ended
from ...node.units import Agreement, parameter_names, user_state


class ModelFile:
    def __init__(self, path: Path, agent: Agent) -> None:
        self.path, self.agent, self.settings = path, agent, agent.settings
        self.parameters = parameter_names(self.settings)
        self.completed: Estimate | None = None
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            earlier = msgspec.json.decode(path.read_bytes(), type=Model)
            if (earlier.run, earlier.parameters) == (self.settings.run, self.parameters):
                self.completed = earlier.completed

    def complete(self, ended: Ended, agreement: Agreement | None) -> None:
        # With no step taken, as while the broker is away, the state is only a random first one.
        if ended.steps:
            self.completed = self._estimate(ended.instance, ended.state, agreement)

    def write(self) -> None:
        agent = self.agent
        model = Model(
            **described(self.settings),
            agent=agent.id,
            current=self._estimate(agent.instance, agent.latest.after, agent.local.agreement),
            completed=self.completed,
            steps=agent.latest.seq,
            cuts=[link.id for link in agent.links.values() if link.cut],
            finished=agent.finished,
        )
        write_file(self.path, msgspec.json.encode(model) + b"\n", PUBLIC)

    def _estimate(self, instance: int, state: bytes, agreement: Agreement | None) -> Estimate:
        values = agreement.user_states(floats(state)) if agreement else floats(state)
        return Estimate(instance, user_state(self.settings.scaling, values).tolist())

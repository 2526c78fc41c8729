"""`model.json`: an agent's model, for programs on the same device."""

import contextlib
from pathlib import Path

import msgspec

from ...common.files import PUBLIC, write_file
from ...common.lanes import floats
from ...node.agent import Agent
from ...node.trace import Ended
from ...scenarios.scaling import parameter_names, user_state


class Estimate(msgspec.Struct):
    instance: int
    estimate: list[float]  # in the user's units


class Model(msgspec.Struct, kw_only=True):
    version: int = 1
    run: str
    agent: str
    parameters: list[str]
    current: Estimate
    completed: Estimate | None  # each instance starts afresh, so this is the one to predict with
    steps: int
    cuts: list[str]
    finished: bool


class ModelFile:
    def __init__(self, path: Path, agent: Agent) -> None:
        self.path, self.agent, self.settings = path, agent, agent.settings
        self.parameters = parameter_names(self.settings.scaling, self.settings.dim)
        self.completed: Estimate | None = None
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            earlier = msgspec.json.decode(path.read_bytes(), type=Model)
            if (earlier.run, earlier.parameters) == (self.settings.run, self.parameters):
                self.completed = earlier.completed

    def complete(self, ended: Ended) -> None:
        # With no step taken, as while the broker is away, the state is only a random first one.
        if ended.steps:
            self.completed = self._estimate(ended.instance, ended.state)

    def write(self) -> None:
        agent = self.agent
        model = Model(
            run=self.settings.run,
            agent=agent.id,
            parameters=self.parameters,
            current=self._estimate(agent.instance, agent.latest.after),
            completed=self.completed,
            steps=agent.latest.seq,
            cuts=[link.id for link in agent.links.values() if link.cut],
            finished=agent.finished,
        )
        write_file(self.path, msgspec.json.encode(model) + b"\n", PUBLIC)

    def _estimate(self, instance: int, state: bytes) -> Estimate:
        return Estimate(instance, user_state(self.settings.scaling, floats(state)).tolist())

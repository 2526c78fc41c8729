"""`history.msgpack`: all that pictures and reports need of a run. Loading it runs no code."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ...common.errors import InputError
from ...common.files import UNREADABLE, unpack
from ...engines.outcome import HISTORY_NUMBERS, Outcome
from ...node.config import AttackerConfig, Scaling, Settings
from ...node.insider import target_of
from ...node.trace import Notice, Readmitted, Scored, Verdict
from ...node.units import standard_state
from ...scenarios.graph import Graph
from ...scenarios.plan import Plan
from .metrics import Accuracy, excess_over_time
from .training import Training, metrics_over_time

VERSION = 1
FILE = "history.msgpack"
MAX_INSTANCES = 800  # the first ones and the last are kept


class History(msgspec.Struct, kw_only=True):
    """States are in the standard units of `settings.scaling`. A large network's are cut short."""

    version: int = VERSION
    settings: Settings
    given_scaling: Scaling | None = None  # what the agents' own settings had there, before they agreed
    agents: list[str]
    edges: np.ndarray
    positions: np.ndarray | None
    honest: np.ndarray  # by agent
    ticks: np.ndarray  # by instance and snapshot, counting on across instances
    states: np.ndarray  # by instance, snapshot, agent and coordinate; NaN while an agent is down
    excess_loss: np.ndarray | None = None  # the honest agents', by instance and snapshot; None for a network
    optimum: np.ndarray | None = None  # by instance; likewise
    target: np.ndarray | None = None  # the first attacker's, by instance
    metrics: dict[str, np.ndarray] = {}  # a network's, by instance and snapshot
    findings: list[tuple[str, Verdict | Scored | Readmitted | Notice]]

    @property
    def graph(self) -> Graph:
        return Graph(self.agents, self.edges, positions=self.positions)

    @property
    def signed_settings(self) -> Settings:
        """Those whose hash the steps carry."""
        return msgspec.structs.replace(self.settings, scaling=self.given_scaling or self.settings.scaling)

    def save(self, folder: Path) -> None:
        (folder / FILE).write_bytes(msgspec.msgpack.encode(self, enc_hook=_pack))


def record_history(plan: Plan, outcome: Outcome, scored: Accuracy | Training) -> History:
    settings, attacker = plan.settings, next(iter(plan.attackers.values()), None)
    kept = np.array([*range(min(settings.instances, MAX_INSTANCES) - 1), settings.instances - 1])
    course: dict[str, Any]
    if isinstance(scored, Training):
        states = outcome.states if len(kept) == settings.instances else outcome.states[kept]
        leading = max(1, HISTORY_NUMBERS // states[..., 0].size)
        course = {"states": states[..., :leading], "metrics": metrics_over_time(plan, states, scored)}
    else:
        course = {
            "states": scored.states[kept],
            "excess_loss": excess_over_time(kept, scored.states[kept], scored),
            "optimum": scored.optimum[kept],
            "target": _targets(attacker, kept, settings.dim, scored) if attacker else None,
        }
    scaling = scored.scaling if isinstance(scored, Training) else scored.pooled.scaling
    return History(
        settings=msgspec.structs.replace(settings, scaling=scaling),
        given_scaling=settings.scaling,
        agents=plan.graph.agents,
        edges=plan.graph.edges,
        positions=plan.graph.positions,
        honest=plan.honest,
        ticks=kept[:, None] * settings.ticks + outcome.ticks,
        findings=outcome.findings,
        **course,
    )


def _targets(attacker: AttackerConfig, instances: np.ndarray, dim: int, accuracy: Accuracy) -> np.ndarray:
    agreement = accuracy.agreement
    targets = np.array([target_of(attacker, instance, dim, agreement) for instance in instances])
    return standard_state(accuracy.pooled.scaling, agreement.user_states(targets) if agreement else targets)


def load_history(folder: Path) -> History:
    try:
        return unpack(
            (folder / FILE).read_bytes(), History, VERSION, folder / FILE, "history", dec_hook=_unpack
        )
    except InputError:
        raise
    except (OSError, ValueError, *UNREADABLE) as error:
        raise InputError(f"{folder / FILE}: cannot be read: {error}") from None


def _pack(array: np.ndarray) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack(_: type, packed: Any) -> np.ndarray:
    kind, shape, data = packed
    return np.frombuffer(data, kind).reshape(shape)

"""What an agent is told. Only the yardsticks of a simulation hear anything of who is malicious.

Traces and bundles store these structs, under the `name` of a field where it has one.
"""

import hashlib
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from ..common import kinds
from ..common.lanes import Array
from .rows import Drawn, Stored
from .terms import Terms


class Part(Struct, frozen=True):
    """A kind by name, with its parameters."""

    kind: str
    parameters: dict[str, Any] = {}

    def build(self, family: type[kinds.K]) -> kinds.K:
        return kinds.build(family, self.kind, self.parameters)


class Scaling(Struct, frozen=True):
    """How a table's columns, or an image's channels, become working units: (value − centre) / scale."""

    features: tuple[str, ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]
    target: str
    target_centre: float = 0.0
    target_scale: float = 1.0
    intercept: bool = True  # a column of ones follows the features, and parameters have user units


class Agreeing(Struct, frozen=True):
    """What the agents of a table agree on among themselves, beside the scaling and the rows' weight."""

    committee: tuple[str, ...]  # the agents whose summaries count
    step: bool
    metric: bool
    renews: bool  # the metric follows the curvature as the states move
    wary: bool  # no summary may shape the metric more than a usual one does


class Continuous(Struct, frozen=True):
    """The agents keep one model as rows arrive, and go quiet when it has settled."""

    members: tuple[str, ...]  # the agents whose presence all follow: the committee
    span: int  # at least the graph's diameter


class Neural(Struct, frozen=True):
    """The agents train a network. States are float32, and a step holds only the one that it ends on."""

    features: int  # the values in a row
    seed: int | None  # of the initialisation that all share; None: each draws its own from `start`


class Settings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What all agents of a run share. Every step carries its hash.

    Defaults stay out of the hash, so a new field keeps stored proofs valid, and no default may change.
    """

    run: str
    agents: int
    graph: bytes  # a hash of the agents and their links
    instances: int  # 0: for good
    ticks: int
    wake_ms: float
    dim: int
    terms: Terms
    start: tuple[float, float]  # each coordinate of a first state lies in this range
    objective: Part
    weight: float  # of one row's loss in an agent's objective
    batch: int = 0  # rows per gradient; 0: all
    scaling: Scaling | None = None  # of the rows as agents hold them; with `agreeing`, it changes nothing
    classes: tuple[str, ...] = ()  # the target's labels
    categories: dict[str, tuple[str, ...]] = {}  # each text column's levels
    agreeing: Agreeing | None = None
    continuous: Continuous | None = None
    neural: Neural | None = None
    synchronous: bool = False  # all agents step at once, each mixing with all its neighbours
    stated: int = 0  # numbers that each step states about itself
    degree: int = 0  # the most neighbours of any agent, where that bounds a flow report
    trust: tuple[str, ...] = ()  # the agents that `guard` never holds back
    optimiser: Part | None = None  # None: `dps`
    defence: str | tuple[str, ...] = "none"  # the kinds that act; other detectors only report
    defences: tuple[Part, ...] = ()  # those of them that are a `Defence` of the user's, or have parameters
    metric: bytes = b""  # a dim × dim matrix in which `guard` measures pulls; empty: the identity
    cuts: bool = True  # False: the defence only reports
    audits: bool = False  # steps are signed and checked
    aggregator: Part | None = None
    screens: bool = False  # the aggregation rule only lowers the partner's share
    knows_count: bool = False  # it is told how many neighbours attack
    in_metric: bool = False  # it measures in `metric`
    window: int = 1
    observe: int = 1  # the coordinates that detectors see
    expire: int = 0  # ticks until a cut made on suspicion ends; 0: never
    keys: dict[str, bytes] = {}  # public signing keys; none in a simulation

    @property
    def dtype(self) -> type:
        return np.float32 if self.neural else np.float64

    @property
    def state_bytes(self) -> int:
        return self.dim * (4 if self.neural else 8)

    def vector(self, state: bytes) -> Array:
        return np.frombuffer(state, self.dtype)

    def packed(self, state: Array) -> bytes:
        return np.asarray(state, self.dtype).tobytes()

    def digest(self) -> bytes:
        return hashlib.sha256(msgspec.msgpack.encode(self, order="deterministic")).digest()


def stamp(digest: bytes, neighbours: tuple[str, ...]) -> bytes:
    """The `settings` field of an agent's messages. By signing it, the agent admits to what it was held to."""
    return hashlib.sha256(digest + msgspec.msgpack.encode(neighbours)).digest()[:16]


class Calibration(Struct, frozen=True):
    """A detector, with one agent's thresholds for it."""

    detector: Part
    nd_threshold: float
    nl_threshold: float
    model: bytes = b""
    learning: bool = False  # gossip learning has yet to give the model and the thresholds


class AgentInfo(Struct, frozen=True):
    """An agent's place in a run: all that is needed to judge its neighbours, and nothing private."""

    id: str
    neighbours: dict[str, tuple[str, ...]]  # each with its own neighbours
    settings: Settings
    calibrations: tuple[Calibration, ...] = ()
    known_attackers: tuple[str, ...] = field(default=(), name="shunned")  # told to the oracle alone
    attacking: int = 0  # of its neighbours, told only under `knows_count`

    def within_two(self) -> list[str]:
        """The other agents that are at most two links away."""
        near = dict.fromkeys(other for agent, theirs in self.neighbours.items() for other in (agent, *theirs))
        return [agent for agent in near if agent != self.id]


Merge = Literal["robust", "mean"]
Poison = Literal["flipped", "noise", "zeros", "creep"]


class Learning(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A scenario's `[learning]` table. All but `mode` concern gossip only."""

    mode: Literal["central", "gossip"] = "central"
    samples: Annotated[int, Meta(ge=4, le=100_000)] = 200  # that each agent trains on
    rounds: Annotated[int, Meta(ge=1, le=1_000_000)] = 150  # an agent takes one at each wake
    merge: Merge = "robust"


class TrainingData(Struct, frozen=True):
    """What one agent learns one detector from. It never leaves that agent."""

    detector: str
    learning: Learning
    false_alarm: float
    samples: bytes
    held_out: bytes  # for the thresholds


class AttackerConfig(Struct, frozen=True):
    """What makes an agent malicious."""

    attack: Part
    start: int
    target: tuple[float, ...] | None  # in the units of `Settings.scaling`; None: drawn for each instance
    target_key: int
    noise_key: int
    decay: float  # λ
    accomplices: tuple[str, ...] = ()
    theirs: tuple[int, ...] = ()  # how many accomplices each of those has
    weights: Poison | None = None  # what it sends in gossip learning; None: honest weights
    omniscient: bool = False  # a simulation shows it every honest agent


class AgentConfig(Struct, frozen=True):
    info: AgentInfo = field(name="post")
    rows: Stored | Drawn
    key: int  # of the agent's own random stream
    attacker: AttackerConfig | None = field(default=None, name="plot")
    training_data: tuple[TrainingData, ...] = field(default=(), name="lessons")

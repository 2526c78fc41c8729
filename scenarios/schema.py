"""The keys of a scenario file. docs/scenarios.md is their reference."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from ..broker.network import Fault, Network
from ..node.config import Learning, Poison
from .readers.options import LogSource

VERSION = 1
MAX_DIM = 1_000_000

Number = Annotated[float, Meta(ge=-1e100, le=1e100)]
Positive = Annotated[float, Meta(gt=0, le=1e100)]
NonNegative = Annotated[float, Meta(ge=0, le=1e100)]
Whole = Annotated[int, Meta(ge=0, le=10**12)]
Counting = Annotated[int, Meta(ge=1, le=10**12)]


class Section(Struct, frozen=True, kw_only=True):
    """A table that names a kind. Keys that are not its own are that kind's parameters."""

    parameters: dict[str, Any] = {}


class TopologySection(Section, frozen=True, kw_only=True):
    kind: str = "torus"


class Arrivals(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a table's rows reach the agents during a simulated run, each agent's in their order."""

    part: Annotated[float, Meta(gt=0, le=1)] = 0.9  # the others are there from the start
    until: Whole = 0  # the tick of the last delivery; 0: half way
    deliveries: Annotated[int, Meta(ge=1, le=10**6)] = 20
    drift: Number = 0.0  # what has been added to the target by each agent's last row


class ProblemSection(LogSource, frozen=True, kw_only=True):
    kind: Literal["least-squares", "table"] = "least-squares"
    dim: Annotated[int, Meta(ge=1, le=MAX_DIM)] = 2
    noise: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    model: str = "linear"
    parameters: dict[str, Any] = field(default_factory=dict)  # the model's
    batch: Whole | None = None  # None, here and below: what suits the model
    holdout: Annotated[float, Meta(ge=0, lt=1)] | None = None
    dirichlet: Annotated[float, Meta(ge=1e-3, le=1e6)] | None = None
    metrics: tuple[str, ...] = ()
    step: tuple[Positive, Positive] | None = None
    box: Positive | None = None
    start: tuple[Number, Number] | None = None
    local: str | None = None
    public: dict[str, Any] = field(default_factory=dict)
    arrivals: Arrivals | None = None


class AttackerSection(Section, frozen=True, kw_only=True):
    agents: tuple[str, ...] = ("1",)
    count: Whole | None = None  # of agents to draw, in place of `agents`
    kind: str = "stubborn"
    omniscient: bool = False
    start: Whole = 0
    target: tuple[Number, ...] | None = None
    weights: Poison | None = None


class OptimiserSection(Section, frozen=True, kw_only=True):
    kind: str | None = None  # None: the one that suits the problem


class DefenceSection(Section, frozen=True, kw_only=True):
    kind: str | tuple[str, ...] = "guard"  # several are stacked
    action: Literal["cut", "alert"] = "cut"
    watch: tuple[str, ...] = ()
    models: dict[str, str] = {}  # the model file of each watched detector that has one
    window: Annotated[int, Meta(ge=1, le=1000)] = 1
    false_alarm: Annotated[float, Meta(ge=1e-4, le=0.5)] = 0.01
    observe: Counting = 16
    expire: Whole = 0
    knows_count: bool = False
    in_metric: bool = False
    trust: tuple[str, ...] = ()
    budget: Positive | None = None  # a ceiling on the limit that the agents set
    budget_surge: NonNegative = 0.0
    budget_fade: Positive = 1.0
    flow: Positive | None = None


class Scenario(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    name: str = "scenario"
    seed: Annotated[int, Meta(ge=0)] = 1
    instances: Annotated[int, Meta(ge=0, le=10**7)] = 1  # 0: for good, on a fleet
    ticks: Counting | None = None
    topology: TopologySection = TopologySection()
    problem: ProblemSection = ProblemSection()
    optimiser: OptimiserSection = OptimiserSection()
    attacker: tuple[AttackerSection, ...] = ()
    defence: DefenceSection = DefenceSection()
    learning: Learning = Learning()
    network: Network = Network()
    fault: tuple[Fault, ...] = ()

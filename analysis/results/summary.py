"""`summary.json`: a run's verdicts, and its fit beside the right answer. It holds no timing and no path."""

from typing import Literal

import msgspec
from msgspec import Struct

VERSION = 1

Status = Literal["converged", "settled", "trained", "not converged", "diverged", "unknown"]


class Entry(Struct):
    by: str
    agent: str
    tick: int
    reason: str
    detector: str = ""


class Tally(Struct):
    decisions: int
    alarms: int  # in which ND fired


class Score(Struct):
    """An agent's first decision with a detector, or its first that named someone."""

    by: str
    detector: str
    tick: int
    nd: float
    nd_threshold: float
    nl: dict[str, float]
    nl_threshold: float


class Suspect(Struct):
    agent: str
    accusers: list[str]
    verdicts: int
    proved: bool


class Summary(Struct, kw_only=True):
    """Fields that need the scenario are None after the replay of a lone trace."""

    version: int = VERSION
    name: str = ""
    seed: int | None = None
    instances: int = 1
    defence: str = ""
    optimiser: str = ""
    status: Status = "unknown"
    agents: list[str]
    attackers: list[str] | None = None
    cuts: list[Entry] = []
    alerts: list[Entry] = []
    readmissions: list[Entry] = []
    false_cuts: int | None = None
    missed: int | None = None
    split: bool | None = None  # the honest agents no longer form one connected graph
    held_back: list[str] = []  # by the limit, at the end
    suspects: list[Suspect] = []  # the most suspect first
    detectors: dict[str, Tally] = {}
    scores: list[Score] = []
    parameters: list[str] = []
    estimate: list[float] | None = None
    optimum: list[float] | None = None
    uncertainties: list[float | None] = []  # the standard error of each of the optimum's coefficients
    standard_errors: float | None = None  # between the optimum and the worst honest agent
    metrics: dict[str, float] = {}
    scored_on: Literal["held-out", "training"] = "held-out"  # rows
    error: float | None = None
    excess_loss: float | None = None
    updates: int = 0
    notes: list[str] = []

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"

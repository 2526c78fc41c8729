"""`model.json`: a fitted model in the user's units, as a run's folder and a device's both hold it."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from ..common.kinds import label
from ..node.config import Scaling, Settings
from ..node.units import parameter_names

VERSION = 1
FILE = "model.json"


class Estimate(msgspec.Struct, omit_defaults=True):
    instance: int
    estimate: list[float]
    time: str | None = None
    rows: int | None = None
    agents: list[str] | None = None  # whose rows these are
    settled: bool | None = None  # they agree, and have stopped moving


class Network(msgspec.Struct):
    """What it takes to predict with a network's weights."""

    parameters: dict[str, Any]  # of its kind
    scaling: Scaling
    columns: list[str]  # the name of each value in a row; none for images that came as arrays


class Model(msgspec.Struct, kw_only=True):
    version: int = VERSION
    run: str
    agent: str  # empty for a run's, which is the honest agents' mean
    kind: str = ""
    target: str = ""
    classes: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = {}
    parameters: list[str]
    network: Network | None = None
    status: str = "unknown"  # a run's; no device can know it
    current: Estimate
    completed: Estimate | None  # the one to predict with
    steps: int
    cuts: list[str]
    finished: bool


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def described(settings: Settings) -> dict[str, Any]:
    """The fields of a `Model` that say what its numbers mean."""
    return {
        "run": settings.run,
        "kind": label(settings.objective.kind),
        "target": settings.scaling.target if settings.scaling else "",
        "classes": settings.classes,
        "categories": settings.categories,
        "parameters": parameter_names(settings),
    }

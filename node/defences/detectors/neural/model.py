"""A trained detector, as one safetensors file: its weights, and a card that says what it was trained for."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from .....common.errors import InputError

VERSION = 1
KEY = "gossipguard"
Floats = NDArray[np.float32]


class Calibrated(msgspec.Struct, frozen=True):
    """Each agent's thresholds. They hold only for the rehearsal with this hash."""

    rehearsal: str
    nd: list[float]
    nl: list[float]


class Card(msgspec.Struct, frozen=True, kw_only=True):
    version: int = VERSION
    detector: str
    ticks: int
    frames: int
    window: int
    observe: int
    scale: Annotated[float, msgspec.Meta(gt=0)]  # a typical input's size
    trained_on: dict[str, Any] = {}  # for the reader
    thresholds: Calibrated | None = None


class Model(NamedTuple):
    card: Card
    weights: dict[str, Floats]

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self.weights, {KEY: msgspec.json.encode(self.card).decode()})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        try:
            weights = safetensors.numpy.load(data)
            # The library reads metadata only from a path. The header is JSON, after its length.
            header = msgspec.json.decode(data[8 : 8 + int.from_bytes(data[:8], "little")])
            fields = msgspec.json.decode(header["__metadata__"][KEY], type=dict)
            if fields["version"] != VERSION:
                raise InputError(f"model version {fields['version']!r} needs a newer gossipguard")
            return cls(msgspec.convert(fields, Card), weights)
        except (safetensors.SafetensorError, msgspec.DecodeError, KeyError, TypeError, RecursionError):
            raise InputError("not a model from `gossipguard train`") from None

    def with_card(self, **changes: Any) -> "Model":
        return self._replace(card=msgspec.structs.replace(self.card, **changes))

"""What an agent needs to carry on after a restart."""

import io
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from ..common.errors import RunError
from ..common.kinds import Stateful
from .config import Settings
from .messages import Count, is_state
from .stack import Stack
from .trace import Verdict

VERSION = 1


class Checkpoint(msgspec.Struct, tag="gossipguard checkpoint", tag_field="format"):
    version: int
    run: str
    instance: Count
    elapsed: float  # ticks into the instance
    seq: Count
    state: bytes
    cuts: list[Verdict]  # their ticks count back from the checkpoint
    readmitted: list[str] = msgspec.field(name="pardoned")
    memories: dict[str, bytes] = {}  # of the optimiser and the defences that keep any
    negotiated: bytes = b""  # the declarations that it holds, and the agreement that its state is in
    epoch: Count = 0  # the highest that it has used

    @classmethod
    def take(cls, now: float, defences: Stack, optimiser: Stateful, **place: Any) -> "Checkpoint":
        """`place` gives the fields that only the agent knows."""
        shared, parts = defences.neighbourhood, _parts(defences, optimiser)
        links = shared.links.values()
        return cls(
            VERSION,
            shared.settings.run,
            seq=max(shared.latest.seq, 0),
            state=shared.latest.after,
            cuts=[replace(link.cut, tick=link.cut.tick - now) for link in links if link.cut],
            readmitted=[link.id for link in links if link.readmitted],
            memories={name: pack_memory(part.memory, name) for name, part in parts if part.memory},
            **place,
        )

    def restore(self, now: float, defences: Stack, optimiser: Stateful) -> None:
        """The cuts and the memories, which hold in any instance."""
        shared = defences.neighbourhood
        for link in shared.links.values():
            link.readmitted = link.id in self.readmitted
        for cut in self.cuts:
            if cut.agent in shared.links:
                shared.enforce(replace(cut, tick=cut.tick + now))
        for name, part in _parts(defences, optimiser):
            part.memory = unpack_memory(self.memories[name]) if name in self.memories else {}

    def suits(self, settings: Settings) -> bool:
        """Whether there is something to go on from. The settings may have changed since."""
        return bool((self.seq or self.negotiated) and (not self.state or is_state(self.state, settings)))


def _parts(defences: Stack, optimiser: Stateful) -> list[tuple[str, Stateful]]:
    return [(type(optimiser).__name__, optimiser), *defences.named.items()]


def pack_memory(memory: dict[str, Any], owner: str) -> bytes:
    try:
        return msgspec.msgpack.encode(memory, enc_hook=_pack_array)
    except (TypeError, ValueError, OverflowError):
        raise RunError(f"{owner}.memory may hold only numbers, text, arrays, lists and dicts") from None


def unpack_memory(data: bytes) -> dict[str, Any]:
    return msgspec.msgpack.decode(data, type=dict, ext_hook=lambda _, array: np.load(io.BytesIO(array))[()])


def _pack_array(array: Any) -> msgspec.msgpack.Ext:
    np.save(file := io.BytesIO(), array, allow_pickle=False)
    return msgspec.msgpack.Ext(0, file.getvalue())

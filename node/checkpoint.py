"""What an agent needs to carry on after a restart."""

import io
from typing import Any

import msgspec
import numpy as np

from ..common.errors import RunError
from .messages import Count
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

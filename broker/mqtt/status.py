"""What an agent tells the monitor. No other agent reads it, and only a proof in it can be trusted."""

from typing import Annotated

import msgspec

from ...node.messages import Count
from ...node.trace import Scored, Verdict
from ...node.units import Agreement

HEARTBEAT_S, QUIET_HEARTBEAT_S = 2.0, 10.0
MAX_WORDS = 400  # characters
Words = Annotated[str, msgspec.Meta(max_length=MAX_WORDS)]


class RowStatus(msgspec.Struct, frozen=True, omit_defaults=True):
    """How a device's own log stands."""

    rows: Count = 0
    age_s: Count = 0  # of the newest
    skipped: Count = 0  # lines, in the files that it reads
    last_skipped: Words = ""
    set_aside: Count = 0  # rows with a wild reading
    last_wild: Words = ""
    trouble: Words = ""  # why it cannot be read


class Completed(msgspec.Struct, array_like=True):
    """The model that a device predicts with, in the table's units."""

    estimate: list[float]
    time: Words | None
    rows: Count | None
    agents: Count


class Heartbeat(msgspec.Struct, tag="heartbeat 1", omit_defaults=True):
    who: str
    tick: float  # on the agent's own clock, which restarts with it
    instance: Count
    epoch: Count
    seq: Count
    state: bytes  # empty while it waits for the start
    finished: bool
    cuts: list[str]  # the neighbours whose links are cut now
    scores: list[Scored]  # each detector's latest decision
    dropped: Count  # messages that were malformed, forged or of another run
    agreement: Agreement | None = None  # that `state` is in
    settings: bytes = b""  # as in its other messages
    process: Count = 0  # drawn at each start
    every_s: Annotated[float, msgspec.Meta(ge=HEARTBEAT_S, le=QUIET_HEARTBEAT_S)] = HEARTBEAT_S
    mixing: list[str] | None = None  # the neighbours that it hears, in its own instance and units
    settled: bool = False
    held_back: list[str] = []  # of itself and its neighbours
    model: Completed | None = None
    rows: RowStatus | None = None
    unwritable: Annotated[list[Words], msgspec.Meta(max_length=8)] = []  # each with the cause


class Report(msgspec.Struct, tag="report 1"):
    """A standing cut or the latest alert on a neighbour, repeated after each heartbeat."""

    who: str
    verdict: Verdict


_decoder: msgspec.msgpack.Decoder[Heartbeat | Report] = msgspec.msgpack.Decoder(Heartbeat | Report)


def decode_status(payload: bytes) -> Heartbeat | Report:
    """Raises ValueError for anything else."""
    try:
        return _decoder.decode(payload)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None

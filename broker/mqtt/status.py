"""What an agent tells the monitor. No other agent reads it, and only a proof in it can be trusted."""

import msgspec

from ...node.messages import Count
from ...node.trace import Scored, Verdict
from ...node.units import Agreement

HEARTBEAT_S = 2.0


class Heartbeat(msgspec.Struct, tag="heartbeat 1"):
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

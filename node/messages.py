"""What agents send each other, and its MessagePack form. States are little-endian float64 bytes."""

import math
from typing import Annotated

import msgspec
import numpy as np

from .config import Settings
from .terms import HALF, LARGEST, STATED

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]


class Envelope(msgspec.Struct, frozen=True, array_like=True, gc=False):
    run: str
    settings: bytes  # a hash of the public settings and the sender's neighbours
    who: str


class Step(Envelope, frozen=True, tag=0):
    """One step: `before` was mixed with the partner's state, and descending gave `after`.

    A step without a partner was taken alone. One without a `partner_state` only announces a first state.
    """

    instance: Count
    epoch: Count
    seq: Count
    before: bytes
    after: bytes
    partner: str | None = None
    partner_epoch: Count = 0
    partner_seq: Count = 0
    partner_state: bytes = b""
    share: float = 0.0  # the weight of the partner's state
    opens: bool = False
    receipt: bytes = b""  # shows that the partner published that state
    signature: bytes = b""
    agreement: int = 0  # the id of the one whose units the states are in
    stated: bytes = b""  # float64 numbers that the step was taken with: see terms.py


class Ask(Envelope, frozen=True, tag=1):
    """Asks a neighbour to publish its latest step again."""

    of: str


class Accusation(Envelope, frozen=True, tag=2):
    """Signed steps of the accused that no honest agent could have taken."""

    accused: str
    steps: Annotated[tuple[Step, ...], msgspec.Meta(min_length=1, max_length=2)]


class Weights(Envelope, frozen=True, tag=3):
    """A detector's weights, for one neighbour to merge."""

    to: str
    detector: str
    values: bytes


class Declaration(Envelope, frozen=True, tag=4):
    """A summary of `author`'s rows, which `who` passes on."""

    instance: Count
    author: str
    round: Count
    summary: bytes
    signature: bytes = b""  # the author's


class Request(Envelope, frozen=True, tag=5):
    """Asks the neighbours for the declarations that they hold beyond these."""

    instance: Count
    held: tuple[bytes, ...]  # hashes


class FlowReport(Envelope, frozen=True, tag=6):
    """What an agent lately took over each link. Its neighbours and theirs hear it."""

    instance: Count
    agreement: int
    neighbours: tuple[str, ...]
    need: float  # the length of its mean gradient
    jitter: float  # and the usual length of a single one
    weight: float  # below 1 if it holds itself back
    flows: bytes  # for each neighbour, the lasting pull and the mean gap between the states
    signature: bytes = b""


class Presence(Envelope, frozen=True, tag=7):
    """An agent that learns for good tells its neighbours that it is there, and how things stand."""

    agreement: int
    calm: Count  # 0 until it has settled, and then one more than its neighbours' least
    hops: tuple[Count, ...]  # to each member
    rows: tuple[Count, ...]  # of each


Message = Step | Ask | Accusation | Weights | Declaration | Request | FlowReport | Presence
UNHEARD = Step("", b"", "", 0, -1, -1, b"", b"")  # stands for the latest step before there is one

encode = msgspec.msgpack.Encoder().encode
_decoder: msgspec.msgpack.Decoder[Message] = msgspec.msgpack.Decoder(Message)


def decode(payload: bytes) -> Message:
    """Raises ValueError for anything that is not a message."""
    try:
        return _decoder.decode(payload)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def signed_form(step: Step) -> bytes:
    """A step that leaves its last two fields unused is signed without them, as in version 1 proofs."""
    data = encode(step)
    return data if step.stated or step.agreement else b"\xdc\x00\x11" + data[3:-3]


def well_formed(step: Step, settings: Settings) -> bool:
    """Whether a step's fields agree, and its states have the right length and lie inside X."""
    dim, stated = settings.dim, step.stated
    if not step.partner_state:
        consistent = step.partner is None and step.before == step.after
    else:
        consistent = step.seq > 0 and len(step.partner_state) == 8 * dim
    return bool(
        consistent
        and 0 <= step.share <= (0 if step.partner is None else HALF)
        and len(step.before) == len(step.after) == 8 * dim
        and inside(step.before + step.after + step.partner_state, settings.terms.box)
        and len(stated) == 8 * settings.stated
        and (
            not stated
            or (inside(stated, LARGEST) and min(memoryview(stated).cast("d")[:STATED]) >= 1 / LARGEST)
        )
    )


def inside(states: bytes, box: float) -> bool:
    # For a few numbers, their length settles it ten times sooner than NumPy does.
    if len(states) <= 1024 and math.hypot(*memoryview(states).cast("d")) <= box:
        return True
    return bool(np.maximum.reduce(np.abs(np.frombuffer(states))) <= box)

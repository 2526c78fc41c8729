"""What agents send each other, and its MessagePack form. States are little-endian bytes."""

import math
from typing import Annotated

import msgspec
import numpy as np

from .config import Settings
from .terms import HALF, LARGEST, STATED

Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
DIGEST_BYTES = 33  # odd, so that no state has this length


class Envelope(msgspec.Struct, frozen=True, array_like=True, gc=False):
    run: str
    settings: bytes  # a hash of the public settings and the sender's neighbours
    who: str


class Step(Envelope, frozen=True, tag=0):
    """One step: `before` was mixed with the partner's state, and descending gave `after`.

    A step without a partner was taken alone. One without a `partner_state` only announces a first state.
    A network's step holds only `after`, and names the other two states by their digests.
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
    digest: bytes = b""  # of a network's `after`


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
    """Without the empty `digest`, and without two more unused fields, as in version 1 proofs."""
    data = encode(step)
    return b"\xdc\x00\x13" + data[3:-2] if step.stated or step.agreement else b"\xdc\x00\x11" + data[3:-5]


def outline(step: Step) -> Step:
    """A network's step with no state left in it. Its signature covers this form."""
    return msgspec.structs.replace(step, after=step.digest, digest=b"") if step.digest else step


def well_formed(step: Step, settings: Settings, exhibit: bool = False) -> bool:
    """Whether a step's fields agree, and its states have the right length and lie inside X.

    As an `exhibit` of a proof, a network's step may give any of its states whole or by its digest.
    """
    if not step.partner_state:
        consistent = step.partner is None and step.before == (step.digest or step.after)
    else:
        consistent = step.seq > 0
    if not (consistent and 0 <= step.share <= (0 if step.partner is None else HALF)):
        return False
    return _has_digests(step, settings, exhibit) if settings.neural else _has_states(step, settings)


def _has_digests(step: Step, settings: Settings, exhibit: bool) -> bool:
    states = step.after, step.before, step.partner_state or step.before
    whole = [state for state in states if len(state) != DIGEST_BYTES]
    return (
        (exhibit or (whole == [step.after] and len(step.digest) == DIGEST_BYTES))
        and not step.stated
        and all(is_state(state, settings) for state in whole)
    )


def _has_states(step: Step, settings: Settings) -> bool:
    size, stated = 8 * settings.dim, step.stated
    return bool(
        not step.digest
        and len(step.before) == len(step.after) == size
        and len(step.partner_state) in (0, size)
        and inside(step.before + step.after + step.partner_state, settings.terms.box)
        and len(stated) == 8 * settings.stated
        and (
            not stated
            or (inside(stated, LARGEST) and min(memoryview(stated).cast("d")[:STATED]) >= 1 / LARGEST)
        )
    )


def has_size(step: Step, settings: Settings) -> bool:
    """A first check on a stranger's proof, before anything of the settings' size is allocated."""
    return bool(settings.neural) or len(step.after) == settings.state_bytes


def is_state(state: bytes, settings: Settings) -> bool:
    if len(state) != settings.state_bytes:
        return False
    values, box = settings.vector(state), settings.terms.box
    return bool(-box <= values.min() and values.max() <= box)


def inside(states: bytes, box: float) -> bool:
    # For a few numbers, their length settles it ten times sooner than NumPy does.
    if len(states) <= 1024 and math.hypot(*memoryview(states).cast("d")) <= box:
        return True
    return bool(np.maximum.reduce(np.abs(np.frombuffer(states))) <= box)

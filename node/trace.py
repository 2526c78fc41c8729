"""An agent's trace: a header, then records, as MessagePack objects one after another."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

import msgspec

from ..common.errors import InputError
from ..common.files import UNREADABLE, unpack
from .config import AgentInfo, Calibration, Settings
from .messages import Accusation, Step, encode
from .units import Agreement

VERSION = 2
MAX_RECORD_BYTES = 64 * 2**20
CHUNK_BYTES = 2**18
MAX_OUTLINES = 100_000  # in all the traces of a run that trains a network
AUDIT, ORACLE = "audit", "oracle"
CERTAIN = (AUDIT, ORACLE)  # the verdicts of any other detector are suspicions


class Header(msgspec.Struct, tag="gossipguard trace", tag_field="format"):
    version: int
    info: AgentInfo = msgspec.field(name="post")


class Event(msgspec.Struct, array_like=True, gc=False):
    tick: float


class Began(Event, tag=0):
    """An instance began, `elapsed` ticks ago if the agent is resuming it."""

    instance: int
    elapsed: float = 0.0


class Took(Event, tag=1):
    step: Step


class Heard(Event, tag=2):
    message: Step | Accusation


class Ended(Event, tag=3):
    instance: int
    state: bytes
    steps: int  # taken in this instance since the process started


class Verdict(Event, tag=4):
    """A cut, or an alert. A proof has its steps; a suspicion has none."""

    agent: str
    detector: str
    cut: bool
    reason: str
    steps: tuple[Step, ...] = ()


class Scored(Event, tag=5):
    """One decision of a statistical detector. Larger scores are more suspicious."""

    detector: str
    nd: float
    nd_threshold: float
    nl: dict[str, float]
    nl_threshold: float


class Readmitted(Event, tag=6):
    agent: str
    by_operator: bool

    @property
    def reason(self) -> str:
        return "an operator readmitted it" if self.by_operator else "its cut on suspicion expired"


class Notice(Event, tag=7):
    """Something an operator should know that accuses nobody."""

    text: str


class Learned(Event, tag=8):
    """Gossip learning began, or gave the model and thresholds that the agent now detects with."""

    calibration: Calibration


class Agreed(Event, tag=9):
    """The states that follow are in this agreement's working units."""

    agreement: Agreement


class HeldBack(Event, tag=10):
    """The agents that the limit held back as an instance ended, of this one and its neighbours."""

    instance: int
    agents: tuple[str, ...]


Record = Began | Took | Heard | Ended | Verdict | Scored | Readmitted | Notice | Learned | Agreed | HeldBack

_records = msgspec.msgpack.Decoder(list[Record])


def without_steps(records: list[Record]) -> list[Record]:
    return [record for record in records if type(record) is not Heard and type(record) is not Took]


def outline_stride(settings: Settings) -> int:
    """Of a network's steps, one in so many is recorded. A wake gives two."""
    return 1 + 2 * settings.instances * settings.ticks // MAX_OUTLINES


def header_bytes(info: AgentInfo) -> bytes:
    return encode(Header(VERSION, info))


def record_bytes(records: Sequence[Record]) -> bytes:
    # One call for the whole list is several times faster; only its array header has to go.
    return encode(records)[1 if len(records) < 16 else 3 if len(records) < 2**16 else 5 :]


def read(source: BinaryIO, name: str) -> tuple[AgentInfo, Iterator[list[Record]]]:
    """A trace's header, and its records in batches. A torn last record is left out."""
    chunks = _whole_objects(source, name)
    try:
        info = unpack(next(chunks)[1], Header, VERSION, name, "trace").info
    except (StopIteration, *UNREADABLE):
        raise InputError(f"{name}: not a gossipguard trace") from None
    return info, _batches(chunks, name)


def _batches(chunks: Iterator[tuple[int, bytes]], name: str) -> Iterator[list[Record]]:
    for count, data in chunks:
        try:
            yield _records.decode(b"\xdd" + count.to_bytes(4) + data)
        except UNREADABLE as error:
            raise InputError(f"{name}: a record is damaged: {error}") from None


def _whole_objects(source: BinaryIO, name: str) -> Iterator[tuple[int, bytes]]:
    """Runs of complete objects with their count; the first run is the header alone."""
    import msgpack

    scanner = msgpack.Unpacker(max_buffer_size=MAX_RECORD_BYTES)
    pending, start = b"", 0
    while chunk := source.read(CHUNK_BYTES):
        pending += chunk
        count, end = 0, start
        try:
            scanner.feed(chunk)
            while True:
                scanner.skip()
                count, end = count + 1, scanner.tell()
                if not start:
                    yield 1, pending[:end]
                    pending, start, count = pending[end:], end, 0
        except msgpack.OutOfData:
            pass
        except (msgpack.UnpackException, ValueError):
            raise InputError(f"{name}: the trace is damaged after byte {end}") from None
        if count:
            yield count, pending[: end - start]
            pending, start = pending[end - start :], end

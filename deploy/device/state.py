"""A device's state folder: its checkpoint, its epoch and the operator's requests."""

import math
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import structlog

from ...common.errors import InputError
from ...common.files import PUBLIC, UNREADABLE, unpack, write_file
from ...common.ids import slug
from ...node import checkpoint
from ...node.checkpoint import Checkpoint

EPOCH_RANDOM_BITS = 16
LAST_EPOCH = 2**52

log = structlog.get_logger()


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.failing: dict[str, str] = {}  # what cannot be written, and why

    @contextmanager
    def writing(self, what: str) -> Iterator[None]:
        """A full or failing disk is reported once, and does not stop the gossip."""
        try:
            yield
        except OSError as error:
            if what not in self.failing:
                self.failing[what] = str(error.strerror).lower()
                log.error(
                    f"cannot write the {what}; carrying on", folder=str(self.path), cause=error.strerror
                )
        else:
            if what in self.failing:
                del self.failing[what]
                log.info(f"the {what} is written again")

    def next_epoch(self, used: int = 0) -> int:
        """An epoch above all earlier ones, on disk before its first use. `used` is the checkpoint's.

        The disk may have been restored from an old image, and the clock may be wrong. Either one alone keeps
        epochs rising. If both fail, the random bits still keep the agent from contradicting itself.
        """
        path = self.path / "epoch"
        stored = int.from_bytes(_checked(path.read_bytes()) or b"") if path.is_file() else 0
        stored = max(stored, used + 2**EPOCH_RANDOM_BITS)  # an agent that learns for good counts on from it
        moment = max(
            (stored >> EPOCH_RANDOM_BITS) + 1, min(int(10 * time.time()), LAST_EPOCH >> EPOCH_RANDOM_BITS)
        )
        epoch = moment << EPOCH_RANDOM_BITS | secrets.randbits(EPOCH_RANDOM_BITS)
        with self.writing("epoch"):
            write_file(path, _with_checksum(epoch.to_bytes(8)), durable=True)
        return epoch

    def save(self, saved: Checkpoint) -> None:
        with self.writing("checkpoint"):
            write_file(self.path / "checkpoint", _with_checksum(msgspec.msgpack.encode(saved)), durable=True)

    def load(self, run: str) -> Checkpoint | None:
        path = self.path / "checkpoint"
        if not path.exists():
            return None
        saved = parse_checkpoint(path.read_bytes(), str(path))
        if not saved:
            log.error(
                "the checkpoint is damaged: starting afresh, without its cuts", kept_as=f"{path}.damaged"
            )
            with self.writing("checkpoint"):
                path.replace(f"{path}.damaged")
        elif saved.run != run:
            raise InputError(
                f"{path}: belongs to the run {saved.run}, not {run}. Choose another --state folder"
            )
        return saved

    def checkpoint_age_s(self) -> float:
        """By the wall clock, so only a hint."""
        return max(0.0, time.time() - (self.path / "checkpoint").stat().st_mtime)

    def header(self) -> str:
        """That of the device's log. A logger may write it once, into a file that is rotated away."""
        path = self.path / "header"
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    def keep_header(self, header: str) -> None:
        if header != self.header():
            with self.writing("header"):
                write_file(self.path / "header", header.encode(), durable=True)

    def request_readmission(self, agent: str) -> None:
        write_file(self._request(agent), b"", PUBLIC)

    def wants_readmitted(self, agent: str) -> bool:
        return self._request(agent).exists()

    def settle_readmission(self, agent: str) -> None:
        with self.writing("readmission"):
            self._request(agent).unlink()

    def _request(self, agent: str) -> Path:
        return self.path / f"readmit-{slug(agent)}"


def parse_checkpoint(data: bytes, name: str) -> Checkpoint | None:
    """None if it is damaged."""
    try:
        saved = unpack(_checked(data) or b"", Checkpoint, checkpoint.VERSION, name, "checkpoint")
    except UNREADABLE:
        return None
    return saved if 0 <= saved.elapsed < math.inf else None


def _with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4)


def _checked(data: bytes) -> bytes | None:
    return data[:-4] if _with_checksum(data[:-4]) == data else None

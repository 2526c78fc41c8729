"""Results of rehearsals, kept between runs under a hash of all that they depend on."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import msgspec
import platformdirs
import structlog

SEAL_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("GOSSIPGUARD_CACHE") or platformdirs.user_cache_dir("gossipguard"))


def digest(inputs: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(inputs, order="deterministic")).hexdigest()[:32]


def cached(kind: str, inputs: object, make: Callable[[], bytes]) -> bytes:
    """Processes that want the same entry wait for the first to make it. A damaged entry is made again."""
    from filelock import FileLock

    path = cache_folder() / kind / digest(inputs)
    if (data := _read(path)) is not None:
        return data
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_suffix(".lock")).acquire()
    except OSError as error:
        structlog.get_logger().warning("the cache cannot be written; set GOSSIPGUARD_CACHE", cause=str(error))
        return make()
    with lock:
        if (data := _read(path)) is None:
            data = make()
            path.write_bytes(hashlib.sha256(data).digest() + data)
    return data


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    seal, data = entry[:SEAL_BYTES], entry[SEAL_BYTES:]
    return data if hashlib.sha256(data).digest() == seal else None

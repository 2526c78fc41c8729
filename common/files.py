"""Our own files: written whole or not at all, and read back with their version checked."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import msgspec

from .errors import InputError

T = TypeVar("T")
PRIVATE, PUBLIC, PROGRAM = 0o600, 0o644, 0o755
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError, TypeError)  # from a damaged file


def write_file(path: Path, data: bytes, mode: int | None = PRIVATE, *, durable: bool = False) -> None:
    with replacing(path, mode, durable=durable) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, mode: int | None = None, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Without a `mode`, the user's umask decides. With `durable`, the file survives a power cut."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            if mode:
                draft.chmod(mode)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable and os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def check_version(fields: Mapping[str, Any], newest: int, name: object, what: str) -> None:
    """Every version of a format, up to the newest that we know, can be read."""
    if (version := fields.get("version")) not in range(1, newest + 1):
        raise InputError(f"{name}: {what} version {version!r} needs a newer gossipguard")


def unpack(data: bytes, shape: type[T], newest: int, name: object, what: str, **options: Any) -> T:
    """From MessagePack. Raises one of UNREADABLE if the data is damaged, or of another format."""
    fields, config = msgspec.msgpack.decode(data, type=dict), shape.__struct_config__  # type: ignore[attr-defined]
    if fields.get("format") == config.tag:
        check_version(fields, newest, name, what)
    return cast(T, msgspec.convert(fields, shape, **options))


def read_json(path: Path, shape: type[T], newest: int) -> T:
    try:
        check_version(msgspec.json.decode(data := path.read_bytes(), type=dict), newest, path, path.stem)
        return msgspec.json.decode(data, type=shape)
    except (OSError, *UNREADABLE) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def write_json(path: Path, value: object, mode: int | None = None, *, durable: bool = False) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n", mode, durable=durable)

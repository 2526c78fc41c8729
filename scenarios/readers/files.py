"""A file's bytes and text, unpacked and within limits."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from bs4 import UnicodeDammit

from ...common.errors import InputError
from ...common.wording import some

MAX_BYTES = 2**30
MAX_ROWS = 20_000_000
MAX_CELLS = 200_000_000
MAX_COLUMNS = 20_000


def _only_member(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(f"{path}: the archive must hold one file, and holds {some(names) or 'none'}")
        return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def suffix(path: Path) -> str:
    """`.csv` for both `a.csv` and `A.CSV.gz`."""
    return (Path(path.stem) if path.suffix.lower() in _UNPACKERS else path).suffix.lower()


def stem(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in _UNPACKERS else path).stem


def read_bytes(path: Path) -> bytes:
    content = io.BytesIO()
    try:
        check_bytes(path, path.stat().st_size)
        with _UNPACKERS.get(path.suffix.lower(), open)(path, "rb") as file:
            while block := file.read(2**20):
                check_bytes(path, content.tell() + content.write(block))
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: cannot read it: {getattr(error, 'strerror', None) or error}") from None
    return content.getvalue()


def decode(path: Path, content: bytes, encoding: str | None) -> str:
    """The text, with every line ending in a line feed."""
    if not content.strip(b"\xef\xbb\xbf\xfe\xff"):
        raise InputError(f"{path}: the file is empty")
    found = UnicodeDammit(content, [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"])
    text = found.unicode_markup or ""
    if "\0" in text or not str(found.original_encoding).startswith(
        encoding.lower() if encoding else ("utf", "cp1252")
    ):
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise InputError(f"{path}: this is not {expected} text. Save it as UTF-8, or set encoding.")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def check_bytes(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES / 2**20:,.0f} MiB, once unpacked")


def check_cells(path: Path, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{path}: {rows:,} rows by {columns:,} columns is past the limit"
            f" of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells"
        )

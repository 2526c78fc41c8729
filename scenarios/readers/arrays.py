"""Named arrays from NumPy's `.npz` files, and from IDX files such as MNIST's."""

import io
import math
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.errors import InputError
from ...common.wording import some
from .files import check_bytes, read_bytes, suffix

Arrays = dict[str, NDArray[Any]]
IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_IDX_NAME = re.compile(r"(.*?)(images|labels)[-._]idx\d[-._]\w+(\.\w+)?", re.IGNORECASE)


def holds_arrays(path: Path) -> bool:
    return suffix(path) == ".npz" or bool(idx_files(path))


def idx_files(path: Path) -> list[Path]:
    """Those of a folder; or the named one, with the others of its set that lie beside it."""
    if path.is_dir():
        return sorted(each for each in path.iterdir() if _parts(each) and each.is_file())
    if not (named := _parts(path)):
        return []
    if not path.is_file():
        return [path]
    sets = {named[0], *(re.sub("train", word, named[0]) for word in ("t10k", "test"))}
    return [each for each in idx_files(path.parent) if (parts := _parts(each)) and parts[0] in sets]


def read_arrays(path: Path) -> Arrays:
    """An IDX file's array is named as in `train-images`. Of a packed and an unpacked copy, one is read."""
    if suffix(path) == ".npz":
        return _read_npz(path)
    files = {"".join(_parts(each) or ()): each for each in reversed(idx_files(path))}
    return {name: _read_idx(file) for name, file in sorted(files.items())}


def _parts(path: Path) -> tuple[str, str] | None:
    found = None if path.name.startswith(".") else _IDX_NAME.fullmatch(path.name.lower())
    return found and (found[1], found[2])


def _read_npz(path: Path) -> Arrays:
    content = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_bytes(path, sum(member.file_size for member in archive.infolist()))
            names = [name for name in archive.namelist() if name.endswith(".npy") and "__MACOSX" not in name]
            return {name[:-4]: np.lib.format.read_array(archive.open(name)) for name in names}
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        cause = "it holds Python objects, which could run code" if "pickle" in str(error) else error
        raise InputError(f"{path}: cannot read it as NumPy arrays: {cause}") from None


def _read_idx(path: Path) -> NDArray[Any]:
    content = read_bytes(path)
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in IDX_TYPES or not 0 < content[3] <= 4:
        raise InputError(f"{path}: not an IDX file")
    kind, start = np.dtype(IDX_TYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[at : at + 4]) for at in range(4, start, 4)]
    if len(content) != start + math.prod(shape) * kind.itemsize:
        sizes = some([f"{size:,}" for size in shape])
        raise InputError(
            f"{path}: its length does not fit the sizes in its header ({sizes}). Is it cut short?"
        )
    return (
        np.frombuffer(content, kind, offset=start).reshape(shape).astype(kind.newbyteorder("="), copy=False)
    )

"""A hash of a function and of all that it calls. Numba's own cache watches only the function's file."""

import hashlib
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any


def fingerprint(function: Any) -> str:
    digest, found = hashlib.sha256(_compiler_source()), [function]
    for value in found:
        if isinstance(value, FunctionType):
            codes = [value.__code__]
            for code in codes:
                codes += [each for each in code.co_consts if isinstance(each, CodeType)]
                constants = [each for each in code.co_consts if not isinstance(each, CodeType)]
                digest.update(code.co_code + repr((constants, code.co_names)).encode())
            used = _used(value, [name for code in codes for name in code.co_names])
            found += [each for each in used if not (isinstance(each, FunctionType) and each in found)]
        elif isinstance(value, int | float | tuple | type):
            digest.update(repr(getattr(value, "_fields", value)).encode())
    return digest.hexdigest()[:24]


def _used(function: FunctionType, names: list[str]) -> list[Any]:
    """Its closure, and what its names may stand for: globals, and the contents of our own modules."""
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(m) for m in used if isinstance(m, ModuleType) and m.__name__.startswith("gossipguard.")]
    used += [module[name] for module in modules for name in names if name in module]
    return used + [cell.cell_contents for cell in function.__closure__ or ()]


@cache
def _compiler_source() -> bytes:
    return b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))

"""The runtime: this very code, and the libraries that it needs on a device. It holds no secret."""

import importlib.metadata
from collections.abc import Iterable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ..common.files import PROGRAM, PUBLIC
from .contents import CONTAINER, File, render

PACKAGE = Path(__file__).parents[1]
SHIPPED = ("common", "node", "broker", "scenarios", "engines", "deploy", "cli")
OLDEST_PYTHON = "3.11"  # Debian 12's
DEVICE = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "extra": ""}
ARM_TORCH = "2.9.1"  # PyPI's later builds for aarch64 bring several gigabytes of CUDA
CUDA = ("nvidia-", "cuda-", "triton")  # PyTorch pins these itself, where it wants them


def runtime_files(libraries: Iterable[str]) -> dict[str, File]:
    code = [*PACKAGE.glob("__*__.py*"), *(path for name in SHIPPED for path in (PACKAGE / name).rglob("*"))]
    files = {
        f"gossipguard/{path.relative_to(PACKAGE).as_posix()}": File(path.read_bytes(), PUBLIC)
        for path in sorted(code)
        if path.is_file() and "__pycache__" not in path.parts
    }
    return files | {
        "requirements.txt": File("".join(f"{line}\n" for line in pinned(libraries)).encode(), PUBLIC),
        "install.sh": File(render("install-runtime.sh"), PROGRAM),
        "Containerfile": File(render("Containerfile", **CONTAINER), PUBLIC),
    }


def pinned(libraries: Iterable[str]) -> list[str]:
    """These and all that they need, at the versions installed here, so that every device gets the same."""
    lines, wanted, seen = set[str](), [], set()
    for library in libraries:
        try:
            wanted.append(Requirement(library))
        except InvalidRequirement:  # pip also takes paths and addresses
            lines.add(library)
    for requirement in wanted:
        name, extras = canonicalize_name(requirement.name), frozenset(requirement.extras)
        if (name, extras) in seen:
            continue
        seen.add((name, extras))
        try:
            found = importlib.metadata.distribution(name)
        except importlib.metadata.PackageNotFoundError:
            found = None
        if not found or requirement.url or not requirement.specifier.contains(found.version, True):
            lines.add(str(requirement))
            continue
        lines |= _pins(name, found)
        for needed in map(Requirement, found.requires or ()):
            cases = (DEVICE | {"extra": extra} for extra in ("", *extras))
            if not needed.name.startswith(CUDA) and (
                not needed.marker or any(map(needed.marker.evaluate, cases))
            ):
                wanted.append(needed)
    return sorted(lines)


def _pins(name: str, found: importlib.metadata.Distribution) -> set[str]:
    pin, pythons = (
        f"{name}=={Version(found.version).public}",
        found.metadata.get_all("Requires-Python", [""])[0],
    )
    if name == "torch":
        return {f"{pin}; platform_machine != 'aarch64'", f"torch=={ARM_TORCH}; platform_machine == 'aarch64'"}
    if SpecifierSet(pythons).contains(f"{OLDEST_PYTHON}.2"):
        return {pin}
    # This version needs a newer Python than a device may have, so pip takes the nearest that it can.
    return {pin.replace("==", "<=")}

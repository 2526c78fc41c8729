"""What each target needs around the bundles: units, a Compose file or manifests, and the code to run."""

import base64
import importlib.metadata
import os
import re
import shutil
from pathlib import Path, PurePosixPath

import msgspec

from ..common.errors import InputError
from ..common.files import PRIVATE, PROGRAM, PUBLIC, write_file
from .contents import Contents, render

CONTAINER_USER = 10001
MAX_SECRET_BYTES = 10**6  # Kubernetes allows 1 MiB
PACKAGE = Path(__file__).parents[1]
SHIPPED = ("common", "node", "broker", "scenarios", "engines", "deploy", "cli")


class Site(msgspec.Struct, kw_only=True):
    """`deployment.json`: the choices that hold when `deploy` runs again."""

    version: int = 1
    run: str
    project: str  # in the names of units, containers and namespaces
    target: str
    host: str
    port: int
    image: str
    libraries: list[str] = []  # that plug-ins need on the devices
    home: str = "."  # the deployment that holds the broker and the authority, from this one
    home_project: str


def write_bundle(root: Path, site: Site, part: Contents) -> None:
    folder = root / part.folder
    folder.parent.mkdir(exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    for name, data in part.files.items():
        write_file(folder / name, data)
    if part.name == "monitor":
        return
    if site.target == "systemd":
        unit = f"{site.project}-{part.name}"
        write_file(folder / f"gossipguard-{unit}.service", render("service", part=part, unit=unit), PUBLIC)
        write_file(folder / "install.sh", render("install-bundle.sh", part=part, unit=unit), PROGRAM)
    elif site.target == "kubernetes":
        secret = {name: base64.b64encode(data).decode() for name, data in part.files.items()}
        manifest = render("kubernetes.yaml", site=site, part=part, secret=secret, **_CONTAINER)
        (root / "kubernetes").mkdir(mode=0o700, exist_ok=True)
        write_file(root / "kubernetes" / f"{part.name}.yaml", manifest, PRIVATE)
    else:
        state = [] if part.is_broker else [root / "state" / folder.name]
        for path in state:
            path.mkdir(parents=True, exist_ok=True)
        if not os.getuid():
            for path in (folder, *state, *(folder / name for name in part.files)):
                os.chown(path, CONTAINER_USER, CONTAINER_USER)


def remove_agent(root: Path, name: str) -> None:
    """Delete a revoked bundle. Its state, if it ran from here, stays."""
    for path in (*(root / "agents" / name).iterdir(), root / "kubernetes" / f"agent-{name}.yaml"):
        if path.is_file():
            path.unlink()
    if not any((root / "agents" / name).iterdir()):
        (root / "agents" / name).rmdir()


def check_bundles(site: Site, parts: list[Contents]) -> None:
    for part in parts if site.target == "kubernetes" else ():
        if (size := sum(map(len, part.files.values()))) > MAX_SECRET_BYTES:
            raise InputError(
                f"the bundle of {part.name} has {size / 2**20:.1f} MiB, and a Kubernetes secret holds 1 MiB. "
                "Keep the rows on the machines, with problem.local"
            )


def write_overview(root: Path, site: Site, parts: list[Contents], for_good: bool) -> None:
    if site.target == "compose":
        # The bundles are private, so the containers run as their owner; but never as root.
        owner = f"{os.getuid()}:{os.getgid()}" if os.getuid() else f"{CONTAINER_USER}:{CONTAINER_USER}"
        text = render("compose.yaml", site=site, parts=parts, owner=owner, for_good=for_good, **_CONTAINER)
        write_file(root / "compose.yaml", text, PUBLIC)
    elif site.target == "kubernetes":
        write_file(root / "kubernetes" / "00-namespace.yaml", render("namespace.yaml", site=site), PUBLIC)
    write_file(root / ".gitignore", b"# This folder holds private keys.\n*\n", PUBLIC)


def write_runtime(folder: Path, libraries: set[str]) -> None:
    """This very code and the few libraries that it needs on a device. It holds no secret."""
    shutil.rmtree(folder / "gossipguard", ignore_errors=True)
    for name in SHIPPED:
        shutil.copytree(
            PACKAGE / name, folder / "gossipguard" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("__init__.py", "__init__.pyi", "__main__.py"):
        shutil.copy(PACKAGE / name, folder / "gossipguard")
    declared = [line for line in importlib.metadata.requires("gossipguard") or () if "extra ==" not in line]
    lines = {re.split(r"[^\w-]", line)[0].lower(): line for line in declared}
    write_file(
        folder / "requirements.txt",
        "".join(f"{lines.get(n, n)}\n" for n in sorted(libraries)).encode(),
        PUBLIC,
    )
    write_file(folder / "install.sh", render("install-runtime.sh"), PROGRAM)
    write_file(folder / "Containerfile", render("Containerfile", **_CONTAINER), PUBLIC)


_CONTAINER = {"container_user": CONTAINER_USER, "Path": PurePosixPath}

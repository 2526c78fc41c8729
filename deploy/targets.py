"""What each target needs around the bundles: units, a Compose file or manifests."""

import base64
import os
from pathlib import Path

from ..common.errors import InputError
from ..common.files import PRIVATE, PROGRAM, PUBLIC, write_file
from .contents import CONTAINER, CONTAINER_USER, Contents, File, render
from .site import Site

MAX_SECRET_BYTES = 10**6  # Kubernetes allows 1 MiB


def bundle_files(site: Site, part: Contents, runtime: str) -> dict[str, File]:
    """By their paths in the deployment's folder. `runtime` is a hash of the code that will run it."""
    files = {f"{part.folder}/{name}": File(data, PRIVATE) for name, data in part.files.items()}
    if part.name != "monitor" and site.target == "systemd":
        unit = f"{site.project}-{part.name}"
        service = render("service", site=site, part=part, unit=unit)
        files[f"{part.folder}/gossipguard-{unit}.service"] = File(service, PUBLIC)
        files[f"{part.folder}/install.sh"] = File(render("install-bundle.sh", part=part, unit=unit), PROGRAM)
    elif part.name != "monitor" and site.target == "kubernetes":
        secret = {name: base64.b64encode(data).decode() for name, data in part.files.items()}
        manifest = render(
            "kubernetes.yaml", site=site, part=part, secret=secret, runtime=runtime, **CONTAINER
        )
        files[f"kubernetes/{part.name}.yaml"] = File(manifest, PRIVATE)
    return files


def write_bundle(root: Path, site: Site, part: Contents, files: dict[str, File]) -> None:
    folder = root / part.folder
    folder.parent.mkdir(exist_ok=True)
    for name, file in files.items():
        (root / name).parent.mkdir(mode=0o700, exist_ok=True)
        write_file(root / name, *file)
    if part.name != "monitor" and site.target == "compose":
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
        text = render("compose.yaml", site=site, parts=parts, owner=owner, for_good=for_good, **CONTAINER)
        write_file(root / "compose.yaml", text, PUBLIC)
    elif site.target == "kubernetes":
        write_file(root / "kubernetes" / "00-namespace.yaml", render("namespace.yaml", site=site), PUBLIC)

"""A deployment's folder, and the choices that it remembers."""

import ipaddress
import os
import re
import secrets
from pathlib import Path

import msgspec

from ..common.errors import InputError
from ..common.ids import slug
from ..scenarios.plan import Plan

SITE_FILE, LOCK_FILE = "deployment.json", ".lock"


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
    unfinished: list[str] = []  # what a `deploy` that was cut short would have listed to roll out


def read_site(folder: Path) -> Site:
    try:
        return msgspec.json.decode((folder / SITE_FILE).read_bytes(), type=Site)
    except (OSError, msgspec.DecodeError):
        raise InputError(f"{folder}: is not a deployment: it has no valid {SITE_FILE}") from None


def known_site(out: Path) -> Site | None:
    """None if the folder holds nothing, or only what a first `deploy` makes before its site file."""
    names = {path.name for path in out.iterdir()} if out.exists() else set()
    return read_site(out) if names - {LOCK_FILE, f".{SITE_FILE}.new"} else None


def new_site(plan: Plan, out: Path, target: str, share: Path | None) -> Site:
    run = secrets.token_hex(6)
    project = f"{slug(plan.scenario.name).partition('-')[0]}-{run[:6]}"
    image = f"localhost/gossipguard:{project}"
    if share:
        first = read_site(share)
        home = os.path.relpath((share / first.home).resolve(), out.resolve())
        return msgspec.structs.replace(first, run=run, project=project, image=image, home=home, unfinished=[])
    host = {"systemd": "localhost", "compose": "broker", "kubernetes": f"broker.gossipguard-{project}.svc"}[
        target
    ]
    return Site(
        run=run, project=project, target=target, host=host, port=8883, image=image, home_project=project
    )


def with_options(site: Site, target: str, host: str | None, port: int | None, image: str | None) -> Site:
    if target != site.target:
        raise InputError(f"--target: this deployment is for {site.target}. Use another folder for {target}")
    if port is not None and not (0 < port < 2**16 and (site.home == "." or port == site.port)):
        raise InputError(
            f"--port: expected 1 to 65535, and the shared broker's own if there is one; got {port}"
        )
    if host is not None and not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*", host, re.ASCII):
        try:
            ipaddress.ip_address(host)
        except ValueError:
            raise InputError(
                f"--host: expected a host name or an IP address, without a port; got {host!r}"
            ) from None
    return msgspec.structs.replace(
        site, host=host or site.host, port=port or site.port, image=image or site.image
    )


def home_of(out: Path, site: Site) -> Path:
    return out if site.home == "." else Path(os.path.normpath(out.resolve() / site.home))

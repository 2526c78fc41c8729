"""A bundle: the folder that holds all that one client of a deployed broker needs."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..broker.mqtt.endpoint import Endpoint, parse_url
from ..common.errors import InputError
from ..common.files import UNREADABLE, unpack
from ..node.config import AgentConfig, Settings

VERSION = 2
DESCRIPTION, SIGNING_KEY = "bundle.msgpack", "signing.key"
AUTHORITY, CERTIFICATE, KEY = "ca.pem", "cert.pem", "key.pem"


class Bundle(msgspec.Struct, frozen=True, kw_only=True, tag_field="format"):
    version: int = VERSION
    host: str
    port: int

    def endpoint(self, folder: Path, url: str | None = None, allow_plain: bool = False) -> Endpoint:
        """The bundle's broker, or the one at `url`; with the bundle's certificates by default."""
        found = (
            parse_url(url, allow_plain=allow_plain)
            if url
            else Endpoint(host=self.host, port=self.port, tls=True)
        )
        ca, cert, key = (str(folder.absolute() / name) for name in (AUTHORITY, CERTIFICATE, KEY))
        own = {} if found.cert else {"cert": cert, "key": key}
        return msgspec.structs.replace(found, ca=found.ca or ca, **own)


class AgentBundle(Bundle, frozen=True, kw_only=True, tag="gossipguard agent bundle"):
    config: AgentConfig
    span: int  # at least the graph's diameter
    local: dict[str, Any] | None = None  # how to read the device's own table


class Deployed(msgspec.Struct, frozen=True):
    """All that a proof is checked against."""

    settings: Settings
    neighbours: dict[str, tuple[str, ...]]


class MonitorBundle(Bundle, frozen=True, kw_only=True, tag="gossipguard monitor bundle"):
    name: str
    settings: Settings
    neighbours: dict[str, tuple[str, ...]]
    positions: tuple[tuple[float, float], ...] = ()  # in the order of `neighbours`, if the graph has a map
    earlier: tuple[Deployed, ...] = ()

    @property
    def deployed(self) -> Deployed:
        return Deployed(self.settings, self.neighbours)


B = TypeVar("B", bound=Bundle)


def read_bundle(folder: Path, shape: type[B]) -> B:
    path, wanted = folder / DESCRIPTION, shape.__struct_config__.tag
    try:
        return unpack(read_part(folder, DESCRIPTION), shape, VERSION, path, "bundle")
    except UNREADABLE as error:
        raise InputError(f"{path}: not a {wanted}: {error}") from None


def read_part(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise InputError(
            f"{folder}: not a bundle from `gossipguard deploy`: {name}: {error.strerror}"
        ) from None

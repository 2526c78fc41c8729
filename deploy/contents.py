"""The contents of each bundle: the agents', the monitor's and the broker's."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import jinja2
import msgspec

from ..broker.mqtt.endpoint import is_loopback
from ..common.ids import slug
from . import bundle
from .authority import Identity
from .bundle import AgentBundle, Bundle, MonitorBundle
from .ledger import Ledger
from .mosquitto import CONFIGURATION

CONTAINER_USER = 10001
CONTAINER = {"container_user": CONTAINER_USER, "Path": PurePosixPath}  # for the templates
QUEUE_BYTES = 8 * 2**20  # that the broker may hold for one client
LEAST_QUEUE = 8  # packets

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# Compose and Kubernetes both expand `$` in a YAML string.
_templates.filters["literal"] = lambda text: msgspec.json.encode(str(text).replace("$", "$$")).decode()


def render(template: str, **values: Any) -> bytes:
    return _templates.get_template(f"{template}.j2").render(values).encode()


class File(NamedTuple):
    data: bytes
    mode: int


@dataclass(frozen=True)
class Contents:
    """One bundle. Its name is safe in a path, a unit's name and a DNS label."""

    name: str
    folder: str
    files: dict[str, bytes]
    data: str | None = None  # the path of the device's own table

    @property
    def is_broker(self) -> bool:
        return CONFIGURATION in self.files

    @property
    def digest(self) -> str:
        """Changes with the contents, so that an orchestrator restarts only what changed."""
        return hashlib.sha256(msgspec.msgpack.encode(self.files)).hexdigest()[:32]


def agent_contents(
    ledger: Ledger, description: AgentBundle, identity: str, secret: bytes, plugins: list[str]
) -> Contents:
    name = slug(description.config.info.id)
    files = _client_files(ledger, description, identity, plugins) | {bundle.SIGNING_KEY: secret}
    return Contents(
        f"agent-{name}", f"agents/{name}", files, description.local["path"] if description.local else None
    )


def monitor_contents(
    ledger: Ledger, description: MonitorBundle, identity: str, plugins: list[str], last: MonitorBundle | None
) -> Contents:
    """It keeps the settings of the `last` bundle too, as proofs are signed over those."""
    description = msgspec.structs.replace(description, earlier=last.earlier if last else ())
    files = _client_files(ledger, description, identity, plugins)
    # As the agents will have them, with the plug-ins under their new names.
    final = msgspec.msgpack.decode(files[bundle.DESCRIPTION], type=MonitorBundle)
    if last and last.settings != final.settings and last.deployed not in last.earlier:
        final = msgspec.structs.replace(final, earlier=(*last.earlier, last.deployed))
        files[bundle.DESCRIPTION] = msgspec.msgpack.encode(final)
    return Contents("monitor", "monitor", files)


def broker_contents(ledger: Ledger, port: int) -> Contents:
    runs, loopback = ledger.runs.values(), all(map(is_loopback, ledger.hosts))
    max_bytes = max(run.max_bytes for run in runs)
    queued = max(LEAST_QUEUE, QUEUE_BYTES // max_bytes)
    files = {
        CONFIGURATION: render(
            CONFIGURATION, port=port, loopback=loopback, max_bytes=max_bytes, queued=queued
        ),
        "acl": render("acl", clients={name: access for run in runs for name, access in run.clients.items()}),
        "crl.pem": ledger.revocation_list.encode(),
    }
    return Contents("broker", "broker", files | _tls_files(ledger, ledger.broker))


def _tls_files(ledger: Ledger, pem: str) -> dict[str, bytes]:
    identity = Identity.from_pem(pem)
    return {
        bundle.AUTHORITY: ledger.issuer.certificate_pem.encode(),
        bundle.CERTIFICATE: identity.certificate_pem.encode(),
        bundle.KEY: identity.key_pem.encode(),
    }


def _client_files(ledger: Ledger, description: Bundle, identity: str, plugins: list[str]) -> dict[str, bytes]:
    """A plug-in's file travels in the bundles that name it, and in no other."""
    files, encoded = _tls_files(ledger, identity), msgspec.msgpack.encode(description)
    for kind in plugins:
        source, _, name = kind.rpartition(":")
        if source.endswith(".py") and (old := msgspec.msgpack.encode(kind)) in encoded:
            code = Path(source).read_bytes()
            copy = f"plugin_{hashlib.sha256(code).hexdigest()[:12]}.py"
            # A MessagePack string carries its own length, and nothing around it depends on that.
            files[copy], encoded = code, encoded.replace(old, msgspec.msgpack.encode(f"{copy}:{name}"))
    return files | {bundle.DESCRIPTION: encoded}

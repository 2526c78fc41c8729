"""Where a broker is, and how a client proves who it is."""

import ipaddress
import os
import ssl
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from ...common.errors import InputError

PASSWORD_VARIABLE = "GOSSIPGUARD_BROKER_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}


class Endpoint(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`ca`, `cert` and `key` are paths of PEM files."""

    host: str
    port: int
    tls: bool = False
    username: str | None = None
    password: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None
    speaks_mqtt5: bool = True  # False: known not to, so there is no need to try

    def __repr__(self) -> str:
        """The address alone, so that no log or message shows the password."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca)
            if self.cert:
                context.load_cert_chain(self.cert, self.key)
        except OSError as error:
            files = ", ".join(filter(None, (self.ca, self.cert, self.key)))
            raise InputError(f"cannot load the certificate files {files}: {error.strerror}") from None
        return context


def parse_url(url: str, *, allow_plain: bool = False) -> Endpoint:
    """Read `mqtt[s]://[user[:password]@]host[:port][?ca=FILE&cert=FILE&key=FILE]`."""
    try:
        parts = urlsplit(url if "://" in url else f"mqtt://{url}")
        port = parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise InputError("the broker's URL has an invalid host or port") from None
    files = dict(parse_qsl(parts.query))
    if parts.scheme not in PORTS or not host or files.keys() - {"ca", "cert", "key"}:
        raise InputError(
            "the broker's URL must be mqtt://[USER@]HOST[:PORT] "
            "or mqtts://[USER@]HOST[:PORT][?ca=FILE&cert=FILE&key=FILE]"
        )
    endpoint = Endpoint(
        host=host,
        port=port or PORTS[parts.scheme],
        tls=parts.scheme == "mqtts",
        username=unquote(parts.username) if parts.username else None,
        password=unquote(parts.password) if parts.password else os.environ.get(PASSWORD_VARIABLE),
        ca=files.get("ca"),
        cert=files.get("cert"),
        key=files.get("key"),
    )
    if not (endpoint.tls or allow_plain or is_loopback(host)):
        raise InputError(
            f"{endpoint} is another host, and plain MQTT lets anyone on the way read and forge messages. "
            "Use mqtts://, or pass --allow-plain."
        )
    return endpoint


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""The operator's secrets: the certificate authority, and every key that it has handed out."""

import secrets
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import msgspec

from ..broker.mqtt.topics import Access
from ..common.files import PRIVATE, read_json, write_json
from ..common.ids import slug
from . import authority
from .authority import Identity

VERSION = 1
FILE = Path("authority", "ledger.json")


class Member(msgspec.Struct):
    identity: str | None  # key and certificate; None once revoked
    signing_secret: bytes


class Run(msgspec.Struct):
    monitor: str
    members: dict[str, Member] = {}
    clients: dict[str, Access] = {}  # by the name in the certificate
    max_bytes: int = 0


class Ledger(msgspec.Struct, dict=True):
    """One broker's. Several runs may share it."""

    version: int
    authority: str
    hosts: list[str] = []
    broker: str = ""
    revoked: list[str] = []  # serial numbers, which are too long for JSON's
    revocation_list: str = ""  # kept, since signing it again would change the broker's bundle
    runs: dict[str, Run] = {}

    @classmethod
    def new(cls) -> "Ledger":
        issuer = authority.new_authority()
        return cls(VERSION, issuer.pem, revocation_list=authority.revocation_list(issuer, []))

    @classmethod
    def read(cls, home: Path) -> "Ledger":
        return read_json(home / FILE, cls, VERSION)

    def write(self, home: Path) -> None:
        (home / FILE).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_json(home / FILE, self, PRIVATE, durable=True)

    @cached_property
    def issuer(self) -> Identity:
        return Identity.from_pem(self.authority)

    def serve(self, host: str) -> None:
        """Have the broker's certificate name this host too."""
        if host not in self.hosts:
            self.hosts = list(dict.fromkeys([*self.hosts, host, "localhost", "127.0.0.1"]))
            self.broker = authority.issue_server(self.issuer, self.hosts).pem

    def enrol(
        self, run_id: str, agents: Collection[str], replace: Collection[str], revoke: Collection[str]
    ) -> Run:
        """Keep known agents' keys, give new agents theirs, and revoke those of agents that have left."""
        if run_id not in self.runs:
            self.runs[run_id] = Run(self._issue("monitor"))
        run = self.runs[run_id]
        for agent in list(run.members):
            if agent in replace or agent not in agents:
                self._revoke(run.members.pop(agent).identity)
        for agent in agents:
            if agent not in run.members:
                run.members[agent] = Member(self._issue(slug(agent)), secrets.token_bytes(32))
        for agent in revoke:
            self._revoke(run.members[agent].identity)
            run.members[agent].identity = None
        return run

    def replace_monitor(self, run: Run) -> None:
        self._revoke(run.monitor)
        run.monitor = self._issue("monitor")

    def _issue(self, label: str) -> str:
        return authority.issue_client(self.issuer, label).pem

    def _revoke(self, identity: str | None) -> None:
        if identity:
            self.revoked.append(str(Identity.from_pem(identity).certificate.serial_number))
            self.revocation_list = authority.revocation_list(self.issuer, map(int, self.revoked))

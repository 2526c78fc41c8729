"""`deploy`: from a plan to a folder of bundles. Running it again keeps the run and its keys."""

import ipaddress
import os
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..broker.mqtt.topics import agent_access, max_packet_bytes, monitor_access
from ..common.errors import InputError
from ..common.files import PUBLIC, write_json
from ..common.ids import slug
from ..common.kinds import suggest
from ..engines.live.runner import keyed, span
from ..node.defences import Need, needs
from ..scenarios.parts import plugins
from ..scenarios.plan import Plan
from ..scenarios.problems.local import own_source
from . import targets
from .authority import Identity
from .bundle import AgentBundle, MonitorBundle
from .contents import Contents, agent_contents, broker_contents, monitor_contents
from .ledger import Ledger, Run
from .targets import Site

SITE_FILE = "deployment.json"
TARGETS = ("systemd", "compose", "kubernetes")
LIBRARIES = {"lazy-loader", "msgspec", "numpy", "paho-mqtt", "pynacl", "structlog", "uvloop"}


@dataclass(frozen=True)
class Deployment:
    site: Site
    changed: list[str]  # the folders of the bundles to roll out
    revoked: list[str]  # agents that get no bundle
    notes: list[str]


def deploy(
    plan: Plan,
    out: Path,
    target: str,
    *,
    host: str | None = None,
    port: int | None = None,
    image: str | None = None,
    libraries: Collection[str] = (),
    share: Path | None = None,
    replace_keys: Collection[str] = (),
    revoke: Collection[str] = (),
    replace_monitor_key: bool = False,
) -> Deployment:
    _check(plan, target, [*replace_keys, *revoke])
    known = _read_site(out) if out.exists() and any(out.iterdir()) else None
    site = _choose(known or _new_site(plan, out, target, share), target, host, port, image)
    site.libraries = sorted({*site.libraries, *libraries})
    home = out / site.home if site.home == "." else Path(os.path.normpath(out.resolve() / site.home))
    ledger = Ledger.read(home) if known or share else Ledger.new()
    ledger.serve(site.host)
    run = ledger.enrol(site.run, plan.index, replace_keys, revoke)
    if replace_monitor_key:
        ledger.replace_monitor(run)
    plan = keyed(plan, site.run, {agent: member.signing_secret for agent, member in run.members.items()})
    agents, monitor = _client_contents(plan, site, ledger, run)
    broker = broker_contents(ledger, site.port)
    targets.check_bundles(site, [broker, *agents])

    places = [(home, _read_site(home) if site.home != "." else site, broker)]
    places += [(out, site, part) for part in (*agents, monitor)]
    changed = [os.path.relpath(root / part.folder, out) for root, _, part in places if _differs(root, part)]
    ledger.write(home)
    out.mkdir(parents=True, exist_ok=True)
    write_json(out / SITE_FILE, site, PUBLIC)
    for place in places:
        targets.write_bundle(*place)
    for stale in set(out.glob("agents/*/")) - {out / part.folder for part in agents}:
        targets.remove_agent(out, stale.name)
    served = [broker, *agents] if site.home == "." else agents
    targets.write_overview(out, site, served, for_good=not plan.settings.instances)
    targets.write_runtime(out / "runtime", _libraries(plan) | set(site.libraries))
    revoked = [agent for agent, member in run.members.items() if not member.identity]
    return Deployment(site, changed, revoked, _notes(plan, site))


def _check(plan: Plan, target: str, named: list[str]) -> None:
    if target not in TARGETS:
        raise InputError(f"unknown target {target!r}. {suggest(target, TARGETS)}")
    if plan.settings.knows_count:
        raise InputError(
            "defence.knows_count: would tell honest agents how many attack, so it is only simulated"
        )
    if Need.ATTACKERS in needs(plan.settings):
        raise InputError(
            "defence.kind: `oracle` would tell honest agents who attacks, so it is only simulated"
        )
    for agent in named:
        if agent not in plan.index:
            raise InputError(f"unknown agent {agent!r}. {suggest(agent, plan.graph.agents)}")


def _read_site(folder: Path) -> Site:
    try:
        return msgspec.json.decode((folder / SITE_FILE).read_bytes(), type=Site)
    except (OSError, msgspec.DecodeError):
        raise InputError(f"{folder}: is not a deployment: it has no valid {SITE_FILE}") from None


def _new_site(plan: Plan, out: Path, target: str, share: Path | None) -> Site:
    run = secrets.token_hex(6)
    project = f"{slug(plan.scenario.name).partition('-')[0]}-{run[:6]}"
    image = f"localhost/gossipguard:{project}"
    if share:
        first = _read_site(share)
        home = os.path.relpath((share / first.home).resolve(), out.resolve())
        return msgspec.structs.replace(first, run=run, project=project, image=image, home=home)
    host = {"systemd": "localhost", "compose": "broker", "kubernetes": f"broker.gossipguard-{project}.svc"}[
        target
    ]
    return Site(
        run=run, project=project, target=target, host=host, port=8883, image=image, home_project=project
    )


def _choose(site: Site, target: str, host: str | None, port: int | None, image: str | None) -> Site:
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


def _client_contents(plan: Plan, site: Site, ledger: Ledger, run: Run) -> tuple[list[Contents], Contents]:
    """Also notes each client's rights in `run`, for the broker's bundle."""
    configs, section = plan.configs(), plan.scenario.problem
    hops, classes = span(plan), plugins(plan.scenario)
    run.clients = {Identity.from_pem(run.monitor).name: monitor_access(site.run)}
    run.max_bytes = max(max_packet_bytes(config.info) for config in configs)
    agents = []
    for config in configs:
        if (member := run.members[config.info.id]).identity:
            run.clients[Identity.from_pem(member.identity).name] = agent_access(config.info)
            local = msgspec.to_builtins(own_source(section, config.info.id)) if section.local else None
            bundle = AgentBundle(host=site.host, port=site.port, config=config, span=hops, local=local)
            agents.append(agent_contents(ledger, bundle, member.identity, member.signing_secret, classes))
    watching = MonitorBundle(
        host=site.host if site.target == "systemd" else "localhost",
        port=site.port,
        name=plan.scenario.name,
        settings=plan.settings,
        neighbours={config.info.id: tuple(config.info.neighbours) for config in configs},
        positions=() if plan.graph.positions is None else tuple(map(tuple, plan.graph.positions.tolist())),
    )
    return agents, monitor_contents(ledger, watching, run.monitor, classes)


def _differs(root: Path, part: Contents) -> bool:
    paths = {root / part.folder / name: data for name, data in part.files.items()}
    return any(not path.exists() or path.read_bytes() != data for path, data in paths.items())


def _libraries(plan: Plan) -> set[str]:
    tables = {"beautifulsoup4", "fastexcel", "polars"} if plan.scenario.problem.local else set()
    networks = {"safetensors"} if any(found.model for found in plan.thresholds) else set()
    learning = {"torch"} if any(found.training_data for found in plan.thresholds) else set()
    return LIBRARIES | tables | networks | learning


def _notes(plan: Plan, site: Site) -> list[str]:
    settings, notes = plan.settings, []
    if site.target == "systemd" and site.host == "localhost":
        notes.append("agents look for the broker on their own machine; for several devices, pass --host")
    if settings.instances:
        seconds = settings.instances * settings.ticks * settings.wake_ms / settings.agents / 1000
        notes.append(f"the network finishes after {seconds:,.0f} s; `instances = 0` runs it for good")
    if plan.attackers:
        notes.append("the scenario's attackers are deployed too, and will attack")
    if plan.scenario.fault or not plan.scenario.network.ideal:
        notes.append("latency, jitter, loss and faults are not acted out on a fleet")
    return notes

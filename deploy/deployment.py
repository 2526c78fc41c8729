"""`deploy`: from a plan to a folder of bundles. Running it again keeps the run and its keys."""

import hashlib
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock

from ..broker.mqtt.topics import agent_access, max_packet_bytes, monitor_access
from ..common.errors import InputError
from ..common.files import PUBLIC, write_file, write_json
from ..common.kinds import suggest
from ..engines.live.runner import keyed
from ..engines.prepare import refuse_simulated
from ..node.defences import Need, needs
from ..scenarios.parts import plugins
from ..scenarios.plan import Plan
from ..scenarios.problems.local import own_source
from . import targets
from .authority import Identity
from .bundle import DESCRIPTION, AgentBundle, MonitorBundle, read_bundle
from .contents import Contents, File, agent_contents, broker_contents, monitor_contents
from .ledger import FILE as LEDGER_FILE
from .ledger import Ledger, Run
from .runtime import runtime_files
from .site import LOCK_FILE, SITE_FILE, Site, home_of, known_site, new_site, read_site, with_options

TARGETS = ("systemd", "compose", "kubernetes")
LIBRARIES = {"lazy-loader", "msgspec", "numpy", "paho-mqtt", "pynacl", "structlog", "uvloop"}


@dataclass(frozen=True)
class Deployment:
    site: Site
    changed: list[str]  # the folders to roll out: the runtime's, and the bundles'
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

    def chosen_site() -> Site:
        site = with_options(known_site(out) or new_site(plan, out, target, share), target, host, port, image)
        return msgspec.structs.replace(site, libraries=sorted({*site.libraries, *libraries}))

    home = home_of(out, chosen_site())  # bad options are refused before anything is written
    out.mkdir(parents=True, exist_ok=True)
    # Two commands at once would each write a ledger without the other's change.
    with FileLock(home / LOCK_FILE):
        site = chosen_site()
        # The ledger is written before any bundle, so without either no key has been handed out.
        has_keys = (home / LEDGER_FILE).exists() or (home / "broker").exists()
        ledger = Ledger.read(home) if has_keys else Ledger.new()
        ledger.serve(site.host)
        run = ledger.enrol(site.run, plan.index, replace_keys, revoke)
        if replace_monitor_key:
            ledger.replace_monitor(run)
        return _write(plan, out, site, ledger, run)


def _write(plan: Plan, out: Path, site: Site, ledger: Ledger, run: Run) -> Deployment:
    """It first notes what it will change, so that after any failure the next command lists that too."""
    plan = keyed(plan, site.run, {agent: member.signing_secret for agent, member in run.members.items()})
    last = read_bundle(out / "monitor", MonitorBundle) if (out / "monitor" / DESCRIPTION).exists() else None
    agents, monitor = _client_contents(plan, site, ledger, run, last)
    broker, home = broker_contents(ledger, site.port), home_of(out, site)
    targets.check_bundles(site, [broker, *agents])
    runtime = runtime_files(_libraries(plan) | set(site.libraries))
    code = hashlib.sha256(msgspec.msgpack.encode(runtime)).hexdigest()[:32]

    places = [(home, read_site(home) if site.home != "." else site, broker)]
    places += [(out, site, part) for part in (*agents, monitor)]
    bundles = [(*place, targets.bundle_files(*place[1:], code)) for place in places]
    changed = ["runtime"] if "runtime" in site.unfinished or _differs(out / "runtime", runtime) else []
    for root, _, part, files in bundles:
        if (name := os.path.relpath(root / part.folder, out)) in site.unfinished or _differs(root, files):
            changed.append(name)
    write_json(out / SITE_FILE, msgspec.structs.replace(site, unfinished=changed), PUBLIC, durable=True)
    write_file(out / ".gitignore", b"# This folder holds private keys.\n*\n", PUBLIC)
    ledger.write(home)
    for each in bundles:
        targets.write_bundle(*each)
    served = [broker, *agents] if site.home == "." else agents
    targets.write_overview(out, site, served, for_good=not plan.settings.instances)
    if "runtime" in changed:
        _write_runtime(out / "runtime", runtime)
    kept = {out / part.folder for part in agents}
    left = sorted(path.parent.name for path in out.glob(f"agents/*/{DESCRIPTION}") if path.parent not in kept)
    for name in left:
        targets.remove_agent(out, name)
    write_json(out / SITE_FILE, site := msgspec.structs.replace(site, unfinished=[]), PUBLIC)
    revoked = [agent for agent, member in run.members.items() if not member.identity]
    return Deployment(site, changed, revoked, _notes(plan, site, left))


def _write_runtime(folder: Path, files: dict[str, File]) -> None:
    shutil.rmtree(folder / "gossipguard", ignore_errors=True)
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_file(folder / name, *file)


def _check(plan: Plan, target: str, named: list[str]) -> None:
    if plan.scenario.problem.arrivals:
        raise InputError("problem.arrivals: is only simulated. A fleet's rows arrive in problem.local")
    if target not in TARGETS:
        raise InputError(f"unknown target {target!r}. {suggest(target, TARGETS)}")
    refuse_simulated(plan)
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


def _client_contents(
    plan: Plan, site: Site, ledger: Ledger, run: Run, last: MonitorBundle | None
) -> tuple[list[Contents], Contents]:
    """Also notes each client's rights in `run`, for the broker's bundle."""
    configs, section = plan.configs(), plan.scenario.problem
    hops, classes = plan.graph.span(), plugins(plan.scenario)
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
    return agents, monitor_contents(ledger, watching, run.monitor, classes, last)


def _differs(root: Path, files: dict[str, File]) -> bool:
    return any(not (root / name).exists() or (root / name).read_bytes() != files[name].data for name in files)


def _libraries(plan: Plan) -> set[str]:
    tables = {"beautifulsoup4", "fastexcel", "polars"} if plan.settings.scaling else set()
    networks = {"safetensors"} if any(found.model for found in plan.thresholds) else set()
    trains = plan.settings.neural and plan.settings.objective.kind != "mlp"
    learning = {"torch"} if trains or any(found.training_data for found in plan.thresholds) else set()
    return LIBRARIES | tables | networks | learning


def _notes(plan: Plan, site: Site, left: list[str]) -> list[str]:
    settings, notes = plan.settings, []
    if left and site.target == "kubernetes":
        names = " ".join(f"agent-{name}" for name in left)
        command = f"kubectl -n gossipguard-{site.project} delete statefulset,service,secret {names}"
        notes.append(f"applying deletes nothing, so also run `{command}`")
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

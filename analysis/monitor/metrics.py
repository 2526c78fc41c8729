"""What the monitor knows, as Prometheus takes it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...node.units import parameter_names
from .health import Health
from .member import Member
from .state import FleetState

OWN_WORD: dict[str, tuple[str, Callable[[Member], float]]] = {
    "settled": ("Whether it has settled", lambda member: member.settled),
    "disk_failing": ("Whether it cannot write its state", lambda member: bool(member.unwritable)),
    "settings_differ": ("Whether it has other settings than the monitor", lambda member: member.mismatched),
    "duplicated": ("Whether two processes run its bundle", lambda member: member.duplicated),
}
LOGS = {
    "rows": ("Rows that it uses", "rows"),
    "rows_age_seconds": ("Since its newest row", "age_s"),
    "skipped_lines": ("Bad lines in its log", "skipped"),
    "wild_rows": ("Rows that it set aside", "set_aside"),
}


class Metrics(Collector):
    def __init__(self, fleet: FleetState) -> None:
        self.fleet = fleet

    def collect(self) -> Iterator[Metric]:
        fleet, proved, suspected = self.fleet, self.fleet.proved(), self.fleet.suspected()
        yield CounterMetricFamily("gossipguard_messages", "Messages that the monitor heard", fleet.messages)
        yield CounterMetricFamily("gossipguard_refused_messages", "Those that it refused", fleet.rejected)
        health = Health(fleet)
        totals: dict[str, tuple[str, float]] = {
            "broker_connected": ("Whether the monitor reaches the broker", fleet.connected),
            "recording": (
                "Whether traces are being written",
                bool(fleet.recorder and not fleet.recorder.stopped),
            ),
            "agents": ("Agents in the deployment", len(fleet.members)),
            "agents_up": ("Agents that are gossiping", fleet.presences()["up"]),
            "agents_unknown": ("Agents of which the monitor cannot tell", fleet.presences()["unknown"]),
            "data_age_seconds": ("Since the newest heartbeat", fleet.age()),
            "groups": ("Groups of agents that do not mix with each other", len(health.groups)),
            "model_settled": ("Whether all trusted agents have settled", health.is_settled),
        }
        if fleet.samples:
            totals["disagreement"] = ("Mean distance from the consensus", fleet.samples[-1].mean)
        for name, (meaning, value) in totals.items():
            yield GaugeMetricFamily(f"gossipguard_{name}", meaning, value)

        members = fleet.members.items()
        cut = Counter(agent for _, member in members for agent in member.cuts)
        yield _by_agent("up", "Whether it is gossiping", {a: fleet.presence(a) == "up" for a, _ in members})
        yield _by_agent("instance", "Its instance, counted from 0", {a: m.instance for a, m in members})
        yield _by_agent("steps", "Its steps in that instance", {a: m.seq for a, m in members})
        yield _by_agent("dropped_messages", "Messages that it refused", {a: m.dropped for a, m in members})
        yield _by_agent("distance", "Its distance from the consensus", {a: m.distance for a, m in members})
        yield _by_agent("cut_by", "Neighbours that say they cut it", {a: cut[a] for a, _ in members})
        yield _by_agent(
            "suspected", "Whether it is accused unproved", {a: a in suspected for a, _ in members}
        )
        yield _by_agent(
            "proved", "Whether the monitor verified a proof against it", {a: a in proved for a, _ in members}
        )
        held = health.held_back
        yield _by_agent("held_back", "Whether the limit holds it back", {a: a in held for a, _ in members})
        for name, (meaning, value_of) in OWN_WORD.items():
            yield _by_agent(name, meaning, {a: value_of(m) for a, m in members})
        logs = {agent: member.rows for agent, member in members if member.rows}
        for name, (meaning, field) in LOGS.items():
            yield _by_agent(name, meaning, {a: getattr(rows, field) for a, rows in logs.items()})
        yield _by_agent(
            "log_unreadable", "Whether it cannot read its log", {a: bool(r.trouble) for a, r in logs.items()}
        )
        if model := health.model():
            family = GaugeMetricFamily(
                "gossipguard_model_coefficient", "In the table's units", labels=["parameter"]
            )
            for name, value in zip(parameter_names(fleet.settings), model.estimate, strict=True):
                family.add_metric([name], value)
            yield family


def _by_agent(name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"gossipguard_agent_{name}", meaning, labels=["agent"])
    for agent, value in values.items():
        family.add_metric([agent], value)
    return family

"""What the monitor knows, as Prometheus takes it."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .state import FleetState


class Metrics(Collector):
    def __init__(self, fleet: FleetState) -> None:
        self.fleet = fleet

    def collect(self) -> Iterator[Metric]:
        fleet, proved, suspected = self.fleet, self.fleet.proved(), self.fleet.suspected()
        yield CounterMetricFamily("gossipguard_messages", "Messages that the monitor heard", fleet.messages)
        yield CounterMetricFamily("gossipguard_refused_messages", "Those that it refused", fleet.rejected)
        totals: dict[str, tuple[str, float]] = {
            "broker_connected": ("Whether the monitor reaches the broker", fleet.connected),
            "recording": (
                "Whether traces are being written",
                bool(fleet.recorder and not fleet.recorder.stopped),
            ),
            "agents": ("Agents in the deployment", len(fleet.members)),
            "agents_up": ("Agents that are gossiping", fleet.presences()["up"]),
        }
        if fleet.samples:
            totals["disagreement"] = ("Mean distance from the consensus", fleet.samples[-1].mean)
        for name, (meaning, value) in totals.items():
            yield GaugeMetricFamily(f"gossipguard_{name}", meaning, value)

        members = fleet.members.items()
        cut = Counter(agent for _, member in members for agent in member.cuts)
        yield _by_agent(
            "up", "Whether it is gossiping", {a: m.presence(fleet.now) == "up" for a, m in members}
        )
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


def _by_agent(name: str, meaning: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"gossipguard_agent_{name}", meaning, labels=["agent"])
    for agent, value in values.items():
        family.add_metric([agent], value)
    return family

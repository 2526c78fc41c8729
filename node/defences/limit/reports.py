"""The newest flow report of each agent within two links. Any of them may be false or malformed."""

from typing import NamedTuple

import numpy as np

from ....common.lanes import Array, Compiler
from ...config import Settings, stamp
from ...messages import FlowReport, inside
from ...neighbourhood import Link
from ...terms import LARGEST
from .balance import count_links

STALE = 48  # checks after which a report no longer counts


class Held(NamedTuple):
    check: int  # the one before which it came
    report: FlowReport
    places: dict[str, int]  # of its author's neighbours
    degree: int  # the links that its author still has


class Reports:
    def __init__(self, settings: Settings, near: list[str], compiler: Compiler) -> None:
        self.count_links = compiler(count_links)
        self.near, self.digest, self.width = set(near), settings.digest(), 16 * settings.dim
        self.held: dict[str, Held] = {}

    def add(self, check: int, report: FlowReport) -> None:
        if report.who not in self.near or not self._is_sound(report):
            return
        last = self.held.get(report.who)
        if last and (last.report.settings, last.report.neighbours) == (report.settings, report.neighbours):
            places = last.places
        elif report.settings == stamp(self.digest, report.neighbours):
            places = {other: k for k, other in enumerate(report.neighbours)}
        else:
            return
        degree = self.count_links(report.flows, self.width // 16) or len(places)
        self.held[report.who] = Held(check, report, places, degree)

    def drop_stale(self, check: int) -> None:
        self.held = {who: each for who, each in self.held.items() if each.check > check - STALE}

    def needs(self) -> Array:
        """Two rows: the needs and the jitters of the agents that hold rows."""
        pairs = [(each.report.need, each.report.jitter) for each in self.held.values() if each.report.jitter]
        return np.array(pairs).reshape(-1, 2).T.copy()

    def claims(self, link: Link) -> bytes:
        """A neighbour's word on each of its links."""
        own = self.held.get(link.id)
        return (
            own.report.flows
            if own and own.report.settings == link.stamp
            else bytes(self.width * len(link.neighbours))
        )

    def echoes(self, link: Link) -> tuple[bytes, Array]:
        """The other ends' word on the same links, and how many links each of them has."""
        width, entries, degrees = self.width, [], np.ones(len(link.neighbours))
        for number, other in enumerate(link.neighbours):
            if (held := self.held.get(other)) and (place := held.places.get(link.id)) is not None:
                entries.append(held.report.flows[place * width : (place + 1) * width])
                degrees[number] = held.degree
            else:
                entries.append(bytes(width))
        return b"".join(entries), degrees

    def holds_itself_back(self, link: Link) -> bool:
        return link.id in self.held and self.held[link.id].report.weight < 1

    def _is_sound(self, report: FlowReport) -> bool:
        return (
            0 <= report.need <= LARGEST
            and 0 <= report.jitter <= LARGEST
            and len(report.flows) == self.width * len(report.neighbours) > 0
            and inside(report.flows, LARGEST)
        )

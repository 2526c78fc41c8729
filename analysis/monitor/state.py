"""What the monitor knows. Any agent may lie to it, so it keeps a fixed amount for each agent and link."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from statistics import fmean, mode
from typing import Literal, NamedTuple

import numpy as np

from ...broker.mqtt import topics
from ...broker.mqtt.status import HEARTBEAT_S, Heartbeat, Report, decode_status
from ...common.lanes import floats
from ...deploy.bundle import MonitorBundle
from ...node.messages import Accusation, Step, decode
from ...node.trace import AUDIT, Scored, Verdict
from ..web.evidence import Evidence, weigh
from .recorder import Recorder

SILENT_S = 3.5 * HEARTBEAT_S
SAMPLES = 900
MAX_DETECTORS, MAX_NAME = 8, 100

Presence = Literal["up", "waiting", "finished", "down", "unheard"]


@dataclass
class Member:
    """An agent, by its own account."""

    neighbours: tuple[str, ...]
    heard: float = -math.inf
    instance: int = 0
    seq: int = 0
    state: bytes = b""
    finished: bool = False
    dropped: int = 0
    cuts: set[str] = field(default_factory=set)
    scores: dict[str, tuple[float, float]] = field(default_factory=dict)  # ND and its threshold
    distance: float = math.nan  # from the consensus

    def presence(self, now: float) -> Presence:
        if self.finished:
            return "finished"
        if now - self.heard > SILENT_S:
            return "down" if self.heard > -math.inf else "unheard"
        return "up" if self.state else "waiting"


class Complaint(NamedTuple):
    """What one agent holds against a neighbour."""

    since: float
    evidence: Evidence
    steps: tuple[Step, ...]  # only of a proof that held


class Sample(NamedTuple):
    time: float
    mean: float  # of the distances from the consensus
    greatest: float
    silent: int


class FleetState:
    """Times are seconds since the monitor started."""

    def __init__(self, bundle: MonitorBundle, recorder: Recorder | None = None) -> None:
        self.name, self.settings, self.recorder = bundle.name, bundle.settings, recorder
        self.positions = np.array(bundle.positions) if bundle.positions else None
        self.members = {agent: Member(neighbours) for agent, neighbours in bundle.neighbours.items()}
        self.complaints: dict[tuple[str, str], Complaint] = {}  # by accuser and accused
        self.samples: deque[Sample] = deque(maxlen=SAMPLES)
        self.now, self.connected, self.messages, self.rejected = 0.0, False, 0, 0
        self._started = time.time()
        self._speakers = {
            topics.topic(self.settings.run, topics.STATUS, agent): agent for agent in self.members
        }

    def hear(self, now: float, topic: str, payload: bytes) -> None:
        self.messages += 1
        try:
            if topic in self._speakers:
                self._hear_status(now, self._speakers[topic], decode_status(payload))
            else:
                self._hear_message(now, topic, payload)
        except ValueError:
            self.rejected += 1
        if self.recorder:
            self.recorder.count(len(payload))

    def sample(self, now: float, connected: bool) -> None:
        self.now, self.connected = now, connected
        distances = self._measure_agreement()
        mean, greatest = (fmean(distances), max(distances)) if len(distances) > 1 else (math.nan, math.nan)
        self.samples.append(Sample(now, mean, greatest, self.silent()))
        if self.recorder:
            self.recorder.flush()

    def clock(self, moment: float) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(self._started + moment))

    def presences(self) -> Counter[Presence]:
        return Counter(member.presence(self.now) for member in self.members.values())

    def silent(self) -> int:
        presences = self.presences()
        return presences["down"] + presences["unheard"]

    def proved(self) -> set[str]:
        return {agent for (_, agent), complaint in self.complaints.items() if complaint.evidence.proves}

    def suspected(self) -> set[str]:
        """Those accused without a proof. The word of a proved liar or a forger counts for nothing."""
        proved, forgers = self.proved(), self.forgers()
        return {agent for by, agent in self.accusations() if by not in proved and by not in forgers} - proved

    def forgers(self) -> set[str]:
        return {
            by for (by, _), complaint in self.complaints.items() if complaint.evidence.strength == "refuted"
        }

    def accusations(self) -> set[tuple[str, str]]:
        """Every link that was cut or reported, as accuser and accused."""
        return {
            (by, agent) for by, member in self.members.items() for agent in member.cuts
        } | self.complaints.keys()

    def _measure_agreement(self) -> list[float]:
        """The consensus is the median state of the trusted agents in their commonest instance."""
        for member in self.members.values():
            member.distance = math.nan
        present = {
            agent: member
            for agent, member in self.members.items()
            if member.state and member.presence(self.now) != "down"
        }
        distrusted = self._distrusted()
        if not (trusted := [member for agent, member in present.items() if agent not in distrusted]):
            return []
        instance = mode(member.instance for member in trusted)
        voters = [member for member in trusted if member.instance == instance]
        consensus = np.median([floats(member.state) for member in voters], axis=0)
        for member in present.values():
            if member.instance == instance:
                member.distance = float(np.linalg.norm(floats(member.state) - consensus))
        return [member.distance for member in voters]

    def _distrusted(self) -> set[str]:
        """Those that are proved to lie, or cut by most of their neighbours."""
        cuts = Counter(agent for member in self.members.values() for agent in member.cuts)
        return self.proved() | {
            agent for agent in cuts if 2 * cuts[agent] > len(self.members[agent].neighbours)
        }

    def _hear_status(self, now: float, who: str, status: Heartbeat | Report) -> None:
        _require(status.who == who)
        if isinstance(status, Report):
            self._note_verdict(now, who, status.verdict)
            return
        member, cuts = self.members[who], set(status.cuts)
        _require(len(status.state) in (0, 8 * self.settings.dim) and cuts.issubset(member.neighbours))
        _require(bool((np.abs(floats(status.state)) <= self.settings.terms.box).all()))
        if self.recorder and status.agreement:
            _require(status.agreement.suits(self.settings))
            self.recorder.hear_agreement(who, status.agreement)
        for readmitted in member.cuts - cuts:
            self.complaints.pop((who, readmitted), None)
        member.heard, member.cuts, member.scores = now, cuts, _nd_scores(status.scores)
        member.instance, member.seq, member.state = status.instance, status.seq, status.state
        member.finished, member.dropped = status.finished, status.dropped

    def _hear_message(self, now: float, topic: str, payload: bytes) -> None:
        message = decode(payload)
        _require(message.run == self.settings.run and message.who in self.members)
        _require(topic == topics.topic_of(message))
        if isinstance(message, Accusation):
            self._note_verdict(
                now, message.who, Verdict(0.0, message.accused, AUDIT, False, "", message.steps)
            )
            if self.recorder and self.complaints[message.who, message.accused].steps == message.steps:
                self.recorder.hear_accusation(now, message)
        elif isinstance(message, Step) and self.recorder:
            _require(self.recorder.hear_step(now, message))

    def _note_verdict(self, now: float, by: str, verdict: Verdict) -> None:
        """A proof that held stays until the agent is readmitted, and anything else until the next claim."""
        _require(verdict.agent in self.members[by].neighbours)
        held = self.complaints.get((by, verdict.agent))
        if held and held.evidence.proves:
            return
        evidence = weigh(verdict, self.settings, self.members[verdict.agent].neighbours)
        if not held or evidence != held.evidence:
            self.complaints[by, verdict.agent] = Complaint(
                now, evidence, verdict.steps if evidence.proves else ()
            )


def _nd_scores(scores: list[Scored]) -> dict[str, tuple[float, float]]:
    return {each.detector[:MAX_NAME]: (each.nd, each.nd_threshold) for each in scores[:MAX_DETECTORS]}


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("no honest agent sends this")

"""What the monitor knows. Any agent may lie to it, so it keeps a fixed amount for each agent and link."""

import math
import time
from collections import Counter, deque
from statistics import fmean, mode
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ...broker.mqtt import topics
from ...broker.mqtt.status import Heartbeat, Report, decode_status
from ...deploy.bundle import Deployed, MonitorBundle
from ...node.config import stamp
from ...node.messages import Accusation, Step, decode
from ...node.trace import AUDIT, Verdict
from ..web.evidence import Evidence, weigh
from .member import Listening, Member, Presence
from .recorder import Recorder

SAMPLES = 900
LARGEST = 1e300  # coefficient


class Complaint(NamedTuple):
    """What one agent holds against a neighbour."""

    since: float
    evidence: Evidence
    steps: tuple[Step, ...]  # only of a proof that held
    under: Deployed  # what they were taken under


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
        self.now, self.messages, self.rejected = 0.0, 0, 0
        self.connected, self.trouble = False, ""  # why the broker is out of reach
        self.listening = Listening(0.0, 0.0)
        self.deployed, self.earlier = bundle.deployed, [(e.settings.digest(), e) for e in bundle.earlier]
        digest = self.settings.digest()
        self._stamps = {agent: stamp(digest, theirs) for agent, theirs in bundle.neighbours.items()}
        self._started = time.time()
        self._speakers = {
            topics.topic(self.settings.run, topics.STATUS, agent): agent for agent in self.members
        }

    def hear(self, now: float, topic: str, payload: bytes) -> None:
        self.messages += 1
        self.note_broker(now)
        try:
            if topic in self._speakers:
                self._hear_status(now, self._speakers[topic], decode_status(payload))
            else:
                self._hear_message(now, topic, payload)
        except ValueError:
            self.rejected += 1
        if self.recorder:
            self.recorder.count(len(payload))

    def note_broker(self, heard: float | None, trouble: str = "") -> None:
        """When it last sent anything, or None if it is out of reach."""
        if heard is not None:
            self.listening = Listening(self.listening.since if self.connected else heard, heard)
        self.connected, self.trouble = heard is not None, trouble

    def sample(self, now: float) -> None:
        self.now = now
        distances = self._measure_agreement()
        mean, greatest = (fmean(distances), max(distances)) if len(distances) > 1 else (math.nan, math.nan)
        self.samples.append(Sample(now, mean, greatest, self.silent()))
        if self.recorder:
            self.recorder.flush()

    def clock(self, moment: float) -> str:
        return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(self._started + moment))

    def presences(self) -> Counter[Presence]:
        return Counter(map(self.presence, self.members))

    def presence(self, agent: str) -> Presence:
        return self.members[agent].presence(self.now, self.listening, self.connected)

    def being(self, *presences: Presence) -> dict[str, Member]:
        return {agent: member for agent, member in self.members.items() if self.presence(agent) in presences}

    def trusted(self) -> dict[str, Member]:
        """The agents that are at work or done, and neither proved to lie nor cut by most neighbours."""
        distrusted = self._distrusted()
        return {a: member for a, member in self.being("up", "finished").items() if a not in distrusted}

    def age(self) -> float:
        """Of the newest heartbeat; infinite before the first."""
        return self.now - max(member.heard for member in self.members.values())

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
        present = [member for member in self.being("up", "finished").values() if member.state]
        if not (trusted := [member for member in self.trusted().values() if member.state]):
            return []
        instance = mode(member.instance for member in trusted)
        voters = [member for member in trusted if member.instance == instance]
        consensus = np.median([self.settings.vector(member.state) for member in voters], axis=0)
        for member in present:
            if member.instance == instance:
                member.distance = float(np.linalg.norm(self.settings.vector(member.state) - consensus))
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
        member, cuts, dim = self.members[who], set(status.cuts), self.settings.dim
        if mismatched := status.settings not in (b"", self._stamps[who]):  # its numbers mean something else
            status = replace(status, state=b"", agreement=None, model=None, mixing=None, held_back=[])
            cuts &= set(member.neighbours)
        _require(len(status.state) in (0, self.settings.state_bytes) and cuts.issubset(member.neighbours))
        _require(bool((np.abs(self.settings.vector(status.state)) <= self.settings.terms.box).all()))
        if model := status.model:
            _require(len(model.estimate) == dim and bool((np.abs(model.estimate) <= LARGEST).all()))
        if self.recorder and status.agreement:
            _require(status.agreement.suits(self.settings))
            self.recorder.hear_agreement(who, status.agreement)
        for readmitted in member.cuts - cuts:
            self.complaints.pop((who, readmitted), None)
        member.take(now, status, cuts, mismatched)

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
        under = self._taken_under(verdict)
        evidence = weigh(verdict, under.settings, under.neighbours[verdict.agent])
        if not held or evidence != held.evidence:
            steps = verdict.steps if evidence.proves else ()
            self.complaints[by, verdict.agent] = Complaint(now, evidence, steps, under)

    def _taken_under(self, verdict: Verdict) -> Deployed:
        """A proof outlasts a new deployment, but not the accused's own key, which may have been stolen."""
        agent, key = verdict.agent, self.settings.keys.get(verdict.agent)
        for digest, each in self.earlier if verdict.steps else ():
            same_key = agent in each.neighbours and each.settings.keys.get(agent) == key
            if same_key and verdict.steps[0].settings == stamp(digest, each.neighbours[agent]):
                return each
        return self.deployed


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("no honest agent sends this")

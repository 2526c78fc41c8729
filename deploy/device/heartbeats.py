"""What a device tells the monitor, and when."""

import secrets
import time

from ...broker.mqtt import topics
from ...broker.mqtt.status import HEARTBEAT_S, QUIET_HEARTBEAT_S, Completed, Heartbeat, Report, RowStatus
from ...engines.live.driver import Driver
from ...engines.modelfile import Estimate
from ...node.continuous import ContinuousAgent
from ...node.messages import UNHEARD, encode
from ...node.trace import Scored, Verdict

QUIET_REPORT_S = 30.0  # proofs are larger than heartbeats


class Heartbeats:
    def __init__(self, driver: Driver) -> None:
        self.driver, self.agent, self.process = driver, driver.agent, secrets.randbits(32)
        self.scores: dict[str, Scored] = {}
        self.alerts: dict[str, Verdict] = {}
        self._sent = self._reported = -QUIET_REPORT_S
        self._was_idle = False

    @property
    def idle(self) -> bool:
        return self.agent.quiet or self.agent.finished

    @property
    def due(self) -> bool:
        return not (self.idle and self._was_idle) or time.monotonic() >= self._sent + QUIET_HEARTBEAT_S

    def send(self, completed: Estimate | None, rows: RowStatus | None, unwritable: list[str]) -> None:
        agent, latest, now = self.agent, self.agent.latest, time.monotonic()
        cuts = {link.id: link.cut for link in agent.links.values() if link.cut}
        continuous = agent if isinstance(agent, ContinuousAgent) and self.driver.started.is_set() else None
        beat = Heartbeat(
            agent.id,
            self.driver.now(),
            agent.instance,
            agent.epoch,
            max(latest.seq, 0),
            latest.after,
            agent.finished,
            list(cuts),
            list(self.scores.values()),
            self.driver.dropped,
            agreement=None if self.idle else agent.local.agreement,
            settings=agent.neighbourhood.sender[1],
            process=self.process,
            every_s=QUIET_HEARTBEAT_S if self.idle else HEARTBEAT_S,
            mixing=list(continuous.roster.heard) if continuous else self._mixing(),
            settled=bool(continuous and continuous.settling.state is not None),
            held_back=sorted(agent.neighbourhood.held_back - cuts.keys()),
            model=_brief(completed) if completed else None,
            rows=rows,
            unwritable=unwritable,
        )
        verdicts = list((self.alerts | cuts).values())
        if self.agent.quiet and self._was_idle and now < self._reported + QUIET_REPORT_S:
            verdicts = []
        self._sent, self._was_idle, self._reported = now, self.idle, now if verdicts else self._reported
        for status in (beat, *(Report(agent.id, verdict) for verdict in verdicts)):
            self.driver.client.publish(
                topics.topic(agent.settings.run, topics.STATUS, agent.id), encode(status)
            )

    def _mixing(self) -> list[str]:
        return [link.id for link in self.agent.standing if link.latest is not UNHEARD]


def _brief(completed: Estimate) -> Completed:
    return Completed(completed.estimate, completed.time, completed.rows, len(completed.agents or ()))

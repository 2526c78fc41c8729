"""A run's cuts and alerts, each with its evidence."""

from pathlib import Path

import msgspec

from ...common.ids import slug
from ...node.config import Settings
from ...node.defences.proofs.file import ProofFile
from ...node.messages import encode
from ...node.trace import AUDIT, Verdict
from ..results.history import History
from ..results.summary import Entry, Summary
from ..web.evidence import Case, Evidence, weigh
from .content import own_file

MAX_CASES = 5_000


def cases(folder: Path, summary: Summary, history: History | None) -> list[Case]:
    """Cuts take precedence over alerts, and the most suspect agents come first."""
    entries = [(cut, True) for cut in summary.cuts] + [(alert, False) for alert in summary.alerts]
    rank = {suspect.agent: place for place, suspect in enumerate(summary.suspects)}
    stored = history and _StoredProofs(history)
    return [
        Case(
            entry.by,
            entry.agent,
            cut,
            f"at tick {entry.tick:,}",
            (stored.weigh(entry) if stored else _filed(folder, entry))
            or Evidence.claimed(entry.detector, entry.reason),
        )
        for entry, cut in sorted(entries[:MAX_CASES], key=lambda pair: rank[pair[0].agent])
    ]


class _StoredProofs:
    """The proofs in a history. One that neighbours share is checked once."""

    def __init__(self, history: History) -> None:
        self.settings, self.agents = history.signed_settings, history.agents
        self.known: dict[bytes, Evidence] = {}
        self.index = {agent: i for i, agent in enumerate(history.agents)}
        self.starts, self.neighbours = history.graph.adjacency()
        self.proofs = {
            (by, found.agent, int(found.tick), found.detector): found
            for by, found in history.findings
            if isinstance(found, Verdict) and found.steps
        }

    def weigh(self, entry: Entry) -> Evidence | None:
        if not (found := self.proofs.get((entry.by, entry.agent, entry.tick, entry.detector))):
            return None
        if (key := encode((found.agent, found.steps))) not in self.known:
            i = self.index[entry.agent]
            around = tuple(self.agents[j] for j in self.neighbours[self.starts[i] : self.starts[i + 1]])
            self.known[key] = weigh(found, self.settings, around)
        return self.known[key]


def _filed(folder: Path, entry: Entry) -> Evidence | None:
    """The replay of a fleet's traces has no history, only proof files."""
    path = own_file(folder, f"proofs/{slug(entry.agent)}.by.{slug(entry.by)}.json")
    if not path or entry.detector != AUDIT:
        return None
    file = msgspec.json.decode(path.read_bytes(), type=ProofFile)
    verdict = Verdict(entry.tick, entry.agent, entry.detector, True, entry.reason, file.steps)
    return weigh(verdict, msgspec.msgpack.decode(file.settings, type=Settings), file.neighbours)

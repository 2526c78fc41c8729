"""The proofs of a run, as files that anyone can check offline."""

from pathlib import Path
from typing import NamedTuple

from ...common.errors import InputError
from ...common.ids import slug
from ...engines.outcome import Finding
from ...node.config import Settings
from ...node.defences.proofs.file import check_proof, proof_bytes
from ...node.trace import Verdict
from ...scenarios.plan import Plan

MAX_PROOF_BYTES = 2**28


class Verification(NamedTuple):
    path: Path
    agent: str
    run: str
    reason: str | None  # None: the steps prove nothing
    key: bytes | None  # the public key that signed them; None for a simulation's


def save_proofs(folder: Path, plan: Plan, findings: list[tuple[str, Finding]]) -> None:
    ids = plan.graph.agents
    for by, found in findings:
        if isinstance(found, Verdict) and found.steps:
            neighbours = tuple(ids[j] for j in plan.neighbours(plan.index[found.agent]))
            save_proof(folder, by, found, plan.settings, neighbours)


def save_proof(
    folder: Path, by: str, found: Verdict, settings: Settings, neighbours: tuple[str, ...]
) -> None:
    (folder / "proofs").mkdir(exist_ok=True)
    path = folder / "proofs" / f"{slug(found.agent)}.by.{slug(by)}.json"
    path.write_bytes(proof_bytes(settings, neighbours, found.steps))


def verify(place: str | Path) -> list[Verification]:
    """Check a proof file, or every proof of a run's folder."""
    place = Path(place)
    paths = (
        [place]
        if place.is_file()
        else sorted(place.glob("proofs/*.json")) or sorted(place.glob("*.by.*.json"))
    )
    if not paths:
        raise InputError(f"{place}: is no proof file, and holds none")
    checked = []
    for path in paths:
        if path.stat().st_size > MAX_PROOF_BYTES:
            raise InputError(f"{path}: a proof may have {MAX_PROOF_BYTES // 2**20} MiB at most")
        settings, agent, proof = check_proof(path.read_bytes(), str(path))
        checked.append(
            Verification(path, agent, settings.run, proof.reason if proof else None, settings.keys.get(agent))
        )
    return checked

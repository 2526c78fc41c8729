"""The report on a reproduction of the papers."""

from pathlib import Path

import msgspec

from ...common.wording import count
from ...scenarios.readers.spreadsheet import read_csv
from ..experiments.reproduction.claims import Claim
from .content import Cell, Content, Panel, haste, saved_figure, table

SHOWN = 6


def describe(folder: Path) -> Content:
    claims = msgspec.json.decode((folder / "claims.json").read_bytes(), type=list[Claim])
    results, failed = read_csv(folder / "results.csv"), [claim for claim in claims if not claim.holds]
    figures: dict[str, list[Claim]] = {}
    for claim in claims:
        figures.setdefault(claim.figure, []).append(claim)
    sentences = [
        f"The reproduction bore out {len(claims) - len(failed):,} of {count(len(claims), 'claim')}.",
        *(f"{_title(claim.figure)}, not seen: {claim.claim.rstrip('.')}." for claim in failed[:SHOWN]),
    ]
    if len(failed) > SHOWN:
        sentences.append(f"The other {len(failed) - SHOWN:,} that failed stand beside their figures.")
    return Content(
        "reproduction",
        sentences,
        "mixed" if failed else "good",
        {"figures": str(len(figures)), "claims": str(len(claims)), "not seen": str(len(failed))},
        haste(folder / "reproduction.json"),
        panels=[_panel(folder, name, its) for name, its in figures.items()],
        tables=[table("Every result", results.columns, results.iter_rows(), len(results), folded=True)],
    )


def _panel(folder: Path, name: str, claims: list[Claim]) -> Panel:
    rows = (
        [
            Cell("✓ holds", None, "good") if each.holds else Cell("✗ not seen", None, "bad"),
            each.claim,
            each.evidence,
        ]
        for each in claims
    )
    tables = [table("Claims", ["verdict", "claim", "evidence"], rows, len(claims))]
    return Panel(f"paper-{name}", _title(name), files=saved_figure(folder, f"figures/{name}"), tables=tables)


def _title(figure: str) -> str:
    return f"Figure {figure}" if figure.isdigit() else figure.capitalize()

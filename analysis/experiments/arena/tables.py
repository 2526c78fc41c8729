"""An arena's manifest, and the tables that are made from its journal."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from ....common.kinds import label, stacked
from ....scenarios.readers.spreadsheet import read_csv, write_csv
from ..intervals import mean_intervals
from ..measures import COLUMN, Measure, without_usual_measure
from ..store import Manifest, Store
from .entries import Entrant
from .evaluation import Pairing
from .ranking import rank, verdict

RUNS, RESULTS, RANKING = "runs.csv", "results.csv", "ranking.csv"
NAMES, SETTINGS = ("scenario", "attack", "defence"), ("attack_settings", "defence_settings")
MEASURES = ("excess_loss", "false_cuts", "missed")


class ArenaManifest(Manifest, kw_only=True, tag="gossipguard arena"):
    kind = "arena"
    newest = 2
    version_1_results = "duels"

    quick: bool
    attackers: dict[str, list[str]]  # by scenario, without those that each seed draws


@dataclass(frozen=True)
class Arena:
    folder: Path
    results: pl.DataFrame  # a row for each scenario, attack and defence
    ranking: pl.DataFrame  # a row for each scenario and defence, the least worst case first

    def verdict(self) -> list[str]:
        """A sentence on each scenario. They hold users' text, so escape them for the medium."""
        return [verdict(rows) for rows in self.ranking.partition_by("scenario")]


def load_arena(folder: str | Path) -> Arena:
    """An arena's tables, as its folder holds them."""
    folder = Path(folder)
    ArenaManifest.read(folder)
    tables = (read_csv(folder / name, (*NAMES, *SETTINGS, "worst_attack")) for name in (RESULTS, RANKING))
    return Arena(folder, *(table.cast(dict.fromkeys(_intervals(table), pl.Float64)) for table in tables))


def manifest_of(entrants: list[Entrant]) -> ArenaManifest:
    scenarios = [entrant.scenario for entrant in entrants]
    attackers = {
        each.name: [agent for table in each.attacker if table.count is None for agent in table.agents]
        for each in scenarios
    }
    return ArenaManifest(version=ArenaManifest.newest, quick=entrants[0].quick, attackers=attackers)


def write_tables(store: Store, entrants: list[Entrant]) -> None:
    found, defences = store.results(list[Pairing]), [each.whole.defence.kind for each in entrants]
    rows = []
    for entrant in entrants:
        attacks = ["none", *(attack.kind for attack in entrant.attacks)]
        for attack, defence, runs in map(msgspec.structs.astuple, found[entrant.digest]):
            names = entrant.whole.name, _label(attack.kind, attacks), _label(defence.kind, defences)
            shared = dict(
                zip(
                    (*NAMES, *SETTINGS),
                    (*names, _text(attack.parameters), _text(defence.parameters | defence.changes)),
                    strict=True,
                )
            )
            rows += [shared | run.row() for run in runs]
    table = pl.DataFrame(rows, infer_schema_length=None)
    metrics, table = table.columns[table.columns.index(COLUMN) + 1 :], without_usual_measure(table)
    write_csv(table, store.folder / RUNS)
    keys = [*SETTINGS, *{COLUMN} & set(table.columns)]
    means = mean_intervals(table, [*NAMES, *keys], [*MEASURES, *metrics])
    scores = (column for name in metrics for column in Measure(name).interval)
    results = means.select(*NAMES, *MEASURES, *Measure().interval[1:], *scores, "runs", *keys)
    write_csv(results, store.folder / RESULTS)
    write_csv(rank(results), store.folder / RANKING)


def _intervals(table: pl.DataFrame) -> list[str]:
    """Columns that may be empty, or hold only whole numbers."""
    names = [name.removesuffix("_low") for name in table.columns if name.endswith("_low")]
    return [column for name in names for column in Measure(name).interval]


def _label(kind: Any, rivals: list[Any]) -> str:
    """A plug-in goes by its file's name and its class, unless a rival would too."""
    alike = {rival for rival in rivals if label(rival) == label(kind)}
    return label(kind) if len(alike) <= 1 else "+".join(stacked(kind))


def _text(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={msgspec.json.encode(value).decode()}" for key, value in settings.items())

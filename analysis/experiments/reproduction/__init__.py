"""The papers' figures, and a verdict on each of their claims."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from ....common.errors import InputError
from ....common.files import write_file, write_json
from ....common.progress import Progress, quietly
from ..runner import Runner
from ..runner.jobs import Entry, Job
from ..store import Manifest, open_store, succeeded
from .claims import Claim, FigureResult


class ReproductionManifest(Manifest, kw_only=True, tag="gossipguard reproduction"):
    kind = "reproduction"
    newest = 2
    version_1_results = "curves"

    quick: bool

    def conflict(self, held: Self) -> str | None:
        return None if held.quick == self.quick else "made in another size"


class Reproduction(NamedTuple):
    folder: Path
    claims: list[Claim]


def reproduce(
    figures: Iterable[str | int] = (),
    *,
    quick: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Reproduction:
    """Redraw some figures, by default all. In the folder of an earlier call, it does what is missing."""
    from .figures import FIGURES
    from .setups import FULL, QUICK

    wanted = list(dict.fromkeys(str(figure).strip().lower() for figure in figures)) or list(FIGURES)
    if unknown := [figure for figure in wanted if figure not in FIGURES]:
        raise InputError(f"unknown figure {unknown[0]!r}. Choose from: {', '.join(FIGURES)}.")
    # Figures share trained models, so by default one process makes them all.
    runner = Runner(workers if workers is not None or scheduler else 1, scheduler, progress)
    work = partial(_reproduce, QUICK if quick else FULL)
    jobs = [Job(name, work, title=name if name == "slides" else f"figure {name}") for name in FIGURES]
    manifest = ReproductionManifest(version=ReproductionManifest.newest, quick=quick)
    with open_store(out, "reproduction", manifest, jobs) as store:
        _write(store.folder, done := store.results(FigureResult))
        for _ in succeeded(store.complete(runner, cells=wanted)):
            _write(store.folder, done := store.results(FigureResult))
    return Reproduction(store.folder, [claim for figure in wanted for claim in done[figure].claims])


def _reproduce(size: Any, job: Job, _: object) -> list[Entry]:
    from .figures import FIGURES

    return [Entry(cell=job.cell, seed=0, result=msgspec.to_builtins(FIGURES[job.cell](size)))]


def _write(folder: Path, done: dict[str, FigureResult]) -> None:
    import polars

    from .drawing import draw

    (folder / "curves").mkdir(exist_ok=True)
    fields, rows = msgspec.structs.asdict, []
    for name, found in done.items():
        if not (folder / "curves" / f"{name}.json").exists():
            draw(found, folder / "figures" / name)
        write_file(folder / "curves" / f"{name}.json", msgspec.json.encode(found), None)
        rows += [{"figure": name, **fields(each), **fields(each.roc)} for each in found.curves]
    if rows:
        table = [{key: row[key] for key in row if key not in ("roc", "curve")} for row in rows]
        polars.DataFrame(table).write_csv(folder / "results.csv")
        write_json(folder / "claims.json", [claim for found in done.values() for claim in found.claims])

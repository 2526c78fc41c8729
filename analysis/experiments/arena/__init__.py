"""The arena: every attack against every defence, both tuned on other seeds than those that are scored."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ....common.errors import InputError
from ....common.progress import Progress, quietly
from ....scenarios.loading import Source
from ..runner import Runner
from ..runner.user_files import UserFiles
from ..store import open_store, succeeded
from .entries import list_entrants
from .evaluation import job_of
from .tables import Arena, load_arena, manifest_of, write_tables
from .warm_up import compile_loop, compile_rules

__all__ = ["Arena", "arena", "load_arena"]

SEEDS, QUICK_SEEDS, MAX_SEEDS = 24, 3, 100_000


def arena(
    *scenarios: Source,
    attacks: Sequence[str] = (),
    defences: Sequence[str] = (),
    quick: bool = False,
    seeds: int | None = None,
    changes: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    send: Iterable[str | Path] = (),
    out: str | Path | None = None,
    progress: Progress = quietly,
) -> Arena:
    """Run the arena on some scenarios, or on the built-in set, and keep its tables and heat maps in a folder.

    Plug-ins in `attacks` and `defences` join the built-in kinds; naming one of those leaves only the
    named. If `out` holds part of this arena, only the rest is run. `scheduler` and `send` are as in `sweep`.
    """
    given, seeds = seeds is not None, (QUICK_SEEDS if quick else SEEDS) if seeds is None else seeds
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"--seeds: expected 1 to {MAX_SEEDS:,}, got {seeds}")
    runner, files = Runner(workers, scheduler, progress), UserFiles(send)
    entrants = list_entrants(scenarios, changes or {}, attacks, defences, seeds, quick, files, given)
    with open_store(out, "arena", manifest_of(entrants), list(map(job_of, entrants))) as store:
        batched = [each for each in entrants if not each.neural]
        compiling = (compile_loop, partial(compile_rules, batched)) if batched else ()
        list(succeeded(store.complete(runner, files, first=compiling)))
        write_tables(store, entrants)
    from .heat_map import draw_heat_maps

    draw_heat_maps(done := load_arena(store.folder))
    return done

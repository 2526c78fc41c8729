"""Steps, scores and verdicts as polars dataframes. Reading them runs no plug-in."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import structlog
from polars.io.plugins import register_io_source

from ...common.errors import InputError
from ...engines.outcome import MAX_SCORES
from ...engines.tracefile import find_traces, open_trace
from ...node.config import AgentInfo
from ...node.messages import Step
from ...node.trace import Agreed, Heard, Readmitted, Record, Scored, Took, Verdict
from ...node.units import Agreement, parameter_names, user_state
from . import history

Units = Literal["user", "working"]
STATES = ("before", "partner_state", "after")
STEPS = pl.Schema(
    {"by": str, "agent": str, "tick": float, "instance": int, "epoch": int, "seq": int}
    | {"partner": str, "partner_seq": int, "opens": bool, "share": float}
)
SCORES = pl.Schema(
    {"by": str, "agent": str, "tick": float, "detector": str}
    | dict.fromkeys(["nd", "nd_threshold", "nl", "nl_threshold"], float)
)
VERDICTS = pl.Schema({"by": str, "agent": str, "tick": float, "detector": str, "action": str, "reason": str})


def load_steps(place: str | Path, *, heard: bool = False, units: Units = "user") -> pl.DataFrame:
    """A row for each step that an agent took. With `heard`, also for each that it heard from a neighbour."""
    return pl.concat(stream_steps(place, heard=heard, units=units), rechunk=True).sort(
        "tick", maintain_order=True
    )


def stream_steps(place: str | Path, *, heard: bool = False, units: Units = "user") -> Iterator[pl.DataFrame]:
    """The same rows in small pieces, trace after trace, so that no trace has to fit in memory."""
    if units not in ("user", "working"):
        raise InputError(f"unknown units {units!r}; choose user or working")
    schema = None
    for path in find_traces(Path(place)):
        with open_trace(path) as (info, batches):
            empty = _step_frame(info, [], units, None)
            if schema is None:
                yield empty
            elif schema != empty.schema:
                raise InputError(f"{path}: belongs to another run than the traces beside it")
            schema = empty.schema
            for agreement, records in _by_agreement(batches):
                if steps := list(_steps_in(records, heard)):
                    try:
                        yield _step_frame(info, steps, units, agreement)
                    except ValueError:
                        raise InputError(f"{path}: the trace does not fit its own header") from None


def scan_steps(place: str | Path, *, heard: bool = False, units: Units = "user") -> pl.LazyFrame:
    """The stream as a lazy frame, for queries that end in `collect(engine="streaming")` or a `sink_`."""

    def source(
        columns: list[str] | None, keep: pl.Expr | None, rows: int | None, _: Any
    ) -> Iterator[pl.DataFrame]:
        for piece in stream_steps(place, heard=heard, units=units):
            if rows is not None:
                piece, rows = piece.head(rows), rows - len(piece)
            yield (piece if keep is None else piece.filter(keep)).select(columns or pl.all())
            if rows is not None and rows <= 0:
                return

    return register_io_source(source, schema=next(stream_steps(place, units=units)).schema)


def state_names(place: str | Path) -> list[str]:
    """What each coordinate of a state stands for."""
    with open_trace(find_traces(Path(place))[0]) as (info, _):
        return parameter_names(info.settings)


def load_scores(place: str | Path) -> pl.DataFrame:
    """A row for each neighbour in each decision of a statistical detector."""
    return pl.concat(stream_scores(place), rechunk=True).sort("tick", "by", maintain_order=True)


def stream_scores(place: str | Path) -> Iterator[pl.DataFrame]:
    yield SCORES.to_frame()
    for found in _findings(Path(place), Scored):
        rows = [
            (by, agent, s.tick, s.detector, s.nd, s.nd_threshold, nl, s.nl_threshold)
            for by, s in found
            for agent, nl in s.nl.items()
        ]
        if not has_traces(place) and len(found) >= MAX_SCORES:
            structlog.get_logger().warning(
                f"without traces, a run keeps {MAX_SCORES:,} decisions per detector"
            )
        yield pl.DataFrame(rows, SCORES, orient="row")


def load_verdicts(place: str | Path) -> pl.DataFrame:
    """A row for each cut, alert and readmission."""
    rows = [
        (by, v.agent, v.tick, v.detector, "cut" if v.cut else "alert", v.reason)
        if isinstance(v, Verdict)
        else (by, v.agent, v.tick, None, "readmit", v.reason)
        for found in _findings(Path(place), Verdict, Readmitted)
        for by, v in found
    ]
    return pl.DataFrame(rows, VERDICTS, orient="row").sort("tick", "by", maintain_order=True)


def has_traces(place: str | Path) -> bool:
    """False for a run that kept only its history: one in `batch` or with `--trace off`, or a replay."""
    return (Path(place) / "traces").exists() or not (Path(place) / history.FILE).exists()


def _findings(place: Path, *kinds: type) -> Iterator[list[tuple[str, Any]]]:
    if not has_traces(place):
        yield [(by, found) for by, found in history.load_history(place).findings if type(found) in kinds]
        return
    for path in find_traces(place):
        with open_trace(path) as (info, batches):
            for batch in batches:
                if found := [(info.id, record) for record in batch if type(record) in kinds]:
                    yield found


def _by_agreement(batches: Iterable[list[Record]]) -> Iterator[tuple[Agreement | None, list[Record]]]:
    """Runs of records whose states are in the same units."""
    agreement = None
    for batch in batches:
        start = 0
        for place, record in enumerate(batch):
            if type(record) is Agreed:
                yield agreement, batch[start:place]
                agreement, start = record.agreement, place
        yield agreement, batch[start:]


def _steps_in(records: Iterable[Record], heard: bool) -> Iterator[tuple[float, Step]]:
    for record in records:
        if type(record) is Took:
            yield record.tick, record.step
        elif heard and type(record) is Heard and type(record.message) is Step:
            yield record.tick, record.message


def _step_frame(
    info: AgentInfo, steps: list[tuple[float, Step]], units: Units, agreement: Agreement | None
) -> pl.DataFrame:
    rows = [
        (info.id, s.who, tick, s.instance, s.epoch, s.seq, s.partner, s.partner_seq, s.opens, s.share)
        for tick, s in steps
    ]
    settings, frame = info.settings, pl.DataFrame(rows, STEPS, orient="row")
    if settings.neural:  # its traces hold no states
        return frame.with_columns(pl.when(pl.col("partner").is_not_null()).then("partner_seq"))
    for name in STATES:
        data = b"".join([getattr(step, name) or step.before for _, step in steps])
        states = np.frombuffer(data).reshape(len(steps), settings.dim)
        if units == "user":
            states = agreement.user_states(states) if agreement else user_state(settings.scaling, states)
        frame = frame.with_columns(pl.Series(name, states, pl.Array(pl.Float64, settings.dim)))
    return frame.with_columns(
        pl.when(pl.col("partner").is_not_null()).then(pl.col("partner_seq", "partner_state"))
    )

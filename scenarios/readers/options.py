"""The scenario keys that say where a file is, and settle what it leaves open."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ...common.errors import InputError


class Dialect(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys that `[topology]` and `[problem]` share. None means: work it out from the file."""

    comments: bool | None = None
    separator: Annotated[str, Meta(pattern=r"^[\t -!#-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None


class GraphSource(Dialect, frozen=True, kw_only=True):
    path: str = ""
    largest_component: bool = False
    radio_range: Annotated[float, Meta(gt=0)] | None = None
    format: Literal["graphml", "gml", "json", "edges", "neighbours", "matrix", "coordinates"] | None = None
    ends: tuple[str, str] | None = None
    labels_as_ids: bool = False
    header: bool | None = None

    def __post_init__(self) -> None:
        if not self.path:
            raise ValueError('kind = "file" needs a path')
        if (self.radio_range is not None) != (self.format == "coordinates") and self.format:
            raise ValueError('radio_range and format = "coordinates" go together')


class TableSource(Dialect, frozen=True, kw_only=True):
    """The keys of `[problem]` that say where a table is and how to read it."""

    path: str | None = None  # a file; or a folder or glob, for a file per agent
    dataset: Literal["diabetes", "digits", "breast-cancer", "fashion-mnist"] | None = None
    target: str | None = None
    features: list[str] | None = None
    owner: str | None = None
    sort_by: str | None = None
    categories: dict[str, list[str | int | float]] = {}  # a column's levels; the first is the baseline
    classes: list[str | int | float] | None = None  # the target's labels, in the order 0, 1, ...
    keep_constant: bool = False
    # Each row is an image of this height and width, or of these channels, height and width.
    shape: Annotated[tuple[Annotated[int, Meta(ge=1)], ...], Meta(min_length=2, max_length=3)] | None = None

    def __post_init__(self) -> None:
        if self.path is not None and self.dataset is not None:
            raise InputError("give path or dataset, not both")
        if self.owner is not None and self.sort_by is not None:
            raise InputError("give owner or sort_by, not both")


class LogSource(TableSource, frozen=True, kw_only=True):
    """A table that grows, such as a device's log."""

    window: Annotated[int, Meta(ge=1, le=10**12)] | None = None  # of rows: each agent keeps its newest
    valid: dict[str, tuple[float, float]] = {}  # a column's least and greatest value

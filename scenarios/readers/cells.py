"""A rectangle of text cells, each of which can say where it came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from ...common.errors import InputError
from ...common.ids import agent_id
from ...common.kinds import suggest
from ...common.wording import count, quoted
from .files import check_bytes
from .spelling import TOTAL, fold

HEAD_ROWS = 50  # a header is looked for this far down
NUMBER_LIKE = r"^[-+−(]?[$€£]? ?[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)? ?[%$€£)]?$"


def is_number(cell: str | None) -> bool:
    return bool(re.match(NUMBER_LIKE, cell or ""))


@dataclass
class Cells:
    path: Path
    frame: pl.DataFrame  # stripped text; an empty cell is null
    lines: pl.Series  # each row's line in its file
    decimal: str | None = None
    separator: str | None = None
    titles: list[str] = field(default_factory=list)  # one per column, once the header is known
    remark: list[str] = field(default_factory=list)  # the comment above the data, where NumPy puts titles
    files: pl.Series | None = None  # each row's file, when there are several
    parts: list["Cells"] = field(default_factory=list)  # those files, in the same order
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path, frame: pl.DataFrame, lines: pl.Series, decimal: str | None) -> "Cells":
        """Without padding and empty rows."""
        check_bytes(
            path,
            sum(frame.select(pl.all().str.len_bytes().cast(pl.Int64).sum()).row(0)) if frame.width else 0,
        )
        frame = frame.select(pl.all().str.strip_chars().replace("", None))
        if not any(column.count() for column in frame):
            raise InputError(f"{path}: the file is empty")
        cells = cls(path, frame, lines, decimal)
        return cells.where(cells.filled() > 0)

    def filled(self) -> pl.Series:
        """How many cells of each row hold something."""
        return self.frame.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()

    def where(self, kept: pl.Series) -> "Cells":
        files = None if self.files is None else self.files.filter(kept)
        return replace(self, frame=self.frame.filter(kept), lines=self.lines.filter(kept), files=files)

    def rows(self, start: int, stop: int | None = None) -> "Cells":
        return replace(self, frame=self.frame[start:stop], lines=self.lines[start:stop])

    def head(self) -> list[tuple[str | None, ...]]:
        return self.frame.head(HEAD_ROWS).rows()

    def error(self, row: int, cause: str, column: int | None = None) -> InputError:
        place = f"{self.path if self.files is None else self.files[row]}, line {self.lines[row]}"
        if column is not None:
            place += f", column {quoted(self.titles[column]) if self.titles else column + 1}"
        return InputError(f"{place}: {cause}")

    def from_row(self, start: int) -> "Cells":
        """Without the title above row `start`, the totals and footnotes below the data, and empty margins."""
        stop = self.frame.height
        while stop > start + 1 and self.frame.height - stop < HEAD_ROWS and self._is_footer(stop - 1):
            stop -= 1
        body = self.rows(start, stop)
        used = [i for i, column in enumerate(body.frame) if column.count()]
        body.frame = body.frame[:, used[0] : used[-1] + 1]
        body.notes = list(self.notes)
        for skipped, side, first in (start, "above", 0), (self.frame.height - stop, "below", stop):
            if skipped:
                text = quoted(next(filter(None, self.frame.row(first))))
                body.notes.append(f"skipped {count(skipped, 'line')} {side} the data, from {text}")
        return body

    def _is_footer(self, row: int) -> bool:
        first, *others = filter(None, self.frame.row(row))
        if others:
            column = self.frame.to_series(self.frame.row(row).index(first))
            is_unique = TOTAL.fullmatch(first) and (column == first).sum() == 1
            return bool(is_unique) and all(map(is_number, others))
        recent = self.lines[max(row - 5, 0) : row + 1]
        after_gap = recent[-1] - recent[0] >= len(recent)
        return " " in first and not is_number(first) and (after_gap or ": " in first)

    def under_header(self, row: int) -> "Cells":
        """The data below a header row."""
        cells = self.from_row(row)
        header = cells.frame.row(0)
        body = replace(cells.rows(1), titles=[" ".join((title or "").split()) for title in header])
        width = max(i for i, title in enumerate(header) if title) + 1
        for extra in body.frame[:, width:]:
            if extra.count():
                at = extra.is_not_null().arg_true()[0]
                cause = f"{quoted(extra[at])} lies beyond the header's {count(width, 'column')}"
                raise body.error(at, f"{cause}. Name its column, or quote cells that contain the separator.")
        if self.separator == " " and len(short := (body.filled() < width).arg_true()):
            raise body.error(
                short[0], "a cell is missing, and blanks do not show which. Write NA in its place."
            )
        repeats = pl.all_horizontal(
            pl.nth(i).eq_missing(pl.lit(title, pl.String)) for i, title in enumerate(header)
        )
        repeated = body.frame.select(repeats).to_series()
        if repeated.any():
            body.notes.append(f"skipped {count(int(repeated.sum()), 'repeat')} of the header")
            return body.where(~repeated)
        return body

    def find(self, name: str) -> int:
        """The column with this title."""
        found = [i for i, title in enumerate(self.titles) if title == name]
        found = found or [i for i, title in enumerate(self.titles) if fold(title) == fold(name)]
        if not found:
            raise InputError(f"{self.path}: no column {name!r}. {suggest(name, filter(None, self.titles))}")
        if len(found) > 1:
            raise InputError(f"{self.path}: {len(found)} columns are named {name!r}. Rename all but one.")
        return found[0]

    def ids(self, column: int) -> pl.Series:
        """A column of agent ids, in their one spelling."""
        texts = self.frame.to_series(column)
        if self.separator != "," and texts.str.contains(r"^\d+(,0{1,2})?$").all():
            texts = texts.str.replace(",", ".", literal=True)
        unusual = texts.filter(texts.str.contains(r"[.+]|  |[^ -~]")).unique()
        return texts.replace({text: agent_id(text) for text in unusual}) if len(unusual) else texts


def with_titles(cells: Cells, wanted: Sequence[str]) -> Cells:
    """Find the header: the first row that names most of the wanted columns, or else the first full row."""
    names = set(map(fold, wanted))
    head = cells.head()
    sizes = [sum(map(bool, row)) for row in head]
    hits = [len(names & set(map(fold, row))) * (size > 1) for row, size in zip(head, sizes, strict=True)]
    if max(hits):
        return cells.under_header(max(range(len(head)), key=lambda row: (hits[row], sizes[row])))
    if names & set(map(fold, cells.remark)) and len(cells.remark) == cells.frame.width:
        return replace(cells, titles=[title.strip() for title in cells.remark])
    row = next(row for row, size in enumerate(sizes) if 2 * size > max(sizes))
    if all(map(is_number, filter(None, head[row]))):
        raise cells.error(row, "these are numbers, where a header should name the columns")
    return cells.under_header(row)

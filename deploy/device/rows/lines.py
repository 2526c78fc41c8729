"""A log's lines as numbers. A bad line is skipped and counted, and never stops the rest."""

import csv
import re
from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ....common.errors import InputError
from ....common.lanes import Array
from ....common.wording import count, quoted
from ....scenarios.readers.options import LogSource
from ....scenarios.readers.spelling import EITHER_MARK, TOTAL, fold
from .columns import NUMBERS, Columns

SEPARATORS = "\t;|, "
COMMENT = re.compile(r"\s*((#+|%+|//)( |$)|$)")
SAMPLE_ROWS = 1000  # in which to look for the decimal mark


class Layout(NamedTuple):
    header: str
    separator: str
    width: int
    places: list[int]  # of the columns that are needed


class Lines:
    """Reads one file's lines, a block at a time. A header anywhere sets the layout of those below it."""

    def __init__(self, name: str, source: LogSource, columns: Columns) -> None:
        self.name, self.source, self.columns = name, source, columns
        self.layout: Layout | None = None
        self.mark: str | None = source.decimal
        self.number = self.skipped = 0
        self.last_skipped = ""

    def layout_of(self, line: str) -> Layout | None:
        """If the line names every needed column. That also tells the separator."""
        if self.columns.titles[-1] not in fold(line):
            return None
        for separator in self.source.separator or SEPARATORS:
            titles = [fold(each) for each in _split(line.lstrip("\ufeff#% "), separator)]
            if all(titles.count(title) == 1 for title in self.columns.titles):
                width = max(at for at, title in enumerate(titles) if title) + 1
                return Layout(line, separator, width, [titles.index(each) for each in self.columns.titles])
        return None

    def read(self, lines: Sequence[str]) -> Array:
        values = array("d")
        first = 0
        for at, line in enumerate(lines):
            if layout := self._new_layout(line):
                self._read_below_header(lines[first:at], values)
                self.layout, self.number, first = layout, self.number + 1, at + 1
        self._read_below_header(lines[first:], values)
        return np.array(values).reshape(-1, len(self.columns.all))

    def skip(self, cause: str) -> None:
        self.skipped += 1
        self.last_skipped = f"{self.name}, line {self.number:,}: {cause}"

    def _new_layout(self, line: str) -> Layout | None:
        # Most lines hold no letter of the target's name, and that is quick to see.
        return self.layout_of(line) if self.columns.titles[-1].partition(" ")[0] in line.casefold() else None

    def _read_below_header(self, lines: Sequence[str], values: "array[float]") -> None:
        if not (layout := self.layout):
            self.number += len(lines)
            return
        _, separator, width, places = layout
        needed = list(zip(self.columns.all, places, strict=True))
        mark = self.mark or self._find_mark(layout, lines)
        for line in lines:
            self.number += 1
            cells = _split(line, separator)
            try:
                if "\0" in line:
                    raise ValueError("it holds NUL bytes")
                if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                    raise ValueError(f"it has {count(len(cells), 'cell')}, and the header has {width}")
                if line[:1] in "#%/" and self._is_comment(line):
                    continue
                if not (cells[0][:1].isalpha() and TOTAL.fullmatch(cells[0])):
                    values.extend([column.read(cells[place], mark) for column, place in needed])
            except ValueError as error:
                if "".join(cells).strip() and not self._is_comment(line):
                    self.skip(str(error))

    def _is_comment(self, line: str) -> bool:
        marked = line.lstrip()[:1] in ("#", "%") if self.source.comments else COMMENT.match(line)
        return self.source.comments is not False and bool(marked)

    def _find_mark(self, layout: Layout, lines: Sequence[str]) -> str:
        """It is fixed once some numbers can be read with one mark only."""
        cells = list(self._numeric_cells(layout, lines[:SAMPLE_ROWS]))
        fits = [{mark for mark, pattern in NUMBERS.items() if pattern.match(cell)} for cell in cells]
        points, commas = fits.count({"."}), fits.count({","})
        if points or commas:
            self.mark = "," if commas > points else "."
            return self.mark
        for cell in cells:
            if re.match(EITHER_MARK, cell) and ("," in cell or layout.separator == ";"):
                cause = f'{quoted(cell)} may have decimals or thousands. Set decimal to "." or ","'
                raise InputError(f"{self.name}: {cause}")
        return "."

    def _numeric_cells(self, layout: Layout, lines: Iterable[str]) -> Iterable[str]:
        for cells in (_split(line, layout.separator) for line in lines):
            if len(cells) >= layout.width:
                pairs = zip(self.columns.all, layout.places, strict=True)
                yield from (cells[place].strip() for column, place in pairs if not column.levels)


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    try:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return [line]

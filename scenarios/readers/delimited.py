"""Text with separators, cut into cells."""

import csv
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import polars as pl

from ...common.errors import InputError
from ...common.wording import count
from .cells import Cells
from .files import check_cells
from .options import Dialect

_SAMPLE_LINES = 200
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?$', re.MULTILINE)
# A mark followed by a blank starts a comment. `#7` or `C#` may be a name, and `#<tab>` a column's title.
_COMMENT = r"^[ \t]*(?:#+|%+|//)(?: .*)?$|^(##|%%|```).*"
_COMMAS_AMONG_BLANKS = re.compile(r"-?\d+(,\d+)?( +-?\d+(,\d+)?)+")  # 1 2 0,5
_ANY_COMMENT = r"^[ \t]*[#%].*|[ \t]#.*"


def read_delimited(path: Path, text: str, dialect: Dialect) -> Cells:
    separator = dialect.separator
    if hint := _EXCEL_HINT.match(text):
        separator, text = separator or hint[1], text[hint.end() :]
    remark, comments = "", 0
    if dialect.comments is not False and any(mark in text for mark in ("#", "%", "//", "```")):
        if above := re.match(r"(?:\s*[#%](.*)\n)+", text):
            remark = above[1].strip()
        pattern = _ANY_COMMENT if dialect.comments else _COMMENT
        comments = pl.Series([text]).str.count_matches(f"(?m){pattern}").item()
        text = _replace(text, pattern, "")
    sample = [line[0].strip(" ") for line in islice(re.finditer(r"(?m)^.*\S.*", text), _SAMPLE_LINES)]
    if not sample:
        raise InputError(f"{path}: the file is empty")
    separator = separator or max("\t;|, ", key=lambda candidate: _regularity(sample, candidate))
    text = _tidy(text, separator, dialect.comments is not False)
    frame = _parse(path, text, separator, max(map(len, _split(sample, separator))))
    lines = pl.int_range(1, frame.height + 1, eager=True)
    if '"' in text:  # a quoted cell may span lines
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines += breaks.cum_sum().shift(fill_value=0)
    cells = Cells.of(path, frame, lines, dialect.decimal)
    cells.separator, cells.remark = separator, _split([remark], separator)[0]
    if comments:
        cells.notes.append(f"skipped {count(comments, 'comment')}")
    return cells


def _replace(text: str, pattern: str, replacement: str) -> str:
    """Like `re.sub` on each line, many times faster."""
    return str(pl.Series([text]).str.replace_all(f"(?m){pattern}", replacement).item())


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """Sample lines as cells. Quoted text is blanked where it could hide a separator."""
    lines = [re.sub(r'"[^"]*"', "quoted", line) for line in lines]
    if separator == " ":
        return [re.split(r"[ \t]+", re.sub(r"\s(\{|# ).*", "", line)) for line in lines]
    return [line.split(separator) for line in lines]


def _regularity(sample: list[str], separator: str) -> float:
    """How well a separator explains the lines. Blanks and commas occur inside cells, so they rank last."""
    widths = Counter(len(row) for row in _split(sample, separator) if len(row) > 1)
    if not widths:
        return 0.1 if separator == "," else 0
    share = (max(widths.values()) + widths.total()) / (2 * len(sample))
    if separator == "," and " " in sample[0] and all(map(_COMMAS_AMONG_BLANKS.fullmatch, sample[1:])):
        return share / (4 if sample[1:] else 1)
    return share * {" ": 0.5, ",": 0.8}.get(separator, 1)


def _tidy(text: str, separator: str, comments: bool) -> str:
    """Remove the padding and line-end comments that a CSV parser would take for cells."""
    mark = re.escape(separator)
    if separator == " ":
        text = _replace(text, r"[ \t]\{.*\}[ \t]*$", "")  # networkx's edge attributes
        text = _replace(text, r"[ \t]#( .*)?$", "") if comments else text
        return _replace(_replace(text, r"[ \t]{2,}|\t", " "), r"^ | $", "")
    if comments and "#" in text:
        text = _replace(text, rf"({mark} *[-\d.]+)[ \t]+#.*$", "${1}")
    if '"' in text:
        text = _replace(text, rf'(^|{mark}) +"', '${1}"')
        text = _replace(text, rf'" +($|{mark})', '"${1}')
    return text


def _parse(path: Path, text: str, separator: str, width: int) -> pl.DataFrame:
    check_cells(path, text.count("\n"), width)
    if '"' in text and '"' in _replace(text, rf'(^|{re.escape(separator)})"([^"]|"")*"', ""):
        return _parse_irregular(path, text, separator)  # Polars would join the lines between stray quotes
    try:
        # The first line tells Polars the width, whatever title follows it.
        return pl.read_csv(
            f"{separator.join(map(str, range(width)))}\n{text}".encode(),
            separator=separator,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return _parse_irregular(path, text, separator)


def _parse_irregular(path: Path, text: str, separator: str) -> pl.DataFrame:
    """Python's parser is slower, but takes long rows and inch marks, and can name the line at fault."""
    rows: list[list[str]] = []
    line = 1
    reader = csv.reader((f"{line}\n" for line in text.split("\n")), delimiter=separator, strict=True)
    try:
        for row in reader:
            rows.append(row)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a quotation mark is unclosed or misplaced ({error})"
        ) from None
    width = max(map(len, rows))
    check_cells(path, len(rows), width)
    padded = [row + [""] * (width - len(row)) for row in rows]
    return pl.DataFrame(padded, schema={str(i): pl.String for i in range(width)}, orient="row")

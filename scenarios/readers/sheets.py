"""Any file with rows and columns, as cells: delimited text, Parquet or an Excel workbook."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import polars as pl

from ...common.errors import InputError
from ...common.kinds import suggest
from ...common.wording import some
from .cells import Cells
from .delimited import read_delimited
from .files import check_bytes, check_cells, decode
from .options import Dialect
from .spelling import fold

_PARQUET, _ZIP, _OLD_EXCEL, _ZSTANDARD = b"PAR1", b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x28\xb5\x2f\xfd"


def is_binary(content: bytes) -> bool:
    return content.startswith((_PARQUET, _ZIP, _OLD_EXCEL, _ZSTANDARD))


def read_cells(path: Path, content: bytes, dialect: Dialect, wanted: Sequence[str] = ()) -> Cells:
    """`wanted` column titles help to choose among a workbook's sheets."""
    if not is_binary(content):
        return read_delimited(path, decode(path, content, dialect.encoding), dialect)
    if content.startswith(_PARQUET):
        return _read_parquet(path, content, dialect)
    if content.startswith(_ZIP):
        return _read_workbook(path, content, dialect, wanted)
    if content.startswith(_OLD_EXCEL):
        raise InputError(f"{path}: this is an .xls or password-protected workbook. Save it as plain .xlsx.")
    raise InputError(f"{path}: Zstandard is not read. Unpack it, or use gzip, bzip2, xz or zip.")


def as_cells(path: Path, frame: pl.DataFrame, decimal: str | None = None) -> Cells:
    """A typed frame as text, under its header. Floats survive this exactly."""
    header = pl.DataFrame({name: [name] for name in frame.columns})
    text = pl.concat([header, frame.cast(pl.String)])
    return Cells.of(path, text, pl.int_range(text.height, eager=True), decimal)


def _read_parquet(path: Path, content: bytes, dialect: Dialect) -> Cells:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        schema = scan.collect_schema()
        check_cells(path, scan.select(pl.len()).collect().item(), len(schema))
        plain = [name for name, kind in schema.items() if not kind.is_nested() and kind != pl.Binary]
        frame = scan.select(pl.selectors.by_name(plain)).collect()
        frame = frame.with_columns(pl.selectors.duration().dt.total_microseconds() / 1e6)
        cells = as_cells(path, frame, dialect.decimal)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{path}: not a readable Parquet file: {str(error).splitlines()[0]}") from None
    if others := [name for name in schema if name not in plain]:
        cells.notes.append(f"left out columns of lists or bytes: {some(others)}")
    return cells


def _read_workbook(path: Path, content: bytes, dialect: Dialect, wanted: Sequence[str]) -> Cells:
    import fastexcel

    try:
        _check_workbook_size(path, content)
        book = fastexcel.read_excel(content)
        names = [
            name for name in book.sheet_names if dialect.sheet is None or fold(name) == fold(dialect.sheet)
        ]
        if dialect.sheet is not None and not names:
            raise InputError(
                f"{path}: no sheet {dialect.sheet!r}. {suggest(dialect.sheet, book.sheet_names)}"
            )
        texts = {
            n: book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string").to_polars() for n in names
        }
        name = _choose_sheet(path, texts, wanted)
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"{path}: not a readable workbook: {str(error).splitlines()[0]}") from None
    # A number read as text is rounded to nine decimals, so take its digits from the numeric reading.
    frame = pl.DataFrame(
        exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)
        for text, exact in zip(texts[name], numbers, strict=True)
    )
    cells = Cells.of(path, frame, pl.int_range(1, frame.height + 1, eager=True), dialect.decimal)
    if len(names) > 1:
        cells.notes.append(f"read the sheet {name!r}")
    return cells


def _choose_sheet(path: Path, sheets: dict[str, pl.DataFrame], wanted: Sequence[str]) -> str:
    used = [name for name, frame in sheets.items() if frame.height > 1 and frame.width > 1]
    titles = set(map(fold, wanted))
    fitting = [
        name for name in used if any(titles <= set(map(fold, row)) for row in sheets[name].head(50).rows())
    ]
    if len(candidates := fitting or used) > 1:
        raise InputError(f"{path}: the data could be on any of the sheets {some(candidates)}. Set sheet.")
    if not candidates:
        raise InputError(f"{path}: no sheet holds a table")
    return candidates[0]


def _check_workbook_size(path: Path, content: bytes) -> None:
    """The library allocates the whole rectangle around a sheet's cells, however few they are."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_bytes(path, sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path}: this is not an .xlsx workbook. Save it as .xlsx or CSV.")
        for name in archive.namelist():
            xml = pl.Series([archive.read(name).decode(errors="replace") if name.endswith(".xml") else ""])
            places = xml.str.extract_all(r"""\sr=["'][A-Z]{1,7}[0-9]{1,10}""")[0].str.slice(4)
            if len(places):
                letters = places.str.strip_chars_end("0123456789").unique()
                columns = max(
                    reduce(lambda n, letter: 26 * n + ord(letter) - 64, word, 0) for word in letters
                )
                check_cells(path, places.str.extract(r"(\d+)").cast(pl.Int64).to_numpy().max(), columns)

"""CSV files that a spreadsheet opens without running anybody's text as a formula."""

from pathlib import Path

import polars as pl

from ...common.errors import InputError
from ...common.files import replacing

# Text that already starts with the guard gets another, so that reading restores every cell exactly.
_NEEDS_GUARD = r"^(\s*[-=+@＝＋－＠]|[\t\r\n'])"


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Text such as `=1+1` gets a leading apostrophe."""
    texts = pl.selectors.string() | pl.selectors.categorical() | pl.selectors.enum()
    safe = frame.with_columns(texts.cast(pl.String).str.replace(_NEEDS_GUARD, "'${1}"))
    safe.columns = pl.Series(frame.columns, dtype=pl.String).str.replace(_NEEDS_GUARD, "'${1}").to_list()
    return safe


def write_csv(frame: pl.DataFrame, path: Path | str) -> None:
    """Write it guarded. The file appears whole or not at all."""
    safe = guarded(frame)
    with replacing(Path(path)) as file:
        # Quoting all text keeps a cell whole in spreadsheets that split on semicolons.
        safe.write_csv(file, quote_style="non_numeric" if _has_other_separators(safe) else "necessary")


def read_csv(path: Path | str, text: tuple[str, ...] = ()) -> pl.DataFrame:
    """Undo `write_csv`. The columns named in `text` stay text even if they hold only digits, as ids may."""
    try:
        content = Path(path).read_bytes()
        overrides = {name: pl.String for name in pl.read_csv(content, n_rows=0).columns if name in text}
        frame = pl.read_csv(content, infer_schema_length=None, schema_overrides=overrides)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: cannot read it: {str(error).splitlines()[0]}") from None
    frame.columns = [name.removeprefix("'") for name in frame.columns]
    return frame.with_columns(pl.selectors.string().str.strip_prefix("'"))


def _has_other_separators(frame: pl.DataFrame) -> bool:
    return any(column.str.contains("[;\t]").any() for column in frame if column.dtype == pl.String)

"""How titles, numbers and totals are spelt. A device uses these too, and loads no table library."""

import re
import unicodedata

EITHER_MARK = r"^[-+−]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234
TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average)\s*:?", re.IGNORECASE)


def fold(name: str | None) -> str:
    """A title without the case and spacing that differ between editions of a file."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFC", name or "")).strip().casefold()


def written_with(mark: str) -> str:
    """The pattern of a number with this decimal mark."""
    group = rf"[{',' if mark == '.' else '.'}'’\s]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    return rf"^[-+−]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$".replace(r"\d", "[0-9]")

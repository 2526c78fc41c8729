"""Agent ids are any text. This is their one spelling and order, and their form in topics and file names."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

_FLOAT = re.compile(r"-?(0|[1-9]\d*)(\.\d+([eE][+-]?\d{1,2})?|[eE]\+\d{1,2})", re.ASCII)
_DIGITS = re.compile(r"\d+", re.ASCII)
_PLAIN = re.compile(r"[a-z0-9]{1,24}")


def agent_id(value: object) -> str:
    """An id as text. `101`, `101.0` and `" 101 "` are one agent; `007` and `1.10` stay as written."""
    if (text := str(value)).isdigit():
        return text
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if len(text) < 100 and _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text


def in_natural_order(ids: Iterable[str]) -> list[str]:
    """Sorted as people count, with `n2` before `n10`."""
    return sorted(sorted(ids), key=_with_padded_numbers)


def slug(agent: str) -> str:
    """Lower-case letters, digits and at most one inner dash; different for different ids."""
    if _PLAIN.fullmatch(agent):
        return agent
    readable = re.sub(r"[^a-z0-9]", "", agent.lower())[:16] or "x"
    return f"{readable}-{hashlib.sha256(agent.encode()).hexdigest()[:12]}"


def _with_padded_numbers(text: str) -> str:
    return text.zfill(20) if text.isdigit() else _DIGITS.sub(lambda digits: digits[0].zfill(20), text)

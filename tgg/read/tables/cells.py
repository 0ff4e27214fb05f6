"""Single cells of a table: as names to compare, and as numbers however they are written."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
LIKE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
WHOLE_NUMBER = re.compile(r"[-+]?[1-9]\d*")
MOST_CHARACTERS_SHOWN = 40


class Null(str):
    """A blank that its file calls null, as against an empty text."""


def fold_text(text: str) -> str:
    """Drop letter case, and compose accents, which macOS stores apart."""
    return unicodedata.normalize("NFC", text.casefold())


def fold_name(name: str) -> str:
    """The form in which names are compared."""
    return fold_text(" ".join(name.replace("_", " ").split()))


def shortened(cell: str) -> str:
    return cell if len(cell) <= MOST_CHARACTERS_SHOWN else cell[:MOST_CHARACTERS_SHOWN] + "..."


def cell_text(value: object) -> str:
    """Write a typed value as a person would type it."""
    if value is None or value != value:
        return ""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def number(cell: str) -> float | None:
    """Read a number with either decimal mark. Whatever float32 cannot hold gives None."""
    try:
        value = float(cell)
    except ValueError:
        cell = cell.replace("\N{MINUS SIGN}", "-")
        try:
            value = float(cell.replace(",", ".") if COMMA_NUMBER.fullmatch(cell) else cell)
        except ValueError:
            return None
    return value if abs(value) < 3e38 else None


def numbers_with_mark(cells: Sequence[str], mark: str) -> list[int]:
    """The positions of the cells that are numbers written with that mark."""
    if mark not in "".join(cells):
        return []
    return [at for at, cell in enumerate(cells) if mark in cell and number(cell) is not None]


def shows_decimals(cells: Iterable[str], mark: str) -> bool:
    """Whether any of the numbers has the mark where it cannot be one of thousands."""
    return any(
        mark in cell
        and not LIKE_THOUSANDS.fullmatch(cell.strip())
        and number(cell.strip()) is not None
        for cell in cells
    )


@dataclass
class Notation:
    """What a file has shown so far of how it writes decimals, and whether its labels are lists."""

    separator: str = ","
    mark: str | None = None
    has_lists: bool = False

    def may_be_thousands(self, cells: Sequence[str], mark: str) -> bool:
        """Whether the mark may separate thousands, in a column where each use looks like 1.200."""
        if mark == ",":
            return self.separator != ";" or is_padded_beside_whole(cells, mark)
        if self.separator == ",":
            return is_padded_beside_whole(cells, mark)
        return _is_padded(cells, mark) or any(map(WHOLE_NUMBER.fullmatch, cells))


def is_padded_beside_whole(cells: Sequence[str], mark: str) -> bool:
    """Whether 1.200 stands beside 450. Whatever pads 1.2 with zeros would pad 450 too."""
    return _is_padded(cells, mark) and any(map(WHOLE_NUMBER.fullmatch, cells))


def _is_padded(cells: Sequence[str], mark: str) -> bool:
    return any(cells[at].endswith("0") for at in numbers_with_mark(cells, mark))

"""Cells that hold several labels: as lists, as joined names, or as an indicator matrix."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError, some
from tgg.core.base.vectors import Array
from tgg.core.data.rows import JOINED_BY, as_cell
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.samples.samples import class_finder, pile_label
from tgg.read.tables.cells import cell_text

QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
BARE_LIST = re.compile(r"""\[([^]['"{}]+)\]|\{([^]['"{}]+)\}""")
# What a `labels` cell becomes, and is written as, where it says "none of them" or nothing yet.
NO_LABELS, UNANSWERED = "[]", "?"
# What a blank one becomes. It is an empty list too, unless `blanks` finds it to be unanswered.
BLANK = "[ ]"
Finder = Callable[[str], int | None]


def list_items(cell: str) -> list[str] | None:
    """The names in a list as JSON, Python or NumPy writes it, or None for any other cell."""
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return [] if cell == "set()" else None
    with suppress(ValueError, RecursionError):
        value = json.loads(cell)
        if isinstance(value, dict) and len(value) == 1:  # Label Studio's {"choices": [...]}.
            (value,) = value.values()
        if isinstance(value, list) and not any(isinstance(item, list | dict) for item in value):
            return list(filter(None, (cell_text(item).strip() for item in value)))
    if QUOTED.sub("", cell[1:-1]).strip(", \n"):
        return None
    found = (re.sub(r"\\(.)", r"\1", a or b).strip() for a, b in QUOTED.findall(cell[1:-1]))
    return list(filter(None, found))


def unquoted_items(cell: str) -> list[str] | None:
    """The names in a list with no quotation marks, such as PostgreSQL's {a,b}, or else None."""
    if not (found := BARE_LIST.fullmatch(cell)):
        return None
    return list(filter(None, map(str.strip, re.split("[,;]", found[1] or found[2]))))


def names_in(cell: str, find: Finder) -> list[str]:
    """The labels in a cell that may hold several. A known name is one, whatever it looks like."""
    if find(cell) is not None and cell not in (NO_LABELS, BLANK):
        return [cell]
    names = list_items(cell)
    names = unquoted_items(cell) if names is None else names
    names = _joined_items(cell) if names is None else names
    kept = (name for name in map(as_typed, names) if find(name) is not None or not pile_label(name))
    return list(dict.fromkeys(kept))


def _joined_items(cell: str) -> list[str]:
    """Names that are joined by ";", or by "#" in sorted order, which "C#.NET" is not."""
    parts = cell.split("#")
    is_by_hash = (
        JOINED_BY not in cell and parts == sorted(parts) and " #" not in cell and all(parts)
    )
    return list(map(str.strip, parts if is_by_hash else cell.split(JOINED_BY)))


def as_cells(values: Any, names: Sequence[str]) -> list[str]:
    """Make a cell for each row of an indicator matrix, or from each list or joined text.

    None is no answer. NaN is a blank cell, as pandas reads one.
    """
    marks = _matrix(values)
    if marks is None or (isinstance(values, list) and not is_indicator(values)):
        return list(map(_as_cell, np.ravel(values) if hasattr(values, "columns") else values))
    titles = [title for title in getattr(values, "columns", ()) if isinstance(title, str)]
    titles = titles or list(names)
    if not np.isin(marks, (0, 1)).all():
        raise TggError("the matrix of labels holds more than 0 and 1. Leave unanswered rows out.")
    if marks.shape[1] != len(titles) or None in map(class_finder(titles), names):
        raise TggError(
            f"the matrix of labels needs a column for each of {some(names)}. Give those."
        )
    return [as_cell(list(compress(titles, row))) for row in marks]


def _as_cell(value: Any) -> str:
    if isinstance(value, list | tuple | set | np.ndarray):
        return as_cell(list(filter(None, map(cell_text, value))))
    text = "" if repr(value) == "<NA>" else cell_text(value).strip()
    return "" if value is None or text == UNANSWERED else text or BLANK


def is_indicator(values: Any) -> bool:
    marks = _matrix(values)
    return marks is not None and marks.shape[1] > 1 and bool(np.isin(marks, (0, 1)).all())


def _matrix(values: Any) -> Array | None:
    with suppress(ValueError, TypeError):
        marks = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if marks.ndim == 2 and not any(isinstance(value, str) for value in marks.flat[:1]):
            return marks.astype(np.float32)
    return None


def marks_of(cells: Sequence[str], names: Sequence[str], absent: int = 0) -> Array:
    """Make the (rows, names) matrix: 1 where a cell holds a label, and `absent` elsewhere."""
    find, marks = class_finder(names), np.full((len(cells), len(names)), absent, np.int8)
    found = {cell: list(map(find, names_in(cell, find))) for cell in set(cells)}
    for row, cell in enumerate(cells):
        marks[row, [label for label in found[cell] if label is not None]] = 1
    return marks

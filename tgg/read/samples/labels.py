"""Labels as people and tools write them, read so that no class is made by accident.

A name that is known, from a table of classes or a model, is a class whatever it looks like.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError, many, some, warn
from tgg.core.base.reading import flag_for
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import JOINED_BY, NONE, as_cell
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.samples.samples import Samples, class_finder, pile_label, spelling
from tgg.read.tables.cells import cell_text, shortened

NO_LABEL = {"?", "??", "???", "-", "--", "---", "\u2013", "\u2014", "\\n", "na", "n/a", "n.a."}
NO_LABEL |= {"#n/a", "<na>", "nan", "null", "nil", "undefined", "(blank)", "(empty)", "(none)"}
NO_LABEL |= {"no label", "not labeled", "not labelled", "unlabeled", "unlabelled", "untagged"}
NO_LABEL |= {"unsorted", "uncategorized", "uncategorised"}
# Beside other names this short, "NA" or "-" is one of them: a region, say, or a sign.
SHORT = 2
QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
BARE_LIST = re.compile(r"""\[([^]['"{}]+)\]|\{([^]['"{}]+)\}""")
RECORD, JOINER = re.compile(r"""\[?\s*\{\s*["']"""), re.compile(r"[;#|,\n]")
# What a `labels` cell becomes, and is written as, where it says "none of them" or nothing yet.
NO_LABELS, UNANSWERED = "[]", "?"
# What a blank one becomes. It is an empty list too, unless `blanks` finds it to be unanswered.
BLANK = "[ ]"
AS_A_CLASS = "To make a class of it, list it in classes.csv, or give its name to tgg add"
Finder = Callable[[str], int | None]


def listed(cell: str) -> list[str] | None:
    """The names in a list as JSON, Python or NumPy writes it, or None for any other cell."""
    if cell[:1] + cell[-1:] not in ("[]", "()", "{}"):
        return [] if cell == "set()" else None
    with suppress(ValueError, RecursionError):
        value = json.loads(cell)
        if isinstance(value, dict) and len(value) == 1:  # Label Studio's {"choices": [...]}.
            (value,) = value.values()
        if isinstance(value, list) and not any(isinstance(own, list | dict) for own in value):
            return list(filter(None, (cell_text(own).strip() for own in value)))
    if QUOTED.sub("", cell[1:-1]).strip(", \n"):
        return None
    found = (re.sub(r"\\(.)", r"\1", a or b).strip() for a, b in QUOTED.findall(cell[1:-1]))
    return list(filter(None, found))


def unquoted(cell: str) -> list[str] | None:
    """The same without quotation marks, as in PostgreSQL's {a,b}. A name may look like that too."""
    if not (found := BARE_LIST.fullmatch(cell)):
        return None
    return list(filter(None, map(str.strip, re.split("[,;]", found[1] or found[2]))))


def names_in(cell: str, find: Finder) -> list[str]:
    """Of a cell that may hold several."""
    if find(cell) is not None and cell not in (NO_LABELS, BLANK):
        return [cell]
    names = listed(cell)
    names = unquoted(cell) if names is None else names
    names = list(map(str.strip, cell.split(JOINED_BY))) if names is None else names
    kept = (own for own in map(as_typed, names) if find(own) is not None or not pile_label(own))
    return list(dict.fromkeys(kept))


def as_cells(values: Any, names: Sequence[str]) -> list[str]:
    """From an indicator matrix, or from a list or a joined text for each row.

    None is no answer. NaN is how pandas reads a blank cell.
    """
    if (marks := _matrix(values)) is None or (
        isinstance(values, list) and not is_indicator(values)
    ):
        return list(map(_as_cell, np.ravel(values) if hasattr(values, "columns") else values))
    titles = [own for own in getattr(values, "columns", ()) if isinstance(own, str)] or list(names)
    if not np.isin(marks, (0, 1)).all():
        raise TggError("the matrix of labels holds more than 0 and 1. Leave unanswered rows out.")
    if marks.shape[1] != len(titles) or None in map(class_finder(titles), names):
        raise TggError(
            f"the matrix of labels needs a column for each of {some(names)}. Give those."
        )
    return [as_cell(list(compress(titles, own))) for own in marks]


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
        if marks.ndim == 2 and not any(isinstance(own, str) for own in marks.flat[:1]):
            return marks.astype(np.float32)
    return None


def marks_of(cells: Sequence[str], names: Sequence[str], absent: int = 0) -> Array:
    """(rows, names). `absent` is the mark of a label that a cell does not hold."""
    find, marks = class_finder(names), np.full((len(cells), len(names)), absent, np.int8)
    found = {cell: list(map(find, names_in(cell, find))) for cell in set(cells)}
    for row, cell in enumerate(cells):
        marks[row, [label for label in found[cell] if label is not None]] = 1
    return marks


def with_clear_labels(samples: Samples, known: Sequence[str], several: bool) -> Samples:
    """For a model of one label a row, or of `several`. Those are then written by `as_cell`."""
    find, labels = class_finder(known), samples.labels
    if samples.codes:  # Earlier releases made classes of the numbers.
        pairs = zip(labels, samples.codes, strict=True)
        labels = [c if find(n) is None and find(c) is not None else n for n, c in pairs]
    samples = replace(samples, labels=labels, codes=[])
    cells = list(filter(None, dict.fromkeys(labels)))
    is_label = class_finder([*known, *cells])
    parts = {cell: _parts(cell, samples.several, find, is_label) for cell in cells}
    names = {name for own in parts.values() for name in own}
    has_short = any(len(own) <= SHORT and spelling(own) not in NO_LABEL for own in [*names, *known])
    blanks = {
        name
        for name in names
        if find(name) is None and spelling(name) in NO_LABEL
        if len(name) > SHORT or name == UNANSWERED or not has_short
    }
    if count := sum(bool(blanks.intersection(parts.get(cell, ()))) for cell in labels):
        warn(
            f"{samples.place}: in {many(count, 'row')}, {some(sorted(blanks))} means no label. "
            f"{AS_A_CLASS}."
        )
    # Among several labels, a part that comes up in different company is a label too.
    pieces = Counter(own.strip() for name in names if "," in name for own in name.split(","))
    shared = [own for own in pieces if pieces[own] > 1 and samples.several]
    is_name, clear = class_finder([*known, *names - blanks, *shared]), {"": ""}
    for cell, own in parts.items():
        kept = [name for name in own if name not in blanks]
        if problem := _problem(cell, kept, several, samples.several, find, is_name):
            raise samples.error(labels.index(cell), problem)
        if cell == BLANK and samples.several:  # With one class a row, a blank is no answer.
            clear[cell] = BLANK if several else ""
        elif not kept:
            clear[cell] = "" if own or not samples.several else NO_LABELS if several else NONE
        else:
            is_none = find(kept[0]) is None and pile_label(kept[0])
            clear[cell] = as_cell([] if is_none else kept) if several else kept[0]
    return replace(samples, labels=[clear[cell] for cell in labels])


def _parts(cell: str, several: bool, find: Finder, is_label: Finder) -> list[str]:
    if several:
        return names_in(cell, find)
    if find(cell) is None and (names := listed(cell)) is not None:
        return names
    bare = unquoted(cell) if find(cell) is None else None
    return bare if bare and None not in map(is_label, bare) else [cell]


def _problem(
    cell: str, names: list[str], wanted: bool, given: bool, find: Finder, is_name: Finder
) -> str:
    """Several labels a row may be `wanted` by the model, and `given` in a column for them."""
    shown, new = f'the label "{shortened(cell)}"', [own for own in names if find(own) is None]
    if any(map(RECORD.match, new)):
        return f"{shown} is a record, not a name. Export the names alone. {AS_A_CLASS}."
    if not any(_is_joined(own, is_name) for own in new) and (wanted or len(names) < 2):
        return ""
    if given and not wanted:
        return f"{shown} holds several, but this model gives one class a row. Fit a new one on it."
    if given:
        return f'{shown} seems to hold several. Join them by "{JOINED_BY}". {AS_A_CLASS}.'
    return (
        f"{shown} holds several. For several labels a row, give a table with them joined by "
        f'"{JOINED_BY}" in a column called "labels", or use {flag_for("labels")}. '
        f"{AS_A_CLASS}."
    )


def _is_joined(name: str, is_name: Finder) -> bool:
    """A path such as "Animal|Dog", or "tench, Tinca tinca", has parts that are no labels."""
    parts = [is_name(own.strip()) is not None for own in JOINER.split(name) if own.strip()]
    return len(parts) > 1 and (all(parts) or (JOINED_BY in name and any(parts)))

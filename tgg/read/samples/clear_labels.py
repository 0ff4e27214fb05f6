"""Labels as people and tools write them, read so that no class is made by accident.

A name that is known, from a table of classes or a model, is a class whatever it looks like.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from tgg.core.base.errors import many, some, warn, warn_once
from tgg.core.base.reading import flag_for
from tgg.core.data.rows import JOINED_BY, as_cell
from tgg.read.samples.labels import BLANK, UNANSWERED, Finder, list_items, names_in, unquoted_items
from tgg.read.samples.samples import Samples, class_finder, spelling
from tgg.read.samples.targets import Targets
from tgg.read.tables.cells import shortened

PLACEHOLDERS = {"?", "??", "???", "-", "--", "---", "\u2013", "\u2014", "\\n", "na", "n/a"}
PLACEHOLDERS |= {"#n/a", "<na>", "nan", "null", "nil", "undefined", "(blank)", "(empty)"}
PLACEHOLDERS |= {"no label", "not labeled", "not labelled", "unlabeled", "unlabelled"}
PLACEHOLDERS |= {"unsorted", "uncategorized", "uncategorised", "untagged", "n.a.", "(none)"}
# Beside other names this short, "NA" or "-" is one of them: a region, say, or a sign.
SHORT_NAME_CHARACTERS = 2
RECORD_START, JOINER = re.compile(r"""\[?\s*\{\s*["']"""), re.compile(r"[;#|,\n]")
MARKS = re.compile(r"\[\s*[01](\.0*)?([,\s]+[01](\.0*)?)+\s*\]")
AS_A_CLASS = "To make a class of it, list it in classes.csv, or give its name to tgg add"


def with_clear_labels(samples: Samples, known: Sequence[str], targets: Targets) -> Samples:
    """Rewrite each label in the one form that `targets` keeps, or refuse it."""
    find, labels = class_finder(known), samples.labels
    if samples.codes:  # The classes may be the numbers themselves.
        pairs = zip(labels, samples.codes, strict=True)
        labels = [c if find(n) is None and find(c) is not None else n for n, c in pairs]
    labels = _with_places_named(samples.place, labels, known)
    cells = list(filter(None, dict.fromkeys(labels)))
    is_label = class_finder([*known, *cells])
    written = {
        cell: names_in(cell, find) if samples.several else _unwrapped(cell, find, is_label)
        for cell in cells
    }
    names = {name for in_cell in written.values() for name in in_cell}
    placeholders = _placeholders(names, known, find)
    if count := sum(bool(placeholders.intersection(written.get(cell, ()))) for cell in labels):
        _warn_of_placeholders(samples.place, count, placeholders)
    # Among several labels, a part that comes up in different company is a label too.
    parts = Counter(part.strip() for name in names if "," in name for part in name.split(","))
    recurring = [part for part in parts if parts[part] > 1 and samples.several]
    is_name, clear = class_finder([*known, *names - placeholders, *recurring]), {"": ""}
    for cell, in_cell in written.items():
        kept = [name for name in in_cell if name not in placeholders]
        if problem := _problem(cell, kept, targets, samples.several, find, is_name):
            raise samples.error(labels.index(cell), problem)
        says_none = samples.several and not in_cell
        if says_none and cell == BLANK:
            clear[cell] = targets.blank
        else:
            clear[cell] = targets.clear_cell(kept, find) if kept or says_none else ""
    return replace(samples, labels=[clear[cell] for cell in labels], codes=[])


def _with_places_named(place: str, labels: list[str], known: Sequence[str]) -> list[str]:
    """Read a column of lists such as [1, 0, 0], which have a place for each label.

    A place stands for the known class of that number, or else in that position. A list of labels
    never has one twice, and has 0 before 1.
    """
    cells = {cell for cell in labels if cell and cell != BLANK}
    if not cells or not all(map(MARKS.fullmatch, cells)):
        return labels
    marks = {cell: re.sub(r"\.0*|\D", "", cell) for cell in cells}
    width, *others = set(map(len, marks.values()))
    names, find = list(map(str, range(width))), class_finder(known)
    by_position = len(known) == width and None in map(find, names)
    if others or (set(marks.values()) == {"01"} and not by_position):
        return labels
    if by_position:
        names = list(known)
        warn_once(f"{place}: the places in each list of 0 and 1 stand for {some(names)}, in turn.")
    named = {cell: as_cell(list(compress(names, map(int, marks[cell])))) for cell in cells}
    return [named.get(cell, cell) for cell in labels]


def without_minus_one(samples: Samples) -> Samples:
    """Read -1 as no label, in a whole source that has no table of classes.

    It stays a class on a scale, such as -1 and 1 or -1, 0 and 1, unless only test rows have it.
    """
    spelled = {cell: spelling(cell) for cell in set(samples.labels) if cell}
    if not (rows := [at for at, cell in enumerate(samples.labels) if spelled.get(cell) == "-1"]):
        return samples
    others = set(spelled.values()) - {"-1"}
    is_scale = others <= {"0", "1", "+1"} or any(name.startswith("-") for name in others)
    if is_scale and not (samples.splits and all(samples.splits[at] == "test" for at in rows)):
        return samples
    _warn_of_placeholders(samples.place, len(rows), {"-1"})
    return replace(samples, labels=["" if spelled.get(c) == "-1" else c for c in samples.labels])


def _warn_of_placeholders(place: str, rows: int, names: set[str]) -> None:
    warn(f"{place}: in {many(rows, 'row')}, {some(sorted(names))} means no label. {AS_A_CLASS}.")


def _unwrapped(cell: str, find: Finder, is_label: Finder) -> list[str]:
    """The names in a cell of a `label` column, which may have been written as a list."""
    if find(cell) is not None:
        return [cell]
    if (names := list_items(cell)) is not None:
        return names
    bare = unquoted_items(cell)
    return bare if bare and None not in map(is_label, bare) else [cell]


def _placeholders(names: set[str], known: Sequence[str], find: Finder) -> set[str]:
    """Those of the names that stand for no label, as "N/A" does."""
    found = {name for name in names if find(name) is None and spelling(name) in PLACEHOLDERS}
    short = {name for name in (*names, *known) if len(name) <= SHORT_NAME_CHARACTERS}
    if any(spelling(name) not in PLACEHOLDERS for name in short):
        found -= short - {UNANSWERED}
    return found | {
        name for name in names if known and spelling(name) == "-1" and find(name) is None
    }


def _problem(
    cell: str, names: list[str], targets: Targets, several: bool, find: Finder, is_name: Finder
) -> str:
    """Say what is wrong with a cell of these names, if anything. `several` is as in `Samples`."""
    shown, new = f'the label "{shortened(cell)}"', [name for name in names if find(name) is None]
    if any(map(RECORD_START.match, new)):
        return f"{shown} is a record, not a name. Export the names alone. {AS_A_CLASS}."
    has_too_many = targets.exclusive and len(names) > 1
    if not has_too_many and not any(_is_joined(name, is_name) for name in new):
        return ""
    if several and targets.exclusive:
        return f"{shown} holds several, but this model gives one class a row. Fit a new one on it."
    if several:
        return f'{shown} seems to hold several. Join them by "{JOINED_BY}". {AS_A_CLASS}.'
    return (
        f"{shown} holds several. For several labels a row, give a table with them joined by "
        f'"{JOINED_BY}" in a column called "labels", or use {flag_for("labels")}. {AS_A_CLASS}.'
    )


def _is_joined(name: str, is_name: Finder) -> bool:
    """Whether a name is other labels joined. "Animal|Dog" and "tench, Tinca tinca" are not."""
    parts = [is_name(part.strip()) is not None for part in JOINER.split(name) if part.strip()]
    return len(parts) > 1 and (all(parts) or (JOINED_BY in name and any(parts)))

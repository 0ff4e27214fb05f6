"""A table of classes as descriptions: numbers, yes or no, or categories."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.reading import PLAIN, Reading
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Column
from tgg.core.writing.spreadsheet import as_typed
from tgg.read.classes.answers import meanings, plain_mark, usual_answer, x_is_unclear
from tgg.read.tables.cells import (
    fold_name,
    fold_text,
    is_padded_beside_whole,
    number,
    numbers_with_mark,
    shortened,
    shows_decimals,
)
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.tables import read_chunks
from tgg.read.tables.totals import without_totals

NOT_ATTRIBUTES = ("name", "description", "id")
BLANK_WORDS = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-"}
LONGEST_CATEGORY = 60
NUMBER_WITH_SYMBOLS = re.compile(r"[-+($€£]*\s?\d[\d\s.,']*\s?[%)$€£]?")


def read_class_table(path: Path, reading: Reading = PLAIN) -> tuple[Chunk, list[str]]:
    table = next(read_chunks(path, ["name"], whole=True, reading=reading))
    table.require(["name"])
    table = without_totals(table, table.others(NOT_ATTRIBUTES))
    return table, class_names(table)


def class_names(table: Chunk) -> list[str]:
    table.require(["name"])
    limits.check_descriptions(table.path, len(table), len(table.others(NOT_ATTRIBUTES)))
    names = list(map(as_typed, table.text("name")))
    first: dict[str, int] = {}
    for row, name in enumerate(names):
        if not name:
            raise table.error(row, "the name is blank. Name the class, or remove the row.")
        # Single letters may differ by case alone, as in an alphabet.
        earlier = first.setdefault(fold_name(name) if len(name) > 1 else name, row)
        if earlier != row:
            raise table.error(
                row,
                f'class "{name}" is already on {table.unit} {table.lines[earlier]}. '
                "Remove or rename one.",
            )
    return names


def infer_columns(table: Chunk) -> list[Column]:
    """Find the attribute columns, each with its kind and the value that fills its blanks."""
    columns, width = [], 0
    for name in table.others(NOT_ATTRIBUTES):
        if column := _infer(table, name):
            columns.append(column)
            width += len(column.fill)
            if width > limits.COLUMNS:
                place = f'{table.path}, up to column "{name}"'
                limits.check(place, "attributes (each category is one)", width, limits.COLUMNS)
    if columns and "description" in table:
        warn(f'{table.path}: there are attribute columns, so "description" is not used.')
    return columns


def attribute_values(table: Chunk, columns: Sequence[Column], base: Array | None = None) -> Array:
    """Read the (classes, attributes) matrix. Gaps come from `base`, or else are filled."""
    table.check_whole_lists(column.name for column in columns)
    names, blanks, start = table.text("name"), [], 0
    widths = [len(column.categories) or 1 for column in columns]
    values = np.full((len(table), sum(widths)), np.nan if base is None else base, np.float32)
    for column, width in zip(columns, widths, strict=True):
        part, start = values[:, start : start + width], start + width
        read = _values(table, column) if column.name in table else np.full(len(table), np.nan)
        given = np.flatnonzero(~np.isnan(read))
        if column.kind == "category":
            part[given] = 0
            part[given, read[given].astype(np.int64)] = 1
        else:
            part[given, 0] = read[given]
        lacking = np.flatnonzero(np.isnan(part[:, 0]))
        part[lacking] = column.fill
        if "" not in column.answers or column.name not in table:
            blanks += [f"{names[row]}: {column.name}" for row in lacking]
    if blanks:
        warn(
            f"{table.path}: blank attributes were filled with their column's mean "
            f'(or "no", in a column of ticks): {some(blanks)}.'
        )
    return values


def check_distinct(place: str, names: Sequence[str], descriptions: Array) -> None:
    alike = defaultdict(list)
    for name, description in zip(names, descriptions, strict=True):
        alike[description.tobytes()].append(name)
    if len(alike) == 1 < len(names):
        raise TggError(
            f"{place}: every class has the same description. Add attributes that tell them apart."
        )
    if twins := [some(group) for group in alike.values() if len(group) > 1]:
        warn(
            f"{place}: these classes have identical descriptions, so only examples can tell "
            f"them apart: {'; '.join(twins[:20])}."
        )


def _infer(table: Chunk, name: str) -> Column | None:
    """Tell whether a column holds numbers, yes and no, or categories. None leaves it out."""
    place = f'{table.path}: column "{name}"'
    cells = [fold_text(cell) for cell in table.text(name)]
    counts = Counter(cell for cell in cells if cell not in BLANK_WORDS)
    values, filled = sorted(counts), counts.total()
    numeric = int(np.isfinite(table.parse([cells])).sum())
    has_blanks = filled < len(cells)
    if not filled:
        warn(f"{place} is empty, and is left out.")
        return None
    is_number = 2 * numeric > filled or all(map(NUMBER_WITH_SYMBOLS.fullmatch, values))
    if not is_number and len(values) == filled and max(map(len, values)) > LONGEST_CATEGORY:
        warn(f"{place} is taken for notes, and is left out.")
        return None
    only_ones = has_blanks and set(map(plain_mark, values)) == {"1"}
    answers = meanings(values, has_blanks) if numeric < filled or only_ones else None
    if answers and (not is_number or numeric):
        if answers.get(""):
            warn(f"{place} has only {some(values)} and blanks, so a blank is taken as yes.")
        column = Column(name=name, kind="yes/no", answers=answers)
        fill = answers[""] if "" in answers else np.nanmean(_values(table, column))
    elif is_number:
        column = Column(name=name, kind="number")
        read = _values(table, column)
        fill = np.nanmean(read)
        for mark in ".,":
            # Other columns have shown the mark to be a decimal one, but this one looks otherwise.
            if not shows_decimals(values, mark) and is_padded_beside_whole(values, mark):
                cell = values[numbers_with_mark(values, mark)[0]]
                warn(f'{place} has "{cell}", which is read as {number(cell)}, not as thousands.')
        if has_blanks and np.nanmin(read) == np.nanmax(read):  # The mean would erase the column.
            fill = 0 if fill else 1
            warn(f"{place} has only {some(values)} and blanks, so a blank is taken as {fill}.")
    elif len(values) == filled > 3:
        warn(f'{table.path}: no two classes share a value of "{name}", so it is left out.')
        return None
    else:
        if x_is_unclear(values, has_blanks):
            warn(
                f"{place} has {some(values)}, and x may mean yes or no, so each is taken as a "
                "category, and a blank as none of them. Write yes and no to settle it."
            )
            none = [0.0] * len(values)
            return Column(name=name, kind="category", categories=values, fill=none, answers={"": 0})
        spellings = Counter(fold_name(plain_mark(value)) for value in values)
        if alike := [value for value in values if spellings[fold_name(plain_mark(value))] > 1]:
            warn(f"{place} has {some(alike)}, which are taken as different. Spell each one way.")
        shares = [counts[value] / filled for value in values]
        return Column(name=name, kind="category", categories=values, fill=shares)
    return column.model_copy(update={"fill": [float(fill)]})


def _values(table: Chunk, column: Column) -> Array:
    """Read each row's number, answer or category's position, with NaN for a blank."""
    typed = table.text(column.name)
    cells = [fold_text(cell) for cell in typed]
    if column.kind == "number":
        values, expected = table.parse([cells])[0], "a plain number"
    elif column.kind == "yes/no":
        marks = (plain_mark(cell) for cell in cells)
        answers = {mark: value for mark, value in column.answers.items() if mark}
        values = np.array([answers.get(mark, usual_answer(mark)) for mark in marks], float)
        expected = "yes or no"
    else:
        positions = {value: at for at, value in enumerate(column.categories)}
        values = np.array([positions.get(cell) for cell in cells], float)
        expected = f"one of {some(map(shortened, column.categories))}"
    for row in np.flatnonzero(np.isnan(values)).tolist():
        if cells[row] not in BLANK_WORDS:
            raise table.error(
                row,
                f'column "{column.name}" is "{shortened(typed[row])}". '
                f"Enter {expected}, or leave it blank.",
            )
    return values.astype(np.float64)

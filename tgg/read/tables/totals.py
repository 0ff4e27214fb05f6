"""The line of totals that spreadsheets have at the foot of a table, which is no part of it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from tgg.core.base.errors import warn
from tgg.core.base.vectors import Array
from tgg.read.tables.cells import fold_name, number
from tgg.read.tables.chunk import Chunk
from tgg.read.tables.records import Record

TOTAL_WORD = re.compile(
    r"(grand |sub ?)?(totals?|sum|summe|gesamt(ergebnis|summe)?|ergebnis|somme|suma"
    r"|soma|summa|total[ei]|totaal|totalt|razem|celkem|toplam|итого|всего|合計|合计|总计|総計|합계)"
    r"( général| general| geral)? ?:?",
    re.IGNORECASE,
)
MEAN_WORD = re.compile(r"(average|mean|mittelwert|moyenne|promedio|media|média|среднее|平均) ?:?")
FEWEST_ROWS_SUMMED = 4


def without_last_total(path: Path, records: Iterable[Record]) -> Iterator[Record]:
    """Drop a last line of samples that is only numbers after a "Total" that no other line has."""
    held, word, seen = None, "", False
    for record in records:
        if held:
            seen |= bool(word)
            yield held
        held = record
        word = next(filter(None, record[1]), "").strip()
        word = word if TOTAL_WORD.fullmatch(word) or MEAN_WORD.fullmatch(word.lower()) else ""
    if held:
        rest = [cell.strip() for cell in held[1] if cell.strip()][1:]
        if word and not seen and rest and all(number(cell) is not None for cell in rest):
            warn(f'{path}, line {held[0]}: "{word}" is a line of totals, and is left out.')
        else:
            yield held


def without_totals(table: Chunk, attributes: list[str]) -> Chunk:
    """Drop lines of totals from classes. One may be called "Total", so the numbers must fit too."""
    names = table.text("name")
    named = np.array([bool(TOTAL_WORD.fullmatch(fold_name(name))) for name in names], bool)
    means = np.array([bool(MEAN_WORD.fullmatch(fold_name(name))) for name in names], bool)
    if not attributes or (named | means).all():
        return table
    # Elsewhere than at the foot of a longer table, "average" is a grade.
    means[: max(np.flatnonzero(~(named | means))[-1], FEWEST_ROWS_SUMMED)] = False
    named |= means
    keep = np.ones(len(table), bool)
    for row in np.flatnonzero(named).tolist():
        place = f'{table.path}, {table.unit} {table.lines[row]}: "{names[row]}"'
        columns = (table.text(name) for name in attributes)
        fits = [_is_total(cells, row, ~named, means[row]) for cells in columns if cells[row]]
        # A formula that no spreadsheet has calculated reads as blank.
        keep[row] = 2 * sum(fits) < len(fits)
        if keep[row]:
            warn(f"{place} is taken as a class. If it is a line of totals, remove it.")
        else:
            warn(f"{place} is a line of totals, and is left out.")
    if not named.any() and _sums_the_rest(table, attributes):
        warn(
            f'{table.path}, {table.unit} {table.lines[-1]}: "{names[-1]}" is taken as a class, '
            "but its numbers are the sums of the others. If it is a line of totals, remove it."
        )
    return table if keep.all() else table.take(np.flatnonzero(keep))


def _is_total(cells: list[str], row: int, others: Array, is_mean: bool) -> bool:
    """Whether a cell is the sum, mean or count of the `others`, as a spreadsheet rounds it."""
    values = np.array(list(map(number, cells)), float)
    terms = values[others & np.isfinite(values)]
    if not len(terms):
        return bool(np.isfinite(values[row]))
    totals = [terms.mean()] if is_mean else [terms.sum(), len(terms)]
    return bool(np.isclose(values[row], totals, rtol=0.005, atol=0.005).any())


def _sums_the_rest(table: Chunk, attributes: list[str]) -> bool:
    found = False
    for name in attributes:
        *terms, last = map(number, table.text(name))
        if last is not None:
            filled = list(filter(None, terms))
            if not np.isclose(sum(filled), last, rtol=1e-4):
                return False
            found |= len(filled) >= FEWEST_ROWS_SUMMED
    return found

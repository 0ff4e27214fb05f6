"""Embeddings kept in one column, as lists of numbers: typed, or written out as text."""

from collections.abc import Callable

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array
from tgg.read.tables.cells import number

FEWEST_IN_WRITTEN_LIST = 3  # "[0, 10]" is more often a range than an embedding.


def list_length(cell: object) -> int:
    """The length of a list of numbers, or 0 for any other cell."""
    if isinstance(cell, list):
        return len(cell) if any(isinstance(item, int | float | np.number) for item in cell) else 0
    if not isinstance(cell, str) or not cell.startswith("[") or not cell.endswith("]"):
        return 0
    items = _written_items(cell)
    numeric = all(number(item) is not None for item in items[:FEWEST_IN_WRITTEN_LIST])
    return len(items) if numeric and len(items) >= FEWEST_IN_WRITTEN_LIST else 0


def list_matrix(
    column: Array, name: str, length: int, error: Callable[[int, str], TggError]
) -> Array:
    """Read a column of lists as a (rows, length) matrix, with NaN for a blank."""
    matrix = np.full((len(column), length), np.nan, np.float32)
    for row, cell in enumerate(column):
        items = _written_items(cell) if isinstance(cell, str) else cell
        if items is None or not len(items):
            continue
        if len(items) != length:
            raise error(
                row,
                f'column "{name}" has {len(items):,} numbers, but {length:,} in its first row. '
                "Give every row a list of the same length.",
            )
        try:
            with np.errstate(over="ignore"):
                matrix[row] = items
        except (ValueError, TypeError):
            problem = 'is cut short with "..."' if "..." in list(items) else "is not all numbers"
            raise error(
                row, f'the list in column "{name}" {problem}. Save the whole lists, as Parquet.'
            ) from None
    return matrix


def _written_items(cell: str) -> list[str]:
    """Split a list as Python or NumPy prints it."""
    return cell.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()

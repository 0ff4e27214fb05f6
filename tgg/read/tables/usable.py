"""Numbers that read well but cannot work: no-data values, constants, offsets, too few columns."""

from collections.abc import Callable, Sequence

import numpy as np

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.vectors import Array

# Sums of squares must fit in 32 bits.
LARGEST_VALUE = 1e15
NO_DATA_VALUES = [-999, -9_999, -32_767, -32_768, -99_999, -999_999, -(2**31)]
NO_DATA_VALUES += [9_999, 99_999, 999_999]
FEWEST_FLOAT_STEPS = 32
LARGE_OFFSET = 1e5
LARGEST_SPREAD_RATIO = 1e4


def check_values(matrix: Array, columns: Sequence[str], where: Callable[[int], str]) -> None:
    """Refuse huge values, and warn of ones like -9999, in any rows. `where` names a row."""
    if not matrix.size:
        return
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    if (past := np.maximum(high, -low) > LARGEST_VALUE).any():
        column = int(past.argmax())
        row = int((np.abs(matrix[:, column]) > LARGEST_VALUE).argmax())
        raise TggError(
            f'{where(row)}: column "{columns[column]}" is {matrix[row, column]:.3g}, which looks '
            f"like a no-data value; the limit is {LARGEST_VALUE:.0e}. Enter a real value, or "
            "remove the row."
        )
    for column in np.flatnonzero(np.isin([low, high], NO_DATA_VALUES).any(axis=0)).tolist():
        values = matrix[:, column] if len(matrix) > 1 else matrix[0]
        marks = np.isin(values, NO_DATA_VALUES)
        if not marks.all() and np.abs(values[marks]).min() > 5 * np.abs(values[~marks]).max():
            row = int(np.isin(matrix[:, column], NO_DATA_VALUES).argmax())
            warn(
                f'{where(row)}: column "{columns[column]}" is {matrix[row, column]:.0f}, which '
                "looks like a no-data value, but is taken as a number. Enter a real value, or "
                "remove such rows."
            )
            return


def check_features(place: str, features: Array, labels: Array, columns: Sequence[str]) -> None:
    """Refuse or warn of training rows whose features cannot tell their classes apart."""
    if len(np.unique(labels)) < 2:
        return
    low, high = features.min(axis=0), features.max(axis=0)
    spread, size = high - low, np.maximum(high, -low)
    varies = spread > 0
    rounded = (size >= LARGE_OFFSET) & (spread < FEWEST_FLOAT_STEPS * np.spacing(size))

    def named(mask: Array) -> str:
        return some((columns[at] for at in np.flatnonzero(mask).tolist()), 4)

    if rounded.any():
        problem = (
            f"{place}: the columns {named(rounded)} are constant or nearly so, at an offset of "
            f"{size[rounded].max():.3g}, and 32-bit numbers keep only seven digits. Subtract each "
            "column's mean, in training and in prediction."
        )
        if rounded.sum() >= (varies & ~rounded).sum():
            raise TggError(problem)
        warn(problem)
    if not varies.any():
        raise TggError(
            f"{place}: the features are constant, so every training row is the same, whatever its "
            "class. Check how the rows were made."
        )
    if varies.sum() <= 2:
        count = "one feature column varies" if varies.sum() == 1 else "two feature columns vary"
        warn(
            f"{place}: only {count} ({named(varies)}). Rows are compared by direction, which "
            "then tells few classes apart, even among the training rows. Add more features."
        )
    elif (huge := spread > LARGEST_SPREAD_RATIO * np.median(spread[varies])).any():
        warn(
            f"{place}: the columns {named(huge)} vary over {LARGEST_SPREAD_RATIO:,.0f} times more "
            "than most, and may drown the rest. Rescale them, or remove any id, time or no-data "
            "value."
        )

"""Which way round a .mat file's matrices lie, and whether it counts from 1 or from 0.

xlsa17 has a column for each row or class, and counts from 1. Files made in Python often do neither.
"""

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import warn
from tgg.core.base.vectors import Array
from tgg.read.benchmarks.mat_file import MatFile

SPLIT_KEYS = ("trainval_loc", "test_seen_loc", "test_unseen_loc")
FOLD_KEYS = ("train_loc", "val_loc")
MISMATCH_REMEDY = "Use features and splits from the same data set."


def read_labels(file: MatFile) -> Array:
    """Read each row's class, as the file numbers them."""
    labels = file.matrix("labels")
    if min(labels.shape) <= 1:
        return labels.ravel()
    for one_hot in (labels, labels.T):
        if np.isin(one_hot, (0, 1)).all() and (one_hot.sum(axis=1) == 1).all():
            return one_hot.argmax(axis=1) + 1
    raise file.error(
        f'"labels" is {_size(labels)}. Save a list, with one class number for each row.'
    )


def read_features(file: MatFile, rows: int) -> Array:
    features = file.matrix("features")
    if rows not in features.shape:
        raise file.error(
            f'"features" is {_size(features)}, but there are {rows:,} labels. '
            "Save one column of features for each label."
        )
    _warn_if_square(file, "features", features, "row")
    features = features.T if features.shape[1] == rows else features
    limits.check_features(file.place, *features.shape)
    return _finite(file, features, "features", "row")


def read_descriptions(file: MatFile, names: list[str] | None, labels: Array) -> Array:
    """Read "att" with a row for each class. The names, or else the labels, say how many."""
    att = file.matrix("att")
    usable = labels[np.isfinite(labels)]
    labelled = int(usable.max(initial=0)) + int((usable == 0).any())
    classes = labelled if names is None else len(names)
    if names is not None and classes not in att.shape:
        raise file.error(
            f'"allclasses_names" has {classes} names, but "att" is {_size(att)}. '
            'Save one column of "att" for each name.'
        )
    if min(att.shape) > classes:
        raise file.error(
            f'"att" is {_size(att)} and the labels number {classes} classes, so it is not clear '
            'which way round it is. Save "allclasses_names" too, with a name for each class.'
        )
    _warn_if_square(file, "att", att, "class")
    if att.shape[0] == classes != att.shape[1]:
        warn(f'{file.place}: "att" has a row for each of the {classes} classes, so it is turned.')
    else:
        att = att.T
    limits.check_descriptions(file.place, *att.shape)
    return _finite(file, att, "att", "class")


def counted_from_zero(
    features: MatFile, splits: MatFile, labels: Array, classes: int
) -> tuple[Array, dict[str, Array]]:
    """Number the labels, and the rows of each split, from 0. Splits may be lists or masks."""
    rows = len(labels)
    lists = {key: splits.matrix(key).ravel() for key in (*SPLIT_KEYS, *FOLD_KEYS) if key in splits}
    masks = {key for key, values in lists.items() if _is_mask(splits, key, values, rows)}
    listed = np.concatenate([np.empty(0), *(lists[key] for key in lists if key not in masks)])
    first_class, first_row = _first_number(labels, classes), _first_number(listed, rows)
    for file, what, first, other in [
        (features, '"labels"', first_class, first_row),
        (splits, "the lists of rows", first_row if len(listed) else 1, first_class),
    ]:
        if first == 0:
            warn(f"{file.place}: there is a 0 in {what}, so counting starts from 0.")
        if first is None and other == 0:
            raise file.error(
                f"{what} may count from 0, as the other file does, or from 1. "
                "Count from 1 in both files."
            )
    of = "the classes in the splits file"
    labels = _from_zero(features, "labels", labels, int(first_class != 0), classes, of)
    of = f"the rows of {features.place.name}"
    return labels, {
        key: np.flatnonzero(values)
        if key in masks
        else _from_zero(splits, key, values, int(first_row != 0), rows, of)
        for key, values in lists.items()
    }


def _is_mask(file: MatFile, key: str, values: Array, rows: int) -> bool:
    found = len(values) > 2 and bool(np.isin(values, (0, 1)).all())
    if found and len(values) != rows:
        raise file.error(
            f'"{key}" marks {len(values):,} rows as true or false, but there are {rows:,}. '
            + MISMATCH_REMEDY
        )
    return found


def _first_number(values: Array, count: int) -> int | None:
    """1 or 0, where the last number or a zero settles which one counting starts from."""
    return 1 if (values == count).any() else 0 if (values == 0).any() else None


def _from_zero(file: MatFile, key: str, values: Array, first: int, count: int, of: str) -> Array:
    last = count - 1 + first
    wrong = ~((values >= first) & (values <= last) & (values == np.round(values)))
    if wrong.any():
        raise file.error(
            f'"{key}" holds {values[wrong][0]:.10g}, but {of} are numbered {first} to {last:,}. '
            + MISMATCH_REMEDY
        )
    return values.astype(np.int64) - first


def _size(matrix: Array) -> str:
    return f"{matrix.shape[0]} by {matrix.shape[1]}"


def _warn_if_square(file: MatFile, key: str, matrix: Array, each: str) -> None:
    if matrix.shape[0] == matrix.shape[1] and not np.array_equal(matrix, matrix.T):
        warn(
            f'{file.place}: "{key}" is {_size(matrix)}, and is read as in xlsa17, with a column '
            f"for each {each}. If it is the other way round, transpose it."
        )


def _finite(file: MatFile, matrix: Array, key: str, row: str) -> Array:
    with np.errstate(over="ignore"):
        matrix = matrix.astype(np.float32, copy=False)
    wrong = np.flatnonzero(~np.isfinite(matrix).all(axis=1))
    if len(wrong):
        raise file.error(
            f'"{key}" has NaN or infinite values, first for {row} {wrong[0] + 1} '
            f"({len(wrong):,} in all). Replace them with numbers."
        )
    return matrix

"""Descriptions that give a class's name away, and how they are taken out of a model."""

from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset

# What a removed class is called. No other class can be, as a blank name is refused.
NAMELESS = ""
# Columns are taken for an encoder's vectors, not attributes, from this width and share below zero.
VECTOR_WIDTH, VECTOR_NEGATIVE_SHARE = 32, 0.1


def describes_by_name(classes: Dataset) -> bool:
    """Whether a description may be the vector of a name, to which a guess could be compared."""
    values = classes.descriptions[classes.described]
    if classes.named is not None or not classes.info.encoding.columns:
        return True
    is_wide = values.shape[1] >= VECTOR_WIDTH
    return bool(is_wide and (values < 0).sum() > VECTOR_NEGATIVE_SHARE * values.size)


def nameless(classes: Dataset, stays_described: Array) -> Dataset:
    """Erase the classes' names, and their descriptions except where `stays_described`."""
    return replace(
        classes,
        names=[NAMELESS] * len(classes.names),
        descriptions=np.where(stays_described[:, None], classes.descriptions, np.nan),
        named=None if classes.named is None else np.full_like(classes.named, np.nan),
    )


def refilled(classes: Dataset) -> Dataset:
    """Set the values that fill blank attributes to the means of these classes alone. An earlier
    mean, less these classes' vectors, would give away that of a removed class.
    """
    encoding, values = classes.info.encoding, classes.descriptions[classes.described]
    if not (len(values) and encoding.columns and describes_by_name(classes)):
        return classes
    starts = np.cumsum([0, *(len(column.fill) for column in encoding.columns)])
    means = values.mean(axis=0).tolist()
    columns = [
        column.model_copy(update={"fill": [means[start]]}) if column.kind == "number" else column
        for column, start in zip(encoding.columns, starts, strict=False)
    ]
    return classes.encoded_as(encoding.model_copy(update={"columns": columns}))

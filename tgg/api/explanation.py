"""Why a row went to one class and not to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.base.vectors import Array, unit
from tgg.classifier.classifier import Knowledge
from tgg.protocol.dataset import Column


@dataclass(frozen=True)
class Explanation:
    """`nearest` is (class, probability, cosine), likeliest first.

    `attributes` is (attribute, first class's value, second's, evidence for the first).
    """

    nearest: list[tuple[str, float, float]]
    attributes: list[tuple[str, str, str, float]]


def separating_attributes(
    known: Knowledge, columns: Sequence[Column], row: Array, first: int, second: int
) -> list[tuple[str, str, str, float]]:
    """The attributes in which two classes differ, strongest evidence for the first at the top.

    The evidence is how much the first's anchor loses its lead, in cosine with the projected row,
    when the two classes swap that attribute.
    """
    pair = known.descriptions[[first, second]]
    ends = np.cumsum([len(column.categories) or 1 for column in columns], dtype=np.int64)
    spans = zip(columns, np.split(np.arange(pair.shape[1]), ends[:-1]), strict=False)
    differing = [
        (column, span) for column, span in spans if np.ptp(pair[:, span], axis=0).max() > 0
    ]
    trials = np.repeat(pair[None], len(differing) + 1, axis=0)
    for trial, (_, span) in zip(trials[1:], differing, strict=True):
        trial[:, span] = pair[::-1, span]
    anchors, _ = known.geometry.anchors.predict(trials.reshape(-1, pair.shape[1]))
    leads = (unit(anchors) @ row).reshape(-1, 2) @ [1, -1]
    found = [
        (column.name, _shown(column, pair[0, span]), _shown(column, pair[1, span]), leads[0] - lead)
        for (column, span), lead in zip(differing, leads[1:].tolist(), strict=True)
    ]
    return [(*item[:3], float(item[3])) for item in sorted(found, key=lambda item: -item[3])]


def _shown(column: Column, values: Array) -> str:
    if column.kind == "number":
        return f"{values[0]:.4g}"
    if not np.isin(values, (0, 1)).all():
        return "blank"
    return (
        column.categories[values.argmax()] if column.categories else ["no", "yes"][int(values[0])]
    )

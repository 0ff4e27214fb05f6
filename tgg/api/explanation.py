"""Why a row went to one class and not to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.api.ranking import Question
from tgg.base.vectors import Array, largest, unit
from tgg.classifier.classifier import Classifier
from tgg.classifier.model_file import Saved
from tgg.protocol.dataset import Column


@dataclass(frozen=True)
class Explanation:
    """`nearest` is (class, probability, cosine), likeliest first.

    `parts` maps each part of the score to its value for those classes. A class's parts sum to its
    logit, so the sums fall in the order shown.
    `rests_on` is (training row's id, its class, weight), and empty where the prototype decides.
    `attributes` is (attribute, first class's value, second's, evidence for the first).
    """

    nearest: list[tuple[str, float, float]]
    attributes: list[tuple[str, str, str, float]]
    parts: dict[str, list[float]]
    rests_on: list[tuple[str, str, float]]


def explained(saved: Saved, row: Array, question: Question, top: int) -> Explanation:
    classifier, allowed, share = saved.classifier, question.allowed, question.new_share
    (order,), (shares,) = largest(classifier.probabilities(row[None], allowed, share), max(top, 2))
    account, labels = classifier.account(row, allowed, share), allowed[order]
    names = [saved.names[label] for label in labels]
    nearest = list(zip(names, shares.tolist(), account.cosines[order].tolist(), strict=True))
    attributes = []
    if len(labels) > 1 and saved.encoding.columns:
        attributes = separating_attributes(classifier, saved.encoding.columns, row, labels[:2])
    return Explanation(
        nearest[:top],
        attributes[:top],
        {name: values[order[:top]].tolist() for name, values in account.parts.items()},
        [(str(key), saved.names[label], float(weight)) for key, label, weight in account.rests_on],
    )


def separating_attributes(
    classifier: Classifier, columns: Sequence[Column], row: Array, two: Array
) -> list[tuple[str, str, str, float]]:
    """The attributes in which two classes differ, strongest evidence for the first at the top.

    The evidence is how much the first's anchor loses its lead, in cosine with the projected row,
    when the two classes swap that attribute.
    """
    pair = classifier.descriptions[two]
    ends = np.cumsum([len(column.categories) or 1 for column in columns], dtype=np.int64)
    spans = zip(columns, np.split(np.arange(pair.shape[1]), ends[:-1]), strict=False)
    differing = [
        (column, span) for column, span in spans if np.ptp(pair[:, span], axis=0).max() > 0
    ]
    if not differing:
        return []
    trials = np.repeat(pair[None], len(differing) + 1, axis=0)
    for trial, (_, span) in zip(trials[1:], differing, strict=True):
        trial[:, span] = pair[::-1, span]
    named = None if classifier.named is None else np.tile(classifier.named[two], (len(trials), 1))
    anchors, _ = classifier.known.geometry.anchors.predict(np.concatenate(trials), named)
    leads = (unit(anchors) @ classifier.project(row[None])[0]).reshape(-1, 2) @ [1, -1]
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

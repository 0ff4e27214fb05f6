"""The labels so far by class, and how accurate the model is on its pile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.classifier.classifier import Classifier
from tgg.classifier.notes import idle_pile
from tgg.curation.journal import Entries
from tgg.curation.picking import RANDOM
from tgg.readers.samples.samples import PICKED, SUGGESTED, class_finder, pile_label

# The model improves, so older rows say too little of it.
LATEST_ROWS, FEWEST_ROWS = 60, 5


@dataclass(frozen=True)
class Estimate:
    """In percent, with an exact 95% interval (Clopper and Pearson)."""

    accuracy: float
    low: float
    high: float
    rows: int


@dataclass(frozen=True)
class Progress:
    """`counts` are each class's labels, with those that the model had before."""

    counts: dict[str, int]
    labelled: int
    of_no_class: int
    skipped: int
    pile: int
    estimate: Estimate | None
    note: str


def classes_in(entries: Entries, classifier: Classifier | None) -> list[str]:
    """The model's, and then any that it has yet to learn."""
    known = classifier.names if classifier else []
    new = (own.label for own in entries.values() if not classifier or own.label != own.learned)
    find = class_finder(known)
    return known + [n for n in dict.fromkeys(new) if find(n) is None and not pile_label(n)]


def progress_of(entries: Entries, classifier: Classifier | None, pile: int) -> Progress:
    names, given = classes_in(entries, classifier), Counter(own.answer for own in entries.values())
    counts, find = np.zeros(len(names), np.int64), class_finder(names)
    if classifier:  # Its rows that are in the file too are counted from there.
        kept, rest = classifier.evidence.kept, classifier.evidence.rest
        in_file = np.isin(np.append(kept.digests, rest.digests), list(entries))
        counts[: len(classifier.names)] = classifier.counts
        counts -= np.bincount(np.append(kept.labels, rest.labels)[in_file], minlength=len(names))
    classed = {name: at for name in given if name and (at := find(name)) is not None}
    for name, at in classed.items():
        counts[at] += given[name]
    # Each suggestion was made before its row's label was known.
    right = [
        find(own.cells[SUGGESTED]) == classed[own.label]
        for own in entries.values()
        if own.cells[PICKED] == RANDOM and own.label in classed
    ]
    answered = {name: count for name, count in given.items() if name}
    return Progress(
        counts=dict(zip(names, counts.tolist(), strict=True)),
        labelled=sum(answered.values()),
        of_no_class=sum(
            n for name, n in answered.items() if pile_label(name) and name not in classed
        ),
        skipped=given[""],
        pile=pile,
        estimate=estimated(right),
        note=idle_pile(classifier) if classifier else "",
    )


def estimated(right: Sequence[bool]) -> Estimate | None:
    """`right` is oldest first."""
    from scipy.stats import binomtest  # Slow to import.

    if len(latest := right[-LATEST_ROWS:]) < FEWEST_ROWS:
        return None
    low, high = binomtest(sum(latest), len(latest)).proportion_ci()
    return Estimate(100 * sum(latest) / len(latest), 100 * low, 100 * high, len(latest))

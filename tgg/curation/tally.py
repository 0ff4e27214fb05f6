"""The labels so far by class, and how accurate the model is on its pile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.classifier.classifier import Classifier
from tgg.classifier.notes import idle_pile
from tgg.curation.journal import Entries
from tgg.curation.picking import RANDOM
from tgg.readers.samples.labels import Finder, names_in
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


def names_of(label: str, classifier: Classifier | None, find: Finder) -> list[str]:
    """The classes that an answer gives a row."""
    if classifier and classifier.encoding.several:
        return names_in(label, find)
    return [label] if find(label) is not None or not pile_label(label) else []


def classes_in(entries: Entries, classifier: Classifier | None) -> list[str]:
    """The model's, and then any that it has yet to learn."""
    find = class_finder(known := classifier.names if classifier else [])
    new = (own.label for own in entries.values() if not classifier or own.label != own.learned)
    names = (name for label in new for name in names_of(label, classifier, find))
    return known + [name for name in dict.fromkeys(names) if find(name) is None]


def progress_of(entries: Entries, classifier: Classifier | None, pile: int) -> Progress:
    names, given = classes_in(entries, classifier), Counter(own.answer for own in entries.values())
    counts, find = np.zeros(len(names), np.int64), class_finder(names)
    several = bool(classifier and classifier.encoding.several)
    if classifier:  # Its rows that are in the file too are counted from there.
        kept, rest = classifier.evidence.kept, classifier.evidence.rest
        kept = kept.take(np.isin(kept.digests, list(entries)))
        labels = np.nonzero(kept.marked > 0)[1] if several else kept.labels
        labels = np.append(labels, rest.labels[np.isin(rest.digests, list(entries))])
        counts[: len(classifier.names)] = classifier.counts
        counts -= np.bincount(labels, minlength=len(names))

    def classes_of(label: str) -> list[int]:
        found = map(find, names_of(label, classifier, find))
        return sorted(at for at in found if at is not None)

    answered = {label: count for label, count in given.items() if label}
    for label, count in answered.items():
        counts[classes_of(label)] += count
    # Each suggestion was made before its row's label was known.
    right = [
        classes_of(own.cells[SUGGESTED]) == classes_of(own.label)
        for own in entries.values()
        if own.cells[PICKED] == RANDOM and own.label and (several or classes_of(own.label))
    ]
    return Progress(
        counts=dict(zip(names, counts.tolist(), strict=True)),
        labelled=sum(answered.values()),
        of_no_class=sum(n for own, n in answered.items() if not names_of(own, classifier, find)),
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

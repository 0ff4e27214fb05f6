"""The labels so far by class, and how accurate the model is on its pile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tgg.heads.classifier.classifier import Classifier
from tgg.heads.head import Head
from tgg.labelling.labels_file import Entries, LabelsFile, rows_of
from tgg.model.picking.picking import RANDOM
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import PICKED, SUGGESTED, Samples, class_finder
from tgg.read.samples.targets import Targets

# The model improves, so older rows say too little of it.
LATEST_ROWS_SCORED, FEWEST_ROWS_FOR_AN_ESTIMATE = 60, 5


@dataclass(frozen=True)
class Estimate:
    """Accuracy on the pile, in percent, with an exact 95% interval (Clopper and Pearson)."""

    accuracy: float
    low: float
    high: float
    rows: int


@dataclass(frozen=True)
class Progress:
    """How far the labelling is. `counts` has each class's labels, the model's earlier ones too."""

    counts: dict[str, int]
    labelled: int
    of_no_class: int
    skipped: int
    pile: int
    estimate: Estimate | None
    note: str


def classes_in(entries: Entries, classifier: Classifier | None, targets: Targets) -> list[str]:
    """The model's classes, and then any that it has yet to learn."""
    find = class_finder(known := classifier.names if classifier else [])
    new = (e.label for e in entries.values() if not classifier or e.label != e.learned)
    names = (name for label in new for name in targets.names(label, find))
    return known + [name for name in dict.fromkeys(names) if find(name) is None]


def progress_of(
    file: LabelsFile, pile: Samples, classifier: Classifier | None, head: Head[Any]
) -> Progress:
    entries, targets = file.entries(), head.targets
    names = classes_in(entries, classifier, targets)
    given = Counter(entry.answer for entry in entries.values())
    counts, find = np.zeros(len(names), np.int64), class_finder(names)
    if classifier:  # Its rows that are in the file too are counted from there.
        filed = rows_of([entry for entry in entries.values() if len(entry.row)], pile.take([]))
        others = classifier.counts - classifier.evidence.counts_among(unlabelled_rows(filed))
        counts[: len(others)] = others

    def classes_of(label: str) -> list[int]:
        return sorted(at for at in map(find, targets.names(label, find)) if at is not None)

    answered = {label: count for label, count in given.items() if label}
    for label, count in answered.items():
        counts[classes_of(label)] += count
    # Each suggestion was made before its row's label was known. Where a row must get one class,
    # a row of none says nothing of accuracy.
    drawn = [entry for entry in entries.values() if entry.cells[PICKED] == RANDOM and entry.label]
    right = [
        classes_of(entry.cells[SUGGESTED]) == classes_of(entry.label)
        for entry in drawn
        if classes_of(entry.label) or not targets.exclusive
    ]
    return Progress(
        counts=dict(zip(names, counts.tolist(), strict=True)),
        labelled=sum(answered.values()),
        of_no_class=sum(n for label, n in answered.items() if not targets.names(label, find)),
        skipped=given[""],
        pile=len(pile),
        estimate=estimated(right),
        note=head.idle_pile(classifier) if classifier else "",
    )


def estimated(right: Sequence[bool]) -> Estimate | None:
    """From whether each random row's suggestion was `right`, oldest first."""
    from scipy.stats import binomtest  # Slow to import.

    if len(latest := right[-LATEST_ROWS_SCORED:]) < FEWEST_ROWS_FOR_AN_ESTIMATE:
        return None
    low, high = binomtest(sum(latest), len(latest)).proportion_ci()
    return Estimate(100 * sum(latest) / len(latest), 100 * low, 100 * high, len(latest))

"""The labels so far, by class."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.labelling.entries import Entries, rows_of
from tgg.labelling.estimate import Estimate
from tgg.labelling.pile import Pile
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import class_finder
from tgg.read.samples.targets import Targets, targets_for


@dataclass(frozen=True)
class Progress:
    """How far the labelling is. `counts` has each class's labels, the model's earlier ones too.

    `encoded` is the share of the pile that has been read, from 0 to 1. `estimate` ends the `curve`.
    """

    counts: dict[str, int]
    labelled: int
    of_no_class: int
    skipped: int
    pile: int
    encoded: float
    estimate: Estimate | None
    curve: list[Estimate]
    note: str


def classes_in(entries: Entries, classifier: Classifier | None, targets: Targets) -> list[str]:
    """The model's classes, and then any that it has yet to learn."""
    find = class_finder(known := classifier.names if classifier else [])
    labels = dict.fromkeys(entry.label for entry in entries.values())
    names = dict.fromkeys(name for label in labels for name in targets.names(label, find))
    return known + [name for name in names if find(name) is None]


def progress_of(
    entries: Entries, pile: Pile, classifier: Classifier | None, curve: list[Estimate]
) -> Progress:
    targets = targets_for(pile.encoding)
    names = classes_in(entries, classifier, targets)
    given = Counter(entry.answer for entry in entries.values())
    counts, find = np.zeros(len(names), np.int64), class_finder(names)
    if classifier:  # Its rows that are in the file too are counted from there.
        filed = rows_of((entry for entry in entries.values() if len(entry.row)), pile.no_rows)
        others = classifier.counts - classifier.evidence.counts_among(unlabelled_rows(filed))
        counts[: len(others)] = others
    answered = {label: count for label, count in given.items() if label}
    for label, count in answered.items():
        counts[[at for at in map(find, targets.names(label, find)) if at is not None]] += count
    is_encoded = pile.done >= pile.work
    return Progress(
        counts=dict(zip(names, counts.tolist(), strict=True)),
        labelled=sum(answered.values()),
        of_no_class=sum(n for label, n in answered.items() if not targets.names(label, find)),
        skipped=given[""],
        pile=len(pile),
        encoded=1.0 if is_encoded else pile.done / pile.work,
        estimate=curve[-1] if curve else None,
        curve=curve,
        note=head_for(pile.encoding).idle_pile(classifier) if classifier and is_encoded else "",
    )

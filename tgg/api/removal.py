"""Removing classes from a model, and saying what stays of them."""

from collections.abc import Sequence

import numpy as np

from tgg.api.ranking import labels_of
from tgg.base.errors import TggError, some, warn
from tgg.classifier.classifier import Classifier
from tgg.classifier.growth import without


def without_classes(classifier: Classifier, asked: str | Sequence[str], forget: bool) -> Classifier:
    evidence, trained = classifier.evidence, classifier.trained
    earlier = [*evidence.removed.names, *(trained.names if trained else [])] if forget else []
    known = list(dict.fromkeys([*evidence.names, *earlier]))
    found = labels_of(known, asked)
    labels, names = found[found < len(evidence.names)], [known[label] for label in found]
    if len(labels) == len(evidence.names):
        raise TggError("that would remove every class of the model. Keep at least one.")
    smaller = without(classifier, labels, names if forget else [])
    if trained and not smaller.trained:
        warn(
            f"the network was trained with {some(names)}, so it is gone too. Fit again for another."
        )
    removed, means = (
        smaller.evidence.removed,
        smaller.evidence.rest.moments.counts[len(smaller.names) :],
    )
    had_rows = [evidence.names[label] for label in labels if evidence.counts[label]]
    traces = {
        "the mean and spread of the rows of {}, from which the classes with few rows or none get "
        "their anchors (the mean of one row is that row)": np.array(removed.names)[means > 0],
        "the spread of the rows of {}, pooled with that of other rows": np.array(removed.names)[
            means == 0
        ],
        "its network, which was trained on the rows of {}": smaller.trained.names
        if smaller.trained
        else [],
    }
    for trace, classes in traces.items():
        if own := [name for name in had_rows if name in classes]:
            warn(
                f"the model keeps {trace.format(some(own, 3))}. To erase it, remove with --forget."
            )
    return smaller

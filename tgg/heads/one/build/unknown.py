"""The cosine below which a row is of no class, from rows that the model has: never from a batch."""

from collections.abc import Sequence

import numpy as np

from tgg.core.base.vectors import Array, spaced
from tgg.core.data.rows import NO_CLASS, UNLABELLED
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.one.build.guessing import on_topic

# The share of known classes' rows that the threshold rejects. It is lower where the rows that set
# it lie closer than new ones will: a pile less its furthest rows, or folds too small to whiten.
REJECTED_SHARE, CAREFUL_REJECTED_SHARE = 0.05, 0.02
# Multiples of that share to choose from, where rows of no class show what each catches.
SHARE_MULTIPLES = np.array([1, 0.2, 0.4, 0.6, 0.8, 1.2, 1.4])
FEWEST_FOR_A_THRESHOLD, FEWEST_FOR_A_QUANTILE, FEWEST_OF_NO_CLASS = 3, 20, 10
MOST_THRESHOLD_ROWS = 2_000


def threshold_of(
    known: Array, outside: Sequence[float] | Array, rejected: float, weights: Array | None = None
) -> float | None:
    """The cosine that `rejected` of new rows fall below, from the best cosines of rows that a model
    has not seen: some of `known` classes, and any that lie `outside` them all.
    """
    if len(known) < FEWEST_FOR_A_THRESHOLD:
        return None
    if len(known) < FEWEST_FOR_A_QUANTILE:
        from scipy.stats import t  # Slow to import.

        spread = known.std(ddof=1) * np.sqrt(1 + 1 / len(known))
        return float(known.mean() + t.ppf(rejected, len(known) - 1) * spread)
    tried = np.quantile(known, rejected * SHARE_MULTIPLES, weights=weights, method="inverted_cdf")
    if len(outside) < FEWEST_OF_NO_CLASS:
        return float(tried[0])
    caught = (np.asarray(outside)[:, None] < tried).mean(axis=0)
    return float(tried[np.argmax(caught - rejected * SHARE_MULTIPLES)])


def _of_no_class(classifier: Classifier) -> Array:
    """The best cosines of the rows that were labelled as of no class."""
    pile = classifier.evidence.pile
    rows = spaced(pile.features[pile.labels == NO_CLASS], MOST_THRESHOLD_ROWS)
    return classifier.closeness(rows, classifier.everyone)


def held_out_threshold(classifier: Classifier, known: Array, weights: Array | None) -> float | None:
    """The threshold by the best cosines of rows that were held out from that classifier."""
    counts = classifier.counts
    has_single_rows = counts.any() and np.median(counts[counts > 0]) < 2
    rejected = CAREFUL_REJECTED_SHARE if has_single_rows else REJECTED_SHARE
    return threshold_of(known, _of_no_class(classifier), rejected, weights)


def pile_threshold(classifier: Classifier) -> float | None:
    """The threshold by the pile, which is like the rows to come, as picked rows are not."""
    pile, everyone = classifier.evidence.pile, classifier.everyone
    rows = pile.features[spaced(np.flatnonzero(pile.labels == UNLABELLED), MOST_THRESHOLD_ROWS)]
    if len(rows) < FEWEST_FOR_A_QUANTILE:
        return None
    known = classifier.closeness(rows, everyone)
    if len(everyone) > 1:
        known = known[on_topic(classifier.logits(rows, everyone))]
    return threshold_of(known, _of_no_class(classifier), CAREFUL_REJECTED_SHARE)

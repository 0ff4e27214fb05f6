"""The cosine below which a row is of no class, from rows that the model has: never from a batch."""

from collections.abc import Sequence

import numpy as np

from tgg.core.base.vectors import Array, spaced
from tgg.core.data.dataset import NO_CLASS, UNLABELLED
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.one.build.guessing import on_topic

# The share of rows of known classes that it gives up. It aims lower where the rows that it is set
# by lie closer than new ones will: a pile less its furthest rows, or folds too small to whiten.
USUAL_LOSS, CAREFUL_LOSS = 0.05, 0.02
# Multiples of that share to choose from, where rows of no class show what each catches.
FACTORS = np.array([1, 0.2, 0.4, 0.6, 0.8, 1.2, 1.4])
FEWEST_ROWS, FEWEST_FOR_A_QUANTILE, FEWEST_OF_NO_CLASS = 3, 20, 10
MEASURED_ROWS = 2_000


def threshold_of(
    known: Array, strange: Sequence[float] | Array, loss: float, weights: Array | None = None
) -> float | None:
    """From the best cosines of rows that a model has not seen: `known` ones, and `strange` ones."""
    if len(known) < FEWEST_ROWS:
        return None
    if len(known) < FEWEST_FOR_A_QUANTILE:
        from scipy.stats import t  # Slow to import.

        spread = known.std(ddof=1) * np.sqrt(1 + 1 / len(known))
        return float(known.mean() + t.ppf(loss, len(known) - 1) * spread)
    tried = np.quantile(known, loss * FACTORS, weights=weights, method="inverted_cdf")
    if len(strange) < FEWEST_OF_NO_CLASS:
        return float(tried[0])
    caught = (np.asarray(strange)[:, None] < tried).mean(axis=0)
    return float(tried[np.argmax(caught - loss * FACTORS)])


def of_no_class(classifier: Classifier) -> Array:
    """The best cosines of the rows that were labelled so."""
    pile = classifier.evidence.pile
    rows = spaced(pile.features[pile.labels == NO_CLASS], MEASURED_ROWS)
    return classifier.closeness(rows, classifier.everyone)


def pile_threshold(classifier: Classifier) -> float | None:
    """A pile is like the rows to come, as rows that were picked for labelling are not."""
    pile, everyone = classifier.evidence.pile, classifier.everyone
    rows = pile.features[spaced(np.flatnonzero(pile.labels == UNLABELLED), MEASURED_ROWS)]
    if len(rows) < FEWEST_FOR_A_QUANTILE:
        return None
    known = classifier.closeness(rows, everyone)
    if len(everyone) > 1:
        known = known[on_topic(classifier.logits(rows, everyone))]
    return threshold_of(known, of_no_class(classifier), CAREFUL_LOSS)

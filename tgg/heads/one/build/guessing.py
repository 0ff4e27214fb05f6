"""Guessing the classes of a pile's rows, from which the model then learns."""

from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import UNLABELLED, Rows
from tgg.core.space.geometry import whitening_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import MOST_CLASSES_FOR_ROW_TERMS, PILE
from tgg.heads.classifier.terms.pile import Guesses, Pile
from tgg.heads.one.build.transductive import reassigned

# A row is off topic if its best score is under this share of a good row's, counted from the
# lowest scores. Tuned on BANKING77's pile, with the first half of its off-topic rows.
ON_TOPIC_SHARE = 0.55
# Until this share of the classes have rows, prototypes may lie far from all rows, as names do.
ENOUGH_WITH_ROWS = 0.3


def with_pile(classifier: Classifier, pile: Rows) -> Classifier:
    """Add the pile's term to a classifier, if the pile gives one."""
    recipe, everyone = classifier.recipe, classifier.everyone
    rows = pile.take(pile.labels == UNLABELLED)
    if not len(rows) or not 1 < len(everyone) <= MOST_CLASSES_FOR_ROW_TERMS:
        return classifier
    how = whitening_for(recipe.choice, recipe.space, classifier.evidence.dataset.named is not None)
    given = (classifier.temperature(everyone), classifier.offsets(everyone))
    term = Pile.fit(classifier.evidence, guessed(classifier, rows), how, *given)
    return classifier.with_term(PILE, term)


def on_topic(logits: Array) -> Array:
    best = logits.max(axis=1) - np.quantile(logits[:: 1 + logits.size // 100_000], 0.01)
    return best >= ON_TOPIC_SHARE * np.quantile(best, 0.75)


def guessed(classifier: Classifier, rows: Rows) -> Guesses:
    """Guess the classes of those rows that seem to be of some class."""
    logits = classifier.logits(rows.features, classifier.everyone)
    fits = on_topic(logits)
    counts = classifier.counts * ((classifier.counts > 0).mean() >= ENOUGH_WITH_ROWS)
    shares = reassigned(classifier, rows.features[fits], logits[fits], classifier.everyone, counts)
    return Guesses(replace(rows, labels=logits.argmax(axis=1)).take(fits), shares)

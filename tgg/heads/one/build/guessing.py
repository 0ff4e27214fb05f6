"""Learning from a pile: its rows' classes are guessed, and give a mean each and a graph."""

from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array, softmax, unit
from tgg.core.data.rows import UNLABELLED, Rows
from tgg.core.space.geometry import whitening_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.recipe import names_temperature
from tgg.heads.classifier.terms.basis import GRAPH, MOST_CLASSES_FOR_ROW_TERMS, PILE
from tgg.heads.classifier.terms.graph import Graph, Nodes, Ridge, propagated, radii_of, say_of
from tgg.heads.classifier.terms.pile import Pile
from tgg.heads.one.build.transductive import FEWEST_NODES, nodes_of, reassigned

# A row is off topic if its best score is under this share of a good row's, counted from the
# lowest scores. Tuned on BANKING77's pile, with the first half of its off-topic rows.
ON_TOPIC_SHARE = 0.55
# Until this share of the classes have rows, prototypes may lie far from all rows, as names do.
ENOUGH_WITH_ROWS = 0.3


def with_pile(classifier: Classifier, pile: Rows) -> Classifier:
    """Add the pile's two terms to a classifier, as far as its rows can be trusted."""
    everyone, kept = classifier.everyone, classifier.evidence.kept
    rows = pile.take(pile.labels == UNLABELLED)
    if len(rows) < FEWEST_NODES or not 1 < len(everyone) <= MOST_CLASSES_FOR_ROW_TERMS:
        return classifier
    # Among many more labelled rows, the graph would only be a poorer classifier of those.
    need = len(rows) / (len(rows) + len(kept))
    labelled = kept.take(np.sort(kept.digests.argsort()[: len(rows)]))
    features = np.concatenate([labelled.features, rows.features])
    nodes, logits = (
        nodes_of(classifier, features, len(everyone)),
        classifier.logits(features, everyone),
    )
    guesses = np.append(labelled.labels, logits[len(labelled) :].argmax(axis=1))
    if not (trust := nodes.agreement(guesses)):
        return classifier
    means = _means(classifier, rows, logits[len(labelled) :], trust)
    classifier = classifier.with_term(PILE, means)
    start = softmax(classifier.logits(features, everyone) if means else logits)
    if ridge := _ridge(classifier, nodes, labelled, need):
        start = (1 - ridge.say) * start + ridge(features, nodes.points)
    values, say = propagated(nodes, start, labelled.labels), trust * need * say_of(nodes)
    scoring = (classifier.temperature(everyone), classifier.offsets(everyone))
    return classifier.with_term(GRAPH, Graph(nodes, values, radii_of(nodes), say, ridge, *scoring))


def on_topic(logits: Array) -> Array:
    best = logits.max(axis=1) - np.quantile(logits[:: 1 + logits.size // 100_000], 0.01)
    return best >= ON_TOPIC_SHARE * np.quantile(best, 0.75)


def _means(classifier: Classifier, rows: Rows, logits: Array, trust: float) -> Pile | None:
    """The means of the rows that seem to be of some class, once they are guessed together."""
    recipe, everyone, fits = classifier.recipe, classifier.everyone, on_topic(logits)
    counts = classifier.counts * ((classifier.counts > 0).mean() >= ENOUGH_WITH_ROWS)
    shares = reassigned(classifier, rows.features[fits], logits[fits], everyone, counts)
    guessed = replace(rows.take(fits), labels=shares.argmax(axis=1))
    how = whitening_for(recipe.choice, recipe.space, classifier.evidence.dataset.named is not None)
    scoring = (classifier.temperature(everyone), classifier.offsets(everyone))
    return Pile.fit(classifier.evidence, guessed, shares, trust**2, how, *scoring)


def _ridge(classifier: Classifier, nodes: Nodes, labelled: Rows, need: float) -> Ridge | None:
    """It needs names to start from, and would favour the first few classes to get rows."""
    named = classifier.evidence.dataset.named
    if named is None or np.isnan(named).any() or not len(labelled):
        return None
    names = (unit(named) / names_temperature(named)).astype(np.float32)
    say = need * min(1, float((classifier.counts > 0).mean()) / ENOUGH_WITH_ROWS)
    return Ridge.fit(names, labelled.features, nodes.points[: len(labelled)], labelled.labels, say)

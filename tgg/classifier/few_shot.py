"""Few-shot scoring: supports move their classes' prototypes, and nothing is fitted again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tgg.base.vectors import Array, blocks
from tgg.classifier.classifier import COSINE, VOTE, Classifier
from tgg.protocol.dataset import Rows
from tgg.protocol.few_shot import draw_trials
from tgg.protocol.scores import accuracy
from tgg.space.prototypes import with_supports

# Up to this many rows times classes, the parts of the scores that supports leave alone are kept.
MOST_CELLS = 25_000_000


@dataclass(frozen=True)
class Blend:
    """An anchor counts as `weight` rows. The network and the single rows correct bare anchors, so
    they are dropped, or with `corrected` kept in proportion to the anchor's share.
    """

    weight: float
    corrected: bool


def few_shot_accuracy(
    classifier: Classifier,
    rows: Rows,
    shots: Sequence[int],
    blends: Sequence[Blend],
    draws: int,
    seed: int,
) -> Mapping[int, Array]:
    """For each number of shots, each blend's accuracy among the unseen classes, over draws."""
    known, seen = classifier.known, classifier.counts > 0
    rows, unseen = rows.take(~seen[rows.labels]), np.flatnonzero(~seen)
    projected = replace(rows, ids=np.arange(len(rows)), features=classifier.project(rows.features))
    if not any(blend.corrected for blend in blends):
        classifier = replace(classifier, network=None)

    def fixed(features: Array) -> Array:
        """(2, rows, unseen classes): the vote, and the corrections."""
        found = []
        for block in blocks(len(features), len(seen)):
            terms = classifier.terms(features[block])
            nothing = np.zeros_like(terms.pop(COSINE))
            found.append(
                np.stack([terms.pop(VOTE, nothing), sum(terms.values(), nothing)])[..., unseen]
            )
        return np.concatenate(found, axis=1)

    kept = fixed(rows.features) if 0 < len(rows) * len(unseen) <= MOST_CELLS else None

    def trial(supports: Rows, queries: Rows, count: int, blend: Blend) -> float:
        vectors = with_supports(known.prototypes.vectors, supports, blend.weight)[unseen]
        share = blend.corrected * blend.weight / (blend.weight + count)
        guesses = []
        for block in blocks(len(queries), len(unseen)):
            own = queries.ids[block]
            vote, corrections = fixed(rows.features[own]) if kept is None else kept[:, own]
            scores = queries.features[block] @ vectors.T + vote + share * corrections
            guesses.append(unseen[scores.argmax(axis=1)])
        return accuracy(np.concatenate(guesses)[:, None], queries.labels, queries.labels >= 0)

    results = {}
    for count in shots:
        trials = draw_trials(projected, seen, count, draws, seed)
        found = [[trial(*drawn, count, blend) for blend in blends] for drawn in trials]
        results[count] = np.mean(found or [[np.nan] * len(blends)], axis=0)
    return results

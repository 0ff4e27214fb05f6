"""The rows of a large pile that its sample would miss: small groups unlike the sample, and the
likeliest rows of classes that have no label. Time grows with the rows, and memory does not.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array, by_blocks, column_scales, largest, spaced, unit
from tgg.core.data.dataset import Encoding
from tgg.heads.classifier.classifier import Classifier
from tgg.read.samples.samples import Samples

COMPONENTS, REFERENCE_ROWS, SHORTLIST_ROWS = 256, 4_096, 8_192
# Distances are to the third nearest row, so that a group is not hidden by one or two in the sample.
NEIGHBOURS = 3
MOST_IN_GROUPS, MOST_OF_UNMET_CLASSES, ROWS_AN_UNMET_CLASS = 1_024, 512, 8


def rare_rows(
    sample: Samples, batches: Iterable[Samples], encoding: Encoding, classifier: Classifier | None
) -> Samples:
    """Look through the encoded `batches` of the whole pile. None of the result is in `sample`."""
    reference = encoding.last_vectors(spaced(sample.features, REFERENCE_ROWS))
    centre, width = reference.mean(axis=0), reference.shape[1]
    # A random projection keeps the directions that the sample lacks, as principal axes would not.
    matrix = np.random.default_rng(0).normal(size=(width, COMPONENTS))
    matrix = (matrix if width > COMPONENTS else np.eye(width)) / column_scales(reference)[:, None]

    def placed(features: Array) -> Array:
        return unit((features[:, :width] - centre) @ matrix.astype(np.float32))

    points, model = placed(reference), classifier and classifier.without_pile()
    unmet = spaced(np.flatnonzero(model.counts == 0 if model else []), MOST_OF_UNMET_CLASSES)

    def measured(features: Array) -> Array:
        """Each row's distance from the sample, and then its odds of each unmet class."""
        cosines = placed(features) @ points.T
        for _ in range(NEIGHBOURS - 1):
            cosines[np.arange(len(cosines)), cosines.argmax(axis=1)] = -1
        odds = (
            model.probabilities(features, model.everyone)[:, unmet]
            if model and len(unmet)
            else cosines[:, :0]
        )
        return np.column_stack([1 - cosines.max(axis=1), odds])

    kept, scores = sample.take([]), np.empty((0, 1 + len(unmet)), np.float32)
    for batch in batches:
        batch = replace(batch, digests=batch.row_digests().tolist(), labels=[""] * len(batch))
        kept = kept.joined(batch)
        scores = np.vstack([scores, by_blocks(measured, batch.features, REFERENCE_ROWS)])
        if len(kept) > 1.5 * SHORTLIST_ROWS:
            stay = np.union1d(*_shortlists(kept, scores))
            kept, scores = kept.take(stay), scores[stay]
    remote, likeliest = _shortlists(kept, scores)
    grouped = remote[_in_groups(placed(kept.features[remote]), scores[remote, 0])]
    found = kept.take(np.union1d(grouped, likeliest))
    return found.take(np.flatnonzero(~np.isin(found.digests, sample.digests)))


def _shortlists(rows: Samples, scores: Array) -> tuple[Array, Array]:
    """The places of the most remote rows, and each unmet class's likeliest. Copies count once."""
    distinct, classes = np.unique(rows.digests, True)[1], max(1, scores.shape[1] - 1)
    count = min(ROWS_AN_UNMET_CLASS, MOST_OF_UNMET_CLASSES // classes)
    remote = largest(scores[distinct, :1].T, SHORTLIST_ROWS)[0][0]
    return distinct[remote], distinct[largest(scores[distinct, 1:].T, count)[0].ravel()]


def _in_groups(points: Array, remoteness: Array) -> Array:
    """The rows that lie nearest to one another, for their distance from the sample."""
    from sklearn.neighbors import NearestNeighbors  # Slow to import.

    index = NearestNeighbors(n_neighbors=min(NEIGHBOURS + 1, len(points))).fit(points)
    apart = index.kneighbors(points)[0][:, -1] ** 2 / 2
    return np.argsort(apart - remoteness, kind="stable")[:MOST_IN_GROUPS]

"""The rows of a large pile that its sample would miss: small groups unlike the sample, and the
likeliest rows of classes that have no label. Time grows with the rows, and memory does not.
"""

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


class RareRows:
    """Looks through the encoded batches of a whole pile, of which `sample` is a fair part."""

    def __init__(self, sample: Samples, encoding: Encoding, classifier: Classifier | None) -> None:
        reference = encoding.last_vectors(spaced(sample.features, REFERENCE_ROWS))
        self._sample, self._centre, width = sample, reference.mean(axis=0), reference.shape[1]
        # A random projection keeps the directions that the sample lacks, as principal axes do not.
        matrix = np.random.default_rng(0).normal(size=(width, COMPONENTS))
        matrix = matrix if width > COMPONENTS else np.eye(width)
        self._matrix = (matrix / column_scales(reference)[:, None]).astype(np.float32)
        self._points = self._placed(reference)
        self._model = model = classifier and classifier.without_pile()
        unmet = np.flatnonzero(model.counts == 0 if model else [])
        self._unmet = spaced(unmet, MOST_OF_UNMET_CLASSES)
        self._kept, self._scores = sample.take([]), np.empty((0, 1 + len(self._unmet)), np.float32)

    def see(self, batch: Samples) -> None:
        batch = replace(batch, digests=batch.row_digests().tolist(), labels=[""] * len(batch))
        kept = self._kept.joined(batch)
        scores = np.vstack(
            [self._scores, by_blocks(self._measured, batch.features, REFERENCE_ROWS)]
        )
        if len(kept) > 1.5 * SHORTLIST_ROWS:
            stay = np.union1d(*_shortlists(kept, scores))
            kept, scores = kept.take(stay), scores[stay]
        self._kept, self._scores = kept, scores

    def found(self) -> Samples:
        """Among the rows seen so far, and outside the sample."""
        kept, scores = self._kept, self._scores
        remote, likeliest = _shortlists(kept, scores)
        grouped = remote[_in_groups(self._placed(kept.features[remote]), scores[remote, 0])]
        found = kept.take(np.union1d(grouped, likeliest))
        return found.take(np.flatnonzero(~np.isin(found.digests, self._sample.digests)))

    def _placed(self, features: Array) -> Array:
        return unit((features[:, : len(self._centre)] - self._centre) @ self._matrix)

    def _measured(self, features: Array) -> Array:
        """Each row's distance from the sample, and then its odds of each unmet class."""
        cosines, model = self._placed(features) @ self._points.T, self._model
        for _ in range(NEIGHBOURS - 1):
            cosines[np.arange(len(cosines)), cosines.argmax(axis=1)] = -1
        odds = cosines[:, :0]
        if model and len(self._unmet):
            odds = model.probabilities(features, model.everyone)[:, self._unmet]
        return np.column_stack([1 - cosines.max(axis=1), odds])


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

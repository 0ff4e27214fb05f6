"""The encoder's own cosine, as a vote beside ours."""

import numpy as np

from tgg.core.base.vectors import Array, largest, unit
from tgg.core.space.geometry import Geometry
from tgg.core.space.names import Described

MEASURED_ROWS = 256


def fit_votes(
    geometry: Geometry, described: Described, prototypes: Array, features: Array, rows: Array
) -> Array:
    """(classes, features): with a raw row of unit length, they give a vote that spreads over the
    classes as widely as our cosines do. Empty with no shared space, or no rows to add to it.

    `features` are training rows, and `rows` the same projected.
    """
    if not described.shared or not len(features):
        return np.empty((0, 0), np.float32)
    votes = geometry.anchors.names.spoken(described.descriptions, described.named)
    unnamed = np.isnan(described.named[:, 0])
    if unnamed.any():  # Such a class ties with its nearest rival, so its rows decide.
        nearest, _ = largest(prototypes[unnamed] @ prototypes[~unnamed].T, 1)
        votes[unnamed] = votes[~unnamed][nearest[:, 0]]
    sample = slice(None, None, 1 + len(rows) // MEASURED_ROWS)
    ours = (rows[sample] @ prototypes.T).std(axis=1).mean()
    theirs = voted(votes, features[sample]).std(axis=1).mean()
    return votes * np.float32(ours / max(theirs, 1e-6))


def voted(votes: Array, features: Array) -> Array:
    return unit(features[:, : votes.shape[1]]) @ votes.T if votes.size else np.zeros((), np.float32)

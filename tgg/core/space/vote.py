"""The encoder's own cosine, as a vote beside ours."""

import numpy as np

from tgg.core.base.vectors import Array, largest, unit
from tgg.core.space.geometry import Geometry
from tgg.core.space.names import Described

ROWS_TO_MEASURE_SPREAD = 256


def fit_votes(
    geometry: Geometry, described: Described, prototypes: Array, features: Array, rows: Array
) -> Array:
    """Scale the classes' names, (classes, features), so that their cosines with a raw row spread
    over the classes as widely as ours do. Empty with no shared space, or no rows.

    `features` are training rows, and `rows` the same projected.
    """
    if not described.shared or not len(features):
        return np.empty((0, 0), np.float32)
    votes = geometry.anchors.names.centred(described.descriptions, described.named)
    unnamed = np.isnan(described.named[:, 0])
    if unnamed.any():  # Such a class ties with its nearest rival, so its rows decide.
        nearest, _ = largest(prototypes[unnamed] @ prototypes[~unnamed].T, 1)
        votes[unnamed] = votes[~unnamed][nearest[:, 0]]
    sample = slice(None, None, 1 + len(rows) // ROWS_TO_MEASURE_SPREAD)
    ours = (rows[sample] @ prototypes.T).std(axis=1).mean()
    theirs = voted(votes, features[sample]).std(axis=1).mean()
    return votes * np.float32(ours / max(theirs, 1e-6))


def voted(votes: Array, features: Array) -> Array:
    return unit(features[:, : votes.shape[1]]) @ votes.T if votes.size else np.zeros((), np.float32)

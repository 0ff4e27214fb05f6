"""An example that the other terms still get wrong lifts its class, for it and its near copies."""

from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base.vectors import Array, blocks
from tgg.core.data.rows import Rows
from tgg.heads.classifier.terms.basis import Basis, Queries

MOST_CORRECTIONS = 8_192
# A corrected row's class leads by this many temperatures.
LEAD_IN_TEMPERATURES = 2.0
# A correction fades over this share of the distance to the nearest row of another class.
REACH_SHARE, LONGEST_REACH, SHORTEST_REACH = 0.2, 0.05, 1e-4


@dataclass(frozen=True)
class Corrections:
    rows: Rows  # Projected.
    boosts: Array
    reaches: Array

    @classmethod
    def fit(cls, basis: Basis, behind: Array, temperature: float) -> "Corrections | None":
        """Fit to the corrections that are wrong. `behind` is how far each trails the best logit."""
        if not len(wrong := np.flatnonzero(behind > 0)[:MOST_CORRECTIONS]):
            return None
        rows, others = basis.evidence.corrections.take(wrong), basis.rows
        rows = replace(rows, features=basis.space.geometry.projection(rows.features))
        others, nearest = others.joined(rows), np.empty(len(rows), np.float32)
        for block in blocks(len(rows), len(others)):
            rival = rows.labels[block, None] != others.labels
            cosines = rows.features[block] @ others.features.T
            nearest[block] = cosines.max(axis=1, where=rival, initial=-1)
        reaches = (REACH_SHARE * (1 - nearest)).clip(SHORTEST_REACH, LONGEST_REACH)
        return cls(rows, (behind[wrong] + LEAD_IN_TEMPERATURES) * np.float32(temperature), reaches)

    def __call__(self, queries: Queries) -> Array:
        cosines = queries.rows @ self.rows.features.T
        lifts = self.boosts * np.exp(np.minimum(cosines - 1, 0) / self.reaches)
        found = 0 * queries.total
        np.maximum.at(found, (slice(None), self.rows.labels), lifts)  # type: ignore[arg-type]
        return found

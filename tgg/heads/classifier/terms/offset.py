"""What a class gains for having few rows or none, since real prototypes outscore anchors.

It does not depend on the row. The benchmark's scores put an offset of their own in its place.
"""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array
from tgg.heads.classifier.terms.basis import Basis


@dataclass(frozen=True)
class Offset:
    """`lifts` make all classes equally likely, or with `halves` the `unseen` and the rest."""

    lifts: Array
    unseen: Array
    halves: bool = False

    @classmethod
    def fit(cls, basis: Basis, even_offset: float) -> "Offset":
        return cls(np.float32(even_offset) * basis.prototypes.doubt, basis.space.counts == 0)

    def __call__(self, allowed: Array, new_share: float | None, temperature: float) -> Array:
        """`new_share` is the share of rows that is expected from the unseen classes."""
        unseen = self.unseen[allowed]
        if new_share is None or not 0 < (new := np.count_nonzero(unseen)) < len(unseen):
            return self.lifts[allowed]
        share, usual = (
            np.clip(new_share, 1e-9, 1 - 1e-9),
            1 if self.halves else new / (len(unseen) - new),
        )
        return self.lifts[allowed] + unseen * np.float32(
            temperature * np.log(share / (1 - share) / usual)
        )

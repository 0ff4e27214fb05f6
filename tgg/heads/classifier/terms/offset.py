"""What a class gains for having few rows or none, since real prototypes outscore anchors.

It does not depend on the row. The benchmark's scores put an offset of their own in its place.
"""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array
from tgg.heads.classifier.terms.basis import Basis


@dataclass(frozen=True)
class Offset:
    """`lifts` add to each class's score, and make all classes equally likely. With `halves`, as in
    format 1, they make the `unseen` classes together as likely as the rest.
    """

    lifts: Array
    unseen: Array
    halves: bool = False

    @classmethod
    def fit(cls, basis: Basis, even_offset: float) -> "Offset":
        return cls(np.float32(even_offset) * basis.prototypes.doubt, basis.space.counts == 0)

    def __call__(self, allowed: Array, new_share: float | None, temperature: float) -> Array:
        """The allowed classes' lifts, if `new_share` of the rows are expected to be unseen."""
        unseen = self.unseen[allowed]
        if new_share is None or not 0 < (new := np.count_nonzero(unseen)) < len(unseen):
            return self.lifts[allowed]
        share = np.clip(new_share, 1e-9, 1 - 1e-9)
        even_odds = 1 if self.halves else new / (len(unseen) - new)
        more = temperature * np.log(share / (1 - share) / even_odds)
        return self.lifts[allowed] + unseen * np.float32(more)

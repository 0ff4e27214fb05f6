"""What a class gains for being common, and for having few rows or none, since real prototypes
outscore anchors.

It does not depend on the row. The benchmark's scores put an offset of their own in its place.
"""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array
from tgg.heads.classifier.terms.basis import Basis

# A class's odds go by this power of its share. At 1, rare classes would lose far more than common
# ones gain. Each class is counted with this share of an average one's rows more.
SHARE_POWER, SHARE_SMOOTHING = 0.3, 0.1


@dataclass(frozen=True)
class Offset:
    """`lifts` add to each class's score, and make all classes equally likely but for their
    shares. With `halves`, as in format 1, they make the `unseen` classes as likely as the rest.
    """

    lifts: Array
    unseen: Array
    halves: bool = False

    @classmethod
    def fit(cls, basis: Basis, even_offset: float, temperature: float) -> "Offset":
        lifts = even_offset * basis.prototypes.doubt
        lifts = lifts + temperature * log_odds(basis.evidence.random_counts)
        return cls(lifts.astype(np.float32), basis.space.counts == 0)

    def __call__(self, allowed: Array, new_share: float | None, temperature: float) -> Array:
        """The allowed classes' lifts, if `new_share` of the rows are expected to be unseen."""
        unseen = self.unseen[allowed]
        if new_share is None or not 0 < (new := np.count_nonzero(unseen)) < len(unseen):
            return self.lifts[allowed]
        share = np.clip(new_share, 1e-9, 1 - 1e-9)
        even_odds = 1 if self.halves else new / (len(unseen) - new)
        more = temperature * np.log(share / (1 - share) / even_odds)
        return self.lifts[allowed] + unseen * np.float32(more)


def log_odds(counts: Array) -> Array:
    """By each class's rows in a random sample. One that has none may have been added since, so it
    counts as the middle class does.
    """
    if not (sampled := counts > 0).any():
        return np.zeros(len(counts))
    odds = SHARE_POWER * np.log(counts + SHARE_SMOOTHING * counts[sampled].mean())
    return (odds - np.median(odds[sampled])) * sampled

"""How labelled rows were come by. Only those drawn at random can show how common each class is, and
picked ones, being the hard ones, cannot show how often a model is right.
"""

from dataclasses import dataclass, field

import numpy as np

from tgg.core.base.vectors import Array, positions
from tgg.core.data.rows import Origin

# Rows from the model's own pile may have been picked, until nearly all of it is labelled.
FROM_PILE = max(Origin) + 1
MOST_OF_A_FINISHED_PILE = 0.1


@dataclass(frozen=True)
class Origins:
    """The `ways` of the rows with these `digests`. Any other row was gathered by class."""

    digests: Array = field(default_factory=lambda: np.empty(0, np.int64))
    ways: Array = field(default_factory=lambda: np.empty(0, np.int8))

    def noting(self, digests: Array, ways: Array | int) -> "Origins":
        """What is known of a row stands: to correct its label does not make it a picked one."""
        ways = np.append(self.ways, np.broadcast_to(ways, digests.shape)).astype(np.int8)
        digests, first = np.unique(np.append(self.digests, digests), return_index=True)
        return Origins(digests, ways[first])

    def among(self, digests: Array) -> "Origins":
        stays = np.isin(self.digests, digests)
        return Origins(self.digests[stays], self.ways[stays])

    def of(self, digests: Array, unlabelled: int) -> Array:
        """Each row's `Origin`, in a model whose pile has so many `unlabelled` rows left."""
        ways = np.append(self.ways, Origin.BY_CLASS)[positions(digests, self.digests)]
        is_finished = unlabelled <= MOST_OF_A_FINISHED_PILE * (self.ways == FROM_PILE).sum()
        return np.where(ways == FROM_PILE, Origin.RANDOM if is_finished else Origin.PICKED, ways)

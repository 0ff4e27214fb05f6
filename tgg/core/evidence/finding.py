"""Finding rows among a model's own. Ids cannot tell, as they differ from one file to the next."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tgg.core.base.vectors import Array, column_scales, lengths, positions, spaced
from tgg.core.data.rows import Rows

SKETCH_WIDTH = 6
# Of a column's spread: room for another machine's encoder, or a table's rounding.
SAME_WITHIN = 2e-3


class RowFinder:
    """Finds rows among the `kept` ones by digest, and else by closeness: a row may come as a text
    once and as its vector later, and the rows of released models have no digests. The last `inner`
    columns are not compared, since a row may come without them.
    """

    def __init__(self, kept: Rows, inner: int = 0) -> None:
        self._inner, self._width = inner, kept.features.shape[1] - inner
        self._kept = replace(kept, features=kept.features[:, : self._width])

    def among(self, others: Rows) -> "RowFinder":
        return RowFinder(others, self._inner)

    def __call__(self, rows: Rows) -> Array:
        """Each row's place among the kept rows, or -1."""
        places = positions(rows.digests, self._kept.digests)
        if len(self._kept) and len(lost := np.flatnonzero(places < 0)):
            (scale, sketch, tree), features = self._index, rows.features[lost, : self._width]
            nearest = tree.query(features @ sketch)[1]
            gaps = lengths((features - self._kept.features[nearest]) / scale)
            # Among a few columns, different rows often lie that close by chance.
            within = SAME_WITHIN if len(scale) > SKETCH_WIDTH else 1e-6
            places[lost] = np.where(gaps <= within * np.sqrt(len(scale)), nearest, -1)
        return places

    @cached_property
    def _index(self) -> tuple[Array, Array, Any]:
        from scipy.spatial import KDTree  # Slow to import, and predicting never needs it.

        scale = column_scales(spaced(self._kept.features, 1_024))
        directions = np.random.default_rng(0).normal(size=(len(scale), SKETCH_WIDTH))
        sketch = (directions / scale[:, None]).astype(np.float32)
        return scale, sketch, KDTree(self._kept.features @ sketch)

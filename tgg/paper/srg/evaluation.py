"""A fitted SRG, and its scores in its paper's four settings, by the same code as TGG's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, lengths, unit
from tgg.core.data.rows import Rows
from tgg.core.data.scores import Metrics, Scorer, by_cosine, rank, summarise
from tgg.core.space.whitening import Projection


@dataclass(frozen=True)
class SrgModel:
    """Nearest prototype: by cosine after `projection`, or by distance on raw features."""

    projection: Projection
    raw: bool
    prototypes: Array
    seen: Array
    offset: float

    def scores(self, features: Array) -> Array:
        rows = features[:, : self.prototypes.shape[1]] if self.raw else self.projection(features)
        return prototype_scorer(self.prototypes, self.raw)(rows)


def prototype_scorer(prototypes: Array, raw: bool) -> Scorer:
    prototypes = prototypes.astype(np.float32, copy=False)
    if not raw:
        return by_cosine(unit(prototypes))
    halved = lengths(prototypes) ** 2 / 2
    return lambda rows: rows @ prototypes.T - halved


def evaluate_srg(model: SrgModel, test: Rows, top_k: Sequence[int]) -> Metrics:
    ranking = rank(model.scores, test.features, model.seen, max(top_k, default=1))
    tops = {str(k): summarise(ranking, test.labels, model.offset, k) for k in top_k}
    return summarise(ranking, test.labels, model.offset) | {"top_k": tops}

"""A classifier that gives a row any number of labels."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from tgg.core.base.vectors import Array, sigmoid
from tgg.core.data.rows import UNASKED, Rows, as_cell
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import EXAMPLES_TERM
from tgg.heads.several.build.terms import Regression


@dataclass(frozen=True)
class Decision:
    """A label is given from its threshold up. `held` has each kept row's probabilities from the
    model without that row's group.
    """

    thresholds: Array
    held: Array

    def __call__(self, shares: Array, allowed: Array) -> tuple[Array, Array]:
        """Which labels each row gets, and the probability that all of that is right."""
        given = shares >= self.thresholds[allowed]
        return given, np.where(given, shares, 1 - shares).prod(axis=1)


@dataclass(frozen=True, kw_only=True)
class SeveralLabels(Classifier):
    """Its scores are log odds, and its probabilities need not sum to one."""

    decision: Decision

    @property
    def regression(self) -> Regression | None:
        return cast(Regression | None, self.terms.get(EXAMPLES_TERM))

    @property
    def uses_inner(self) -> bool:
        return bool(self.regression and self.regression.kernel.share)

    @property
    def needs_inner(self) -> bool:
        return self.uses_inner

    @property
    def thresholds(self) -> list[float]:
        return list(self.decision.thresholds.tolist())

    @property
    def tells_unknown(self) -> bool:
        return False

    @property
    def held_where_asked(self) -> Array:
        """The kept rows' held-out probabilities, and 0 where nobody's answer could be doubted."""
        return self.decision.held * (self.evidence.kept.marked != UNASKED)

    def logits(self, features: Array, allowed: Array, new_share: float | None = None) -> Array:
        return self.scores(features).take(allowed, axis=1)

    def probabilities(
        self, features: Array, allowed: Array, new_share: float | None = None
    ) -> Array:
        return sigmoid(self.logits(features, allowed))

    def closeness(self, features: Array, allowed: Array) -> Array:
        """The best probability, which stands in for a cosine as there are no prototypes."""
        return self.probabilities(features, allowed).max(axis=1)

    def familiarity(self, features: Array) -> Array:
        """Zero: no row is unfamiliar, since "none of them" is an answer."""
        return 0 * features[:, 0]

    def cells(self, given: Array, allowed: Array | None = None) -> list[str]:
        """Each row's labels as one text, which is empty for none."""
        names = np.array(self.names, object)[slice(None) if allowed is None else allowed]
        return [as_cell(names[row].tolist()) if row.any() else "" for row in given]

    def fair_probabilities(self, rows: Rows) -> tuple[Array, Array]:
        """The rows' probabilities, held out where the model keeps them; and which it was taught."""
        shares, places = self.probabilities(rows.features, self.everyone), self.evidence.find(rows)
        shares[places >= 0] = self.decision.held[places[places >= 0]]
        return shares, (places >= 0) | np.isin(rows.digests, self.evidence.rest.digests)

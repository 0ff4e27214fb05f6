"""The cosine between a row and each class's prototype, in the whitened space."""

from dataclasses import dataclass

from tgg.core.base.vectors import Array
from tgg.heads.classifier.terms.basis import Basis, Queries


@dataclass(frozen=True)
class Cosine:
    prototypes: Array  # (classes, components)

    @classmethod
    def fit(cls, basis: Basis) -> "Cosine":
        return cls(basis.prototypes.vectors)

    def __call__(self, queries: Queries) -> Array:
        return queries.rows @ self.prototypes.T

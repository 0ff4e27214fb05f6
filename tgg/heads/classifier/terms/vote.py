"""The encoder's own cosine between a row and each class's name, where they share a space."""

from dataclasses import dataclass

from tgg.core.base.vectors import Array
from tgg.core.space.vote import fit_votes, voted
from tgg.heads.classifier.terms.basis import Basis, Queries


@dataclass(frozen=True)
class Vote:
    votes: Array  # (classes, features)

    @classmethod
    def fit(cls, basis: Basis) -> "Vote | None":
        space, raw, rows = basis.space, basis.evidence.kept.features, basis.rows.features
        votes = fit_votes(space.geometry, space.described, space.prototypes.vectors, raw, rows)
        return cls(space.choice.vote * votes) if votes.size else None

    def __call__(self, queries: Queries) -> Array:
        return voted(self.votes, queries.features)

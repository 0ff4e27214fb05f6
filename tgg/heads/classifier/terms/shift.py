"""Softmax regression on rows and dummies, as a penalised shift of the prototypes."""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, softmax, unit
from tgg.heads.classifier.terms.basis import Basis, Queries

# Tuned on the validation folds of CUB, Grocery and BANKING77.
SHARPNESS, PENALTY, STEPS = 10.0, 2.0, 6


@dataclass(frozen=True)
class Shift:
    shift: Array  # (classes, components)

    @classmethod
    def fit(cls, basis: Basis) -> "Shift | None":
        """Minimise the cross-entropy, with equal weight on each class. A class's dummies together
        weigh as much as `anchor_weight` real rows.
        """
        from scipy.optimize import minimize  # Slow to import, and predicting never needs it.

        if not len(basis.rows):
            return None
        rows, dummies, prototypes = basis.rows, basis.dummies, basis.prototypes.vectors
        worth = basis.anchor_weight / np.bincount(dummies.labels)[dummies.labels]
        both, weights = rows.joined(dummies), np.append(np.ones(len(rows)), worth)
        weights /= np.bincount(both.labels, weights)[both.labels] * len(prototypes)
        features, weights = unit(both.features), weights.astype(np.float32)
        true_cells, penalty = (np.arange(len(both)), both.labels), PENALTY / len(prototypes)

        def loss(flat: Array) -> tuple[float, Array]:
            shift = flat.reshape(prototypes.shape).astype(np.float32)
            errors = softmax(features @ (SHARPNESS * (prototypes + shift)).T)
            value = -weights @ np.log(errors[true_cells] + 1e-30) + penalty * (shift**2).sum()
            errors[true_cells] -= 1
            errors *= SHARPNESS * weights[:, None]
            gradient = errors.T @ features + 2 * penalty * shift
            return float(value), gradient.ravel().astype(np.float64)

        start, options = np.zeros(prototypes.size), {"maxiter": STEPS, "maxcor": 4}
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return cls(found.x.reshape(prototypes.shape).astype(np.float32))

    def __call__(self, queries: Queries) -> Array:
        return queries.rows @ self.shift.T

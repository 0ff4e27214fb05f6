"""Kernel ridge regression from a row to the vector that leads from it to its class's centre, read
along each prototype. It takes from a query what makes the rows around it unlike their classes.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, by_blocks
from tgg.heads.classifier.terms.basis import Basis, Queries

# Tuned on the validation folds of CUB, CIFAR-100 and digits.
RIDGE, WEIGHT = 0.02, 0.7


@dataclass(frozen=True)
class Kernel:
    coefficients: Array  # (kept rows, classes)
    rows: Array  # (kept rows, components)

    @classmethod
    def fit(cls, basis: Basis) -> "Kernel | None":
        if not len(rows := basis.rows):
            return None
        residuals = basis.centres[rows.labels] - rows.features
        prototypes = basis.prototypes.vectors
        gram = _edges(rows.features, rows.features)
        gram.flat[:: len(gram) + 1] += RIDGE
        factor = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
        if len(prototypes) > residuals.shape[1]:  # The same either way, but for fewer columns.
            solved = scipy.linalg.cho_solve(factor, residuals, check_finite=False) @ prototypes.T
        else:
            solved = scipy.linalg.cho_solve(factor, residuals @ prototypes.T, check_finite=False)
        return cls(np.ascontiguousarray(WEIGHT * solved), rows.features)

    def __call__(self, queries: Queries) -> Array:
        def regressed(rows: Array) -> Array:
            return _edges(rows, self.rows) @ self.coefficients

        return by_blocks(regressed, queries.rows, len(self.rows))


def _edges(queries: Array, rows: Array) -> Array:
    """A wide Gaussian of the distance, from every query to every row."""
    products = queries @ rows.T
    products -= 1
    return np.exp(products, out=products)

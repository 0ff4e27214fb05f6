"""What all the single rows add beyond the few that are nodes of the graph. All are projected."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from tgg.base.vectors import Array, blocks, softmax, unit
from tgg.protocol.dataset import Rows
from tgg.protocol.scores import class_weights

MOST_CLASSES = 2_048
SOFTMAX_SHARPNESS, SOFTMAX_PENALTY, SOFTMAX_STEPS = 10.0, 1.0, 8
KERNEL_RIDGE, KERNEL_WEIGHT = 0.02, 0.7
# A correction fades over this share of the distance to the nearest row of another class.
REACH, LONGEST_REACH, SHORTEST_REACH = 0.2, 0.05, 1e-4


def softmax_shift(rows: Rows, dummies: Rows, prototypes: Array) -> Array:
    """Softmax regression on rows and dummies, as a penalised shift of the prototypes."""
    from scipy.optimize import minimize  # Slow to import, and predicting never needs it.

    both = rows.joined(dummies)
    features, weights = unit(both.features), class_weights(both.labels).astype(np.float32)
    own, penalty = (np.arange(len(both)), both.labels), SOFTMAX_PENALTY / len(prototypes)

    def loss(flat: Array) -> tuple[float, Array]:
        shift = flat.reshape(prototypes.shape).astype(np.float32)
        errors = softmax(features @ (SOFTMAX_SHARPNESS * (prototypes + shift)).T)
        value = -weights @ np.log(errors[own] + 1e-30) + penalty * (shift**2).sum()
        errors[own] -= 1
        slope = SOFTMAX_SHARPNESS * (errors * weights[:, None]).T @ features + 2 * penalty * shift
        return float(value), slope.ravel().astype(np.float64)

    options = {"maxiter": SOFTMAX_STEPS, "maxcor": 4}
    found = minimize(loss, np.zeros(prototypes.size), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(prototypes.shape).astype(np.float32)


def edges(queries: Array, rows: Array) -> Array:
    """A wide Gaussian of the distance, from every query to every row."""
    products = queries @ rows.T
    products -= 1
    return np.exp(products, out=products)


def kernel_coefficients(rows: Rows, centres: Array, prototypes: Array) -> Array:
    """Kernel ridge regression from a row to the way to its class's centre, read along each
    prototype. It takes from a query what makes the rows around it unlike their classes.
    """
    ways = (centres[rows.labels] - rows.features) @ prototypes.T
    gram = edges(rows.features, rows.features)
    gram.flat[:: len(gram) + 1] += KERNEL_RIDGE
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return np.ascontiguousarray(KERNEL_WEIGHT * cho_solve(factor, ways, check_finite=False))


def reaches_of(taught: Rows, rows: Rows) -> Array:
    nearest = [
        np.where(
            taught.labels[part, None] == rows.labels, -1, taught.features[part] @ rows.features.T
        ).max(axis=1)
        for part in blocks(len(taught), len(rows))
    ]
    return (REACH * (1 - np.concatenate(nearest))).clip(SHORTEST_REACH, LONGEST_REACH)


def corrections(queries: Array, rows: Rows, boosts: Array, reaches: Array, classes: int) -> Array:
    """(queries, classes): each of `rows` lifts its own class, for itself and its near copies."""
    lifts = boosts * np.exp(np.minimum(queries @ rows.features.T - 1, 0) / reaches)
    found = np.zeros((classes, len(queries)), np.float32)
    np.maximum.at(found, rows.labels, lifts.T)
    return found.T

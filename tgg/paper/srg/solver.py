"""SRG's alternating solver.

With descriptions E and prototypes F as rows, and a_kk = 0, it minimises the sum over classes of

    |e_k - a_k E|^2 + gamma |f_k - a_k F|^2 + lambda |D_k a_k|_1
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from tgg.core.base.vectors import Array, blocks, nearest_others
from tgg.paper.graph.class_graph import Neighbours

FISTA_STEPS = 60
CG_STEPS = 50
MOST_CLASSES_FOR_DENSE_PRODUCTS = 2_048


@dataclass(frozen=True)
class Problem:
    """What SRG is given. `index` is the classes from which each may be built, and `locality` is D,
    in the same shape.
    """

    descriptions: Array
    means: Array
    seen: Array
    index: Array
    locality: Array


@dataclass(frozen=True)
class Solution:
    coefficients: Neighbours
    prototypes: Array
    objective: list[float]


def make_problem(
    descriptions: Array, means: Array, seen: Array, candidates: int, local: bool
) -> Problem:
    """Choose each class's candidates by its description, which has unit length.

    Most candidates are seen classes, since the others' prototypes are unknown.
    """
    from_unseen = min(candidates // 3, max((~seen).sum() - 1, 0))
    found = [nearest_others(descriptions, candidates - from_unseen, np.flatnonzero(seen))]
    if from_unseen:
        found.append(nearest_others(descriptions, from_unseen, np.flatnonzero(~seen)))
    index, cosines = map(np.hstack, zip(*found, strict=True))
    locality = np.ones(index.shape)
    if local:
        locality = np.log1p(np.sqrt((2 - 2 * cosines).clip(min=1e-6)), dtype=np.float64)
        locality /= locality.mean(axis=1, keepdims=True)
    return Problem(descriptions.astype(np.float64), means.astype(np.float64), seen, index, locality)


def solve(
    problem: Problem, sparsity: float, gamma: float, rounds: int, dtype: type = np.float64
) -> Solution:
    """Solve for the coefficients and the unseen prototypes in turn.

    float32 is quicker, and exact enough to compare settings.
    """
    descriptions: Array = problem.descriptions.astype(dtype)
    prototypes: Array = (problem.means * problem.seen[:, None]).astype(dtype)
    penalties: Array = (sparsity * problem.locality).astype(dtype)
    weights, objective = np.zeros_like(penalties), []
    identity = sparse.eye_array(len(weights), dtype=dtype, format="csr")
    stacked = descriptions  # The unseen prototypes are unknown in the first round.
    for _ in range(rounds):
        weights = solve_coefficients(stacked, problem.index, penalties, weights)
        theta = identity - as_matrix(Neighbours(problem.index, weights))
        prototypes = solve_prototypes(theta, prototypes, problem.seen)
        stacked = np.hstack([descriptions, gamma**0.5 * prototypes])
        objective.append(float(((theta @ stacked) ** 2).sum() + np.abs(penalties * weights).sum()))
    return Solution(Neighbours(problem.index, weights), prototypes, objective)


def as_matrix(coefficients: Neighbours) -> sparse.csr_array:
    index, weight = coefficients.index, coefficients.weight
    rows, columns = np.nonzero(weight)
    shape = (len(index), len(index))
    return sparse.csr_array((weight[rows, columns], (rows, index[rows, columns])), shape)


def solve_coefficients(
    vectors: Array, index: Array, penalties: Array, start: Array, steps: int = FISTA_STEPS
) -> Array:
    """A lasso for each class: min |v_k - a V[index_k]|^2 + |penalties_k * a|_1."""
    products = vectors @ vectors.T if len(vectors) <= MOST_CLASSES_FOR_DENSE_PRODUCTS else None
    solved = np.empty_like(start)
    width = index.shape[1] * (vectors.shape[1] if products is None else index.shape[1])
    for block in blocks(len(index), width, most=256):
        candidates = index[block]
        if products is None:
            others = vectors[candidates]
            gram, target = others @ others.mT, (others @ vectors[block, :, None])[..., 0]
        else:
            gram = products.take(len(products) * candidates[:, :, None] + candidates[:, None, :])
            target = np.take_along_axis(products[block], candidates, axis=1)
        solved[block] = _monotone_fista(gram, target, penalties[block], start[block], steps)
    return solved


def _monotone_fista(gram: Array, target: Array, penalties: Array, best: Array, steps: int) -> Array:
    """Beck and Teboulle's MFISTA, on a batch of problems. No problem's value ever rises."""

    def times_gram(values: Array) -> Array:
        return (gram @ values[..., None])[..., 0]

    def value(values: Array, image: Array) -> Array:
        return np.vecdot(values, image - 2 * target) + np.vecdot(penalties, np.abs(values))

    # Both norms bound the largest eigenvalue, so this step is safe.
    bound = np.minimum(np.abs(gram).sum(axis=2).max(axis=1), np.linalg.norm(gram, axis=(1, 2)))
    step = 1 / bound.clip(min=1e-12)[:, None]
    cut = step * penalties / 2
    best_image = times_gram(best)
    point, image, least, momentum = best, best_image, value(best, best_image), 1.0
    for _ in range(steps):
        moved = point - step * (image - target)
        trial = moved - np.minimum(np.maximum(moved, -cut), cut)
        trial_image = times_gram(trial)
        trial_value = value(trial, trial_image)
        better = (trial_value <= least)[:, None]
        least = np.minimum(least, trial_value)
        next_momentum = (1 + (1 + 4 * momentum**2) ** 0.5) / 2
        reach = np.where(better, 1 + (momentum - 1) / next_momentum, momentum / next_momentum)
        reach = reach.astype(gram.dtype)
        point = best + reach * (trial - best)
        image = best_image + reach * (trial_image - best_image)
        best, best_image = np.where(better, trial, best), np.where(better, trial_image, best_image)
        momentum = next_momentum
    return best


def solve_prototypes(theta: sparse.csr_array, prototypes: Array, seen: Array) -> Array:
    """The unseen prototypes that minimise |theta F|^2.

    Conjugate gradients from the present ones: the pseudo-inverse's answer, at any size.
    """
    free = theta[:, np.flatnonzero(~seen)]
    normal, start = free.T @ free, prototypes[~seen]
    if len(seen) <= MOST_CLASSES_FOR_DENSE_PRODUCTS:
        normal = normal.toarray()
    system = LinearOperator(
        (start.size, start.size), lambda flat: normal @ flat.reshape(start.shape), dtype=start.dtype
    )
    target = -(free.T @ (theta @ (prototypes * seen[:, None])))
    tolerance = np.finfo(start.dtype).eps ** 0.5
    found, _ = cg(system, target.ravel(), start.ravel(), rtol=tolerance, maxiter=CG_STEPS)
    solved = prototypes.copy()
    solved[~seen] = found.reshape(start.shape)
    return solved

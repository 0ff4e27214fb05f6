"""SRG's alternating solver.

With descriptions E and prototypes F as rows, and a_kk = 0, it minimises the sum over classes of

    |e_k - a_k E|^2 + gamma |f_k - a_k F|^2 + lambda |D_k a_k|_1
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tgg.core.base.vectors import Array, blocks, nearest_others, unit
from tgg.paper.graph.class_graph import Neighbours

FISTA_STEPS = 60
CG_STEPS = 50
MOST_DENSE_CLASSES = 2_048


@dataclass(frozen=True)
class Problem:
    """`index` is the classes that each may be built from; `locality` is D, in the same shape."""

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
    """Descriptions have unit length. Most candidates are seen classes, or little would be known."""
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


def solve(problem: Problem, sparsity: float, gamma: float, rounds: int) -> Solution:
    prototypes = problem.means * problem.seen[:, None]
    weights = np.zeros(problem.index.shape)
    penalties = sparsity * problem.locality
    objective = []
    for round_number in range(rounds):
        # The unseen prototypes are unknown in the first round, so it uses descriptions alone.
        stacked = problem.descriptions
        if round_number:
            stacked = np.hstack([stacked, gamma**0.5 * prototypes])
        weights = solve_coefficients(stacked, problem.index, penalties, weights)
        theta = sparse.eye_array(len(weights), format="csr") - as_matrix(
            Neighbours(problem.index, weights)
        )
        prototypes = solve_prototypes(theta, prototypes, problem.seen)
        misfit = ((theta @ problem.descriptions) ** 2).sum() + gamma * (
            (theta @ prototypes) ** 2
        ).sum()
        objective.append(float(misfit + np.abs(penalties * weights).sum()))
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
    products = vectors @ vectors.T if len(vectors) <= MOST_DENSE_CLASSES else None
    solved = np.empty_like(start)
    width = index.shape[1] * (vectors.shape[1] if products is None else index.shape[1])
    for block in blocks(len(index), width, most=64):
        own = index[block]
        if products is None:
            others = vectors[own]
            gram, target = others @ others.mT, (others @ vectors[block, :, None])[..., 0]
        else:
            gram = products[own[:, :, None], own[:, None, :]]
            target = np.take_along_axis(products[block], own, axis=1)
        solved[block] = _monotone_fista(gram, target, penalties[block], start[block], steps)
    return solved


def _monotone_fista(gram: Array, target: Array, penalties: Array, best: Array, steps: int) -> Array:
    """Beck and Teboulle's MFISTA, on a batch of problems. No problem's value ever rises."""

    def times_gram(values: Array) -> Array:
        return (gram @ values[..., None])[..., 0]

    def value(values: Array, image: Array) -> Array:
        return (values * (image - 2 * target) + np.abs(penalties * values)).sum(axis=1)

    # Both norms bound the largest eigenvalue, so this step is safe.
    bound = np.minimum(np.abs(gram).sum(axis=2).max(axis=1), np.linalg.norm(gram, axis=(1, 2)))
    step = 1 / bound.clip(min=1e-12)[:, None]
    cut = step * penalties / 2
    best_image = times_gram(best)
    point, image, least, pace = best, best_image, value(best, best_image), 1.0
    for _ in range(steps):
        moved = point - step * (image - target)
        trial = moved - moved.clip(-cut, cut)
        trial_image = times_gram(trial)
        trial_value = value(trial, trial_image)
        better = (trial_value <= least)[:, None]
        least = np.minimum(least, trial_value)
        next_pace = (1 + (1 + 4 * pace**2) ** 0.5) / 2
        reach = np.where(better, 1 + (pace - 1) / next_pace, pace / next_pace)
        point, image = (
            best + reach * (trial - best),
            best_image + reach * (trial_image - best_image),
        )
        best, best_image = np.where(better, trial, best), np.where(better, trial_image, best_image)
        pace = next_pace
    return best


def solve_prototypes(theta: sparse.csr_array, prototypes: Array, seen: Array) -> Array:
    """The unseen prototypes that minimise |theta F|^2.

    Conjugate gradients from the present ones: the pseudo-inverse's answer, at any size.
    """
    free = theta[:, np.flatnonzero(~seen)]
    unseen = prototypes[~seen]
    residual = -(free.T @ (theta @ prototypes))
    direction, size = residual, (residual**2).sum()
    normal = (free.T @ free).toarray() if len(seen) <= MOST_DENSE_CLASSES else None
    for _ in range(CG_STEPS):
        if size <= 1e-14 * len(unseen):
            break
        image = free.T @ (free @ direction) if normal is None else normal @ direction
        length = size / np.vdot(direction, image)
        unseen = unseen + length * direction
        residual = residual - length * image
        size, previous = (residual**2).sum(), size
        direction = residual + size / previous * direction
    solved = prototypes.copy()
    solved[~seen] = unseen
    return solved


def directions(*descriptions: Array) -> Array:
    """Descriptions of one kind or several, side by side with equal weight, at unit length."""
    return unit(np.hstack([unit(kind) for kind in descriptions]))

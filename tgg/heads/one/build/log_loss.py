"""The weights, temperatures and offsets at which held-out scores have the least log loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, softmax


@dataclass(frozen=True)
class ScoredRows:
    """Held-out rows' `scores`, (rows, classes), with NaN for a class that a row could not be given.

    `weights` are the rows'. `parts` is (terms, rows, classes), to be weighed and added to the
    scores. The `unseen` cells get an offset.
    """

    scores: Array
    labels: Array
    weights: Array
    unseen: Array
    parts: Array

    def among(self, allowed: Array) -> "ScoredRows":
        """Keep only the `allowed` cells, and the rows whose labels are among them."""
        rows = allowed[np.arange(len(allowed)), self.labels]
        scores, unseen = np.where(allowed, self.scores, np.nan)[rows], np.zeros_like(allowed[rows])
        weights = self.weights[rows] / self.weights[rows].sum()
        return ScoredRows(scores, self.labels[rows], weights, unseen, self.parts[:, rows])


@dataclass(frozen=True)
class LossMinimum:
    """The terms' `weights`, which serve every task, and the first task's temperature and offset."""

    weights: Array
    temperature: float
    offset: float
    loss: float


def minimise_loss(tasks: Sequence[ScoredRows], weight_cost: float = 0.0) -> LossMinimum:
    """Minimise the tasks' log loss. A term's weight, from 0 to 1, costs `weight_cost` nats."""
    from scipy.optimize import minimize  # Slow to import, and predicting never needs it.

    count, scale = len(tasks[0].parts), float(np.nanstd(tasks[0].scores, axis=1).mean()) or 1.0
    prepared = []
    for task in tasks:
        allowed = ~np.isnan(task.scores)
        # Platt's smoothing: a fold with no mistakes must not make the model certain.
        smoothing = 1 / (len(allowed) + 2)
        target = (smoothing * allowed / allowed.sum(axis=1, keepdims=True)).astype(np.float32)
        target[np.arange(len(target)), task.labels] += 1 - smoothing
        centred = np.nan_to_num(task.scores - np.nanmax(task.scores, axis=1, keepdims=True))
        terms = np.stack([task.unseen, centred / scale, *task.parts / scale], dtype=np.float32)
        weights = task.weights.astype(np.float32)
        wanted = np.einsum("knc,nc->kn", terms, target) @ weights
        prepared.append((terms, np.where(allowed, 0, -np.inf).astype(np.float32), weights, wanted))

    def loss(values: Array) -> tuple[float, Array]:
        term_weights, gradient = values[:count], np.zeros_like(values)
        value, gradient[:count] = weight_cost * term_weights.sum(), weight_cost
        for at, (terms, bars, weights, wanted) in enumerate(prepared):
            lift, sharpness = values[(place := count + 2 * at)], np.exp(values[place + 1])
            factors = np.r_[lift, sharpness, sharpness * term_weights]
            logits = np.tensordot(factors.astype(np.float32), terms, 1) + bars
            shares = softmax(logits)
            value += weights @ (logits.max(axis=1) - np.log(shares.max(axis=1))) - factors @ wanted
            excess = np.einsum("knc,nc->kn", terms, shares) @ weights - wanted
            gradient[:count] += sharpness * excess[2:]
            gradient[place : place + 2] = excess[0], factors[1:] @ excess[1:]
        return float(value), gradient

    start = [0.5] * count + [0, 1] * len(tasks)
    bounds = [(0, 1)] * count + [(-50, 50), (-5, 7)] * len(tasks)
    found = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-6, "maxiter": 50})
    temperature = float(scale / np.exp(found.x[count + 1]))
    return LossMinimum(found.x[:count], temperature, float(temperature * found.x[count]), found.fun)

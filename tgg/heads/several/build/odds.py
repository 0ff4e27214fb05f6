"""From scores to probabilities, for all labels together and for each a little apart (Platt)."""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, sigmoid


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior on the `slope` and `bias` that turn a score into log odds.

    `precisions` are those of the two that all labels share. Each label departs from them with the
    precision `apart`, or with None not at all.
    """

    slope: float
    bias: float
    precisions: tuple[float, float]
    apart: float | None


def fit_odds(scores: Array, truth: Array, weights: Array, prior: Prior) -> tuple[Array, Array]:
    """Fit each label's slope and bias. All three arrays are (rows, labels)."""
    from scipy.optimize import minimize  # Slow to import.

    count = scores.shape[1]
    means = np.c_[[prior.slope, prior.bias], np.zeros((2, count))]
    precisions = np.c_[prior.precisions, np.full((2, count), prior.apart or 1)]

    def loss(flat: Array) -> tuple[float, Array]:
        values = flat.reshape(2, -1)
        slopes, biases = values[:, :1] + values[:, 1:]
        logits = slopes * scores + biases
        errors = weights * (sigmoid(logits) - truth)
        by_label = np.stack([(errors * scores).sum(axis=0), errors.sum(axis=0)])
        gradient = np.c_[by_label.sum(axis=1), by_label * bool(prior.apart)]
        gradient += precisions * (values - means)
        log_loss = (weights * (np.logaddexp(0, logits) - truth * logits)).sum()
        return log_loss + (precisions * (values - means) ** 2).sum() / 2, gradient.ravel()

    found = minimize(loss, means.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 80})
    slopes, biases = (values := found.x.reshape(2, -1))[:, :1] + values[:, 1:]
    return slopes.clip(min=0).astype(np.float32), biases.astype(np.float32)


def best_f1(shares: Array, truth: Array) -> float:
    """The best F1 of any threshold. For calibrated probabilities, the best threshold is half of it
    (Lipton, 2014).
    """
    found = truth[np.argsort(-shares, kind="stable")].cumsum()
    return float((2 * found / (np.arange(1, len(found) + 1) + truth.sum())).max(initial=0))

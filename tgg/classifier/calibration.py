"""The choices that are made on the validation fold once the network is trained."""

from dataclasses import dataclass

import numpy as np

from tgg.base.vectors import Array, softmax
from tgg.classifier.transductive import CANDIDATES, Start, reassign
from tgg.protocol.dataset import Rows
from tgg.protocol.few_shot import draw_trials
from tgg.protocol.scores import (
    Scorer,
    accuracy,
    best_offset,
    by_cosine,
    class_weights,
    headline,
    rank,
)
from tgg.space.prototypes import Prototypes, with_supports
from tgg.space.space import Space

ANCHOR_WEIGHTS = (0.5, 1.0, 2.0, 3.0, 4.0, 6.0, 10.0)
BALANCES = (0.0, 0.5, 1.0)
# Balancing assumes something about the test rows, so it must win by this many points.
BALANCE_MARGIN = 0.25
UNKNOWN_SHARE = 0.05


@dataclass(frozen=True)
class Calibration:
    offset: float
    temperature: float
    unseen_temperature: float
    unknown_below: float
    anchor_weight: float
    baseline_offset: float
    balance: float
    transductive_offset: float


def calibrate(
    scorer: Scorer, prototypes: Prototypes, space: Space, held: Rows, use_offset: bool, seed: int
) -> Calibration:
    seen, labels = space.fold.seen, held.labels
    ranking = rank(scorer, held.features, seen, CANDIDATES)
    offset = best_offset(ranking, labels) if use_offset else 0.0
    logits = scorer(held.features) - offset * seen.astype(np.float32)
    temperature = fit_temperature(logits, labels)
    asked = ~seen[labels]
    unseen_labels = (~seen).cumsum()[labels[asked]] - 1
    baseline = rank(by_cosine(prototypes.vectors), held.features, seen)
    closest = np.maximum(baseline.seen_scores, baseline.unseen_scores)
    anchor_weight = _anchor_weight(prototypes, space, held, seed)
    start = Start(ranking, prototypes.vectors, offset, temperature, anchor_weight)
    return Calibration(
        offset,
        temperature,
        fit_temperature(logits[asked][:, ~seen], unseen_labels),
        float(np.quantile(closest, UNKNOWN_SHARE)),
        anchor_weight,
        best_offset(baseline, labels),
        *_balance_and_offset(held, start),
    )


def fit_temperature(logits: Array, labels: Array) -> float:
    """The divisor of the logits with the least log loss, by bisection on the loss's slope."""
    weights = class_weights(labels)
    # Platt's smoothing: a fold with no mistakes must not make the model certain.
    doubt = 1 / (len(labels) + 2)
    target = (1 - doubt) * logits[np.arange(len(labels)), labels] + doubt * logits.mean(axis=1)
    low, high = -8.0, 8.0
    for _ in range(14):
        middle = (low + high) / 2
        expected = np.einsum("nc,nc->n", softmax(logits / np.float32(np.exp(middle))), logits)
        low, high = (middle, high) if weights @ (expected - target) > 0 else (low, middle)
    return float(np.exp((low + high) / 2))


def _anchor_weight(prototypes: Prototypes, space: Space, held: Rows, seed: int) -> float:
    seen = space.fold.seen
    unseen = np.flatnonzero(~seen)
    trials = [trial for shots in (1, 3) for trial in draw_trials(held, seen, shots, 4, seed)]

    def total_accuracy(weight: float) -> float:
        total = 0.0
        for supports, queries in trials:
            blended = with_supports(
                prototypes, space.geometry, supports.features, supports.labels, weight
            )
            guesses = unseen[(queries.features @ blended.vectors[unseen].T).argmax(axis=1)]
            total += accuracy(guesses[:, None], queries.labels, ~seen[queries.labels])
        return total

    # Among ties, as when there are too few rows for any trial, a middling weight wins.
    return max(ANCHOR_WEIGHTS, key=lambda weight: (total_accuracy(weight), -abs(weight - 2)))


def _balance_and_offset(held: Rows, start: Start) -> tuple[float, float]:
    results = {}
    for balance in BALANCES:
        ranking = reassign(held.features, start, balance, unseen_only=False)
        offset = best_offset(ranking, held.labels)
        score = np.mean(list(headline(ranking, held.labels, offset).values()))
        results[balance, offset] = score - BALANCE_MARGIN * (balance > 0)
    return max(results, key=results.__getitem__)

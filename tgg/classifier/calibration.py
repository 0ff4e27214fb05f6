"""Offsets, temperatures and thresholds: chosen on validation, or fixed where there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from tgg.base.vectors import Array, lengths, softmax, spaced, unit
from tgg.classifier.classifier import Classifier
from tgg.classifier.few_shot import Blend, few_shot_accuracy
from tgg.classifier.knowledge import Calibration
from tgg.classifier.transductive import BALANCE, CANDIDATES, among_all, among_unseen
from tgg.protocol.dataset import Rows
from tgg.protocol.scores import accuracy, best_offset, class_weights, headline, ranked
from tgg.protocol.tuning import CLEAR_GAIN, pooled
from tgg.space.names import Described
from tgg.space.prototypes import anchor_fit

ANCHOR_WEIGHTS = (0.5, 1.0, 2.0, 3.0, 5.0, 10.0, 30.0)
UNKNOWN_SHARE = 0.05
USUAL = Calibration(
    offset=0.0,
    temperature=0.055,
    unseen_temperature=0.055,
    unknown_below=0.1,
    anchor_weight=2.0,
    baseline_offset=0.0,
    balance=BALANCE,
    transductive_offset=0.0,
    even_offset=0.022,
)
FEW_CLASSES, BENCHMARK_OFFSET = 5, 1.5
# From names alone, the temperature follows the usual distance between two names.
NAMES_TEMPERATURE, NAMES_POWER, NEAREST_NAMES = 0.028, 1.5, 0.5


@dataclass(frozen=True)
class Trial:
    """A validation fold's classifier, its raw held rows, and their scores."""

    classifier: Classifier
    held: Rows
    scores: Array

    @property
    def seen(self) -> Array:
        return self.classifier.counts > 0


def fixed_calibration(described: Described, counts: Array, vote: float) -> Calibration:
    """Values that were fixed on other data."""
    if not counts.any():
        names = unit(spaced(described.named[~np.isnan(described.named[:, 0])], 512))
        spread = float(lengths(names - names.mean(axis=0)).mean())
        apart = spread * (2 * len(names) / max(1, len(names) - 1)) ** 0.5
        temperature = NAMES_TEMPERATURE * max(apart, NEAREST_NAMES) ** NAMES_POWER
        return replace(
            USUAL, temperature=temperature, unseen_temperature=temperature, unknown_below=0.0
        )
    loudness = 1 + described.shared * vote
    offset = USUAL.even_offset * min(2, float(np.median(counts[counts > 0]))) * loudness
    # Among few classes, cosines lie further apart.
    temperature = USUAL.temperature * loudness * (1 + FEW_CLASSES / len(counts))
    return replace(
        USUAL,
        offset=BENCHMARK_OFFSET * offset,
        baseline_offset=BENCHMARK_OFFSET * offset,
        even_offset=offset,
        temperature=temperature,
        unseen_temperature=temperature,
    )


def calibrate(trials: Sequence[Trial], start: Calibration, seed: int) -> Calibration:
    """`start` holds the benchmark's offsets, and what stands where no class plays unseen."""
    scores, labels, weights, unseen = _stacked(trials)
    temperature, even_offset = fit_temperature(scores, labels, weights, unseen)
    everyone = np.arange(scores.shape[1])
    closeness = [trial.classifier.closeness(trial.held.features, everyone) for trial in trials]
    found = replace(
        start,
        temperature=temperature,
        unseen_temperature=temperature,
        unknown_below=float(np.quantile(np.concatenate(closeness), UNKNOWN_SHARE)),
    )
    asked = unseen[np.arange(len(labels)), labels]
    if not asked.any():
        return found
    blend = _blend(trials, seed)
    # Folds differ in how many classes play unseen, so the others are masked, not cut out.
    within = np.where(unseen, scores, np.nan)[asked]
    found = replace(
        found,
        even_offset=even_offset,
        unseen_temperature=fit_temperature(within, labels[asked], weights[asked])[0],
        anchor_weight=blend.weight,
        corrected_supports=blend.corrected,
    )
    tried = [_transduction(trials, replace(found, balance=own)) for own in (BALANCE, 1.0)]
    gain, found = max(tried, key=lambda pair: pair[0] - CLEAR_GAIN * pair[1].balance)
    return replace(found, transductive=gain > CLEAR_GAIN)


def validation_loss(trials: Sequence[Trial]) -> float:
    """The log loss of the held rows at the best temperature and offset, as a mean over classes."""
    scores, labels, weights, unseen = _stacked(trials)
    temperature, offset = fit_temperature(scores, labels, weights, unseen)
    shares = softmax((scores + offset * unseen) / temperature)[np.arange(len(labels)), labels]
    return float(np.average(-np.log(shares + 1e-30), weights=weights))


def _stacked(trials: Sequence[Trial]) -> tuple[Array, Array, Array, Array]:
    return (
        np.vstack([trial.scores for trial in trials]),
        np.concatenate([trial.held.labels for trial in trials]),
        np.concatenate([class_weights(trial.held.labels) for trial in trials]),
        np.vstack([np.broadcast_to(~trial.seen, trial.scores.shape) for trial in trials]),
    )


def fit_temperature(
    scores: Array, labels: Array, weights: Array, unseen: Array | None = None
) -> tuple[float, float]:
    """The divisor of the scores, and the offset for `unseen` cells, with the least log loss.

    A score of NaN is a class that the row could not be given.
    """
    scale, barred = float(np.nanstd(scores, axis=1).mean()) or 1.0, np.isnan(scores)
    centred = np.nan_to_num(scores - np.nanmax(scores, axis=1, keepdims=True)) / np.float32(scale)
    terms = np.stack(
        [centred, np.zeros_like(centred) if unseen is None else unseen], dtype=np.float32
    )
    # Platt's smoothing: a fold with no mistakes must not make the model certain.
    doubt, weights = 1 / (len(labels) + 2), weights / weights.sum()
    own = terms[:, np.arange(len(labels)), labels]
    target = ((1 - doubt) * own + doubt * terms.mean(axis=2, where=~barred)) @ weights

    def loss(factors: Array) -> tuple[float, Array]:
        logits = np.where(barred, -np.inf, np.tensordot(factors.astype(np.float32), terms, 1))
        shares = softmax(logits)
        totals = logits.max(axis=1) - np.log(shares.max(axis=1))
        slope = np.einsum("knc,nc->kn", terms, shares) @ weights - target
        return float(weights @ totals - factors @ target), slope

    bounds = [(1e-2, 1e3), (-50, 50)]
    options = {"ftol": 1e-6, "maxiter": 30}
    sharpness, lift = minimize(loss, [2, 0], jac=True, bounds=bounds, options=options).x
    return float(scale / sharpness), float(scale * lift / sharpness)


def _blend(trials: Sequence[Trial], seed: int) -> Blend:
    blends = [Blend(weight, corrected) for weight in ANCHOR_WEIGHTS for corrected in (False, True)]
    totals = np.zeros(len(blends))
    for trial in trials:
        found = few_shot_accuracy(trial.classifier, trial.held, (1, 3), blends, 3, seed)
        totals += np.nansum(list(found.values()), axis=0)
    if not totals.any():  # No class has rows, or groups, for both supports and queries.
        geometry = trials[0].classifier.known.geometry
        fit, radius = anchor_fit(geometry.anchors), min(max(geometry.radius, 0.05), 0.95)
        weight = fit * (1 - radius**2) / (radius * (1 - fit**2))  # The ratio of their precisions.
        return Blend(float(np.clip(weight, ANCHOR_WEIGHTS[0], ANCHOR_WEIGHTS[-1])), True)
    # Among ties, a middling weight wins.
    ranks = {
        b: (total, -abs(b.weight - USUAL.anchor_weight))
        for b, total in zip(blends, totals, strict=True)
    }
    return max(ranks, key=ranks.__getitem__)


def _transduction(trials: Sequence[Trial], found: Calibration) -> tuple[float, Calibration]:
    """What the step gains over scoring rows one at a time, and its offset."""
    labels = [trial.held.labels for trial in trials]
    alone = [ranked(trial.scores, trial.seen, CANDIDATES) for trial in trials]
    revised, gains = [], []
    for trial, ranking, own in zip(trials, alone, labels, strict=True):
        known = replace(trial.classifier.known, calibration=found)
        rows, asked = trial.classifier.project(trial.held.features), ~trial.seen[own]
        revised.append(among_all(rows, ranking, known))
        guesses = (
            among_unseen(rows[asked], ranking.take(asked), known),
            ranking.unseen_index[asked, :1],
        )
        after, before = (accuracy(guess, own[asked], asked[asked]) for guess in guesses)
        gains.append(after - before)
    ranking, truth = pooled(revised, labels)
    offset = best_offset(ranking, truth)
    gain = (
        headline(ranking, truth, offset)["hm"]
        - headline(*pooled(alone, labels), found.offset)["hm"]
    )
    return float(gain + np.mean(gains)) / 2, replace(found, transductive_offset=offset)

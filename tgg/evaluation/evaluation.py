"""Scoring a trained TGG on test rows, in every setting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tgg.base.devices import torch_has_the_cores
from tgg.base.progress import progress
from tgg.base.vectors import Array, blocks
from tgg.classifier.classifier import Classifier
from tgg.classifier.transductive import CANDIDATES, Start, reassign
from tgg.protocol.dataset import Rows
from tgg.protocol.few_shot import draw_trials
from tgg.protocol.scores import (
    Metrics,
    Ranking,
    accuracy,
    by_cosine,
    headline,
    rank,
    summarise,
    trade_off_area,
)


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    ranking: Ranking


def project(classifier: Classifier, rows: Rows) -> Rows:
    return replace(rows, features=classifier.project(rows.features))


@torch_has_the_cores()
def inductive(classifier: Classifier, rows: Rows) -> Evaluation:
    """Zero-shot and generalised scores of projected rows, beside the nearest anchor's."""
    known = classifier.known
    seen, calibration = known.counts > 0, known.calibration
    ranking = rank(classifier.scorer, rows.features, seen, CANDIDATES)
    baseline = rank(by_cosine(known.prototypes.vectors), rows.features, seen)
    scores = summarise(ranking, rows.labels, calibration.offset)
    metrics = {
        "zsl": scores["zsl"],
        "gzsl": scores["gzsl"] | {"area": trade_off_area(ranking, rows.labels)},
        "baseline": headline(baseline, rows.labels, calibration.baseline_offset),
    }
    return Evaluation(metrics, ranking)


@torch_has_the_cores()
def evaluate(
    classifier: Classifier, rows: Rows, shots: Sequence[int], draws: int, seed: int
) -> Evaluation:
    """`rows` are projected test rows."""
    result = inductive(classifier, rows)
    more = {
        "few_shot": {str(k): few_shot(classifier, rows, k, draws, seed) for k in shots},
        "transductive": transductive(classifier, rows, result.ranking),
        "log_loss": log_loss(classifier, rows),
    }
    return replace(result, metrics=result.metrics | more)


def few_shot(classifier: Classifier, rows: Rows, shots: int, draws: int, seed: int) -> float:
    """Accuracy among the unseen classes, averaged over draws of the supports."""
    seen = classifier.known.counts > 0
    scores = []
    trials = draw_trials(rows, seen, shots, draws, seed)
    for supports, queries in progress(trials, f"{shots}-shot", total=draws):
        ranking = rank(classifier.with_supports(supports).logits, queries.features, seen)
        scores.append(accuracy(ranking.unseen_index, queries.labels, ~seen[queries.labels]))
    return float(np.mean(scores or np.nan))


def transductive(classifier: Classifier, rows: Rows, ranking: Ranking) -> dict[str, float]:
    known = classifier.known
    calibration, asked = known.calibration, ~ranking.seen[rows.labels]
    if not asked.any():
        return {"zsl": np.nan, "hm": np.nan}
    start = Start(
        ranking,
        known.prototypes.vectors,
        calibration.offset,
        calibration.temperature,
        calibration.anchor_weight,
    )
    among_all = reassign(rows.features, start, calibration.balance, unseen_only=False)
    start = replace(start, ranking=ranking.take(asked))
    among_unseen = reassign(rows.features[asked], start, calibration.balance, unseen_only=True)
    return {
        "zsl": accuracy(among_unseen.unseen_index, rows.labels[asked], asked[asked]),
        "hm": headline(among_all, rows.labels, calibration.transductive_offset)["hm"],
    }


def log_loss(classifier: Classifier, rows: Rows) -> float:
    """The mean over rows of minus the log of the true class's probability, among all classes."""
    total = 0.0
    for block in progress(list(blocks(len(rows), len(classifier.known.counts))), "log loss"):
        logits: Array = classifier.logits(rows.features[block])
        logits = (logits - logits.max(axis=1, keepdims=True)) / (
            classifier.known.calibration.temperature
        )
        true = logits[np.arange(len(logits)), rows.labels[block]]
        total += float((np.log(np.exp(logits).sum(axis=1)) - true).sum(dtype=np.float64))
    return total / len(rows)

"""Scoring a trained TGG on raw test rows, in every setting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_softmax

from tgg.core.base import limits
from tgg.core.base.errors import warn
from tgg.core.base.progress import progress
from tgg.core.base.vectors import Array, blocks, unit
from tgg.core.data.few_shot import draw_trials
from tgg.core.data.rows import Origin, Rows
from tgg.core.data.scores import (
    Metrics,
    Ranking,
    accuracy,
    headline_of,
    joined,
    rank,
    ranked,
    summarise,
    trade_off_area,
)
from tgg.core.data.tuning import NO_VALIDATION_SCORES
from tgg.core.space.vote import voted
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import COSINE, VOTE
from tgg.heads.one.build.growth import taught
from tgg.heads.one.build.held_out import NETWORK_ALONE
from tgg.heads.one.build.transductive import on_benchmark

# Each row's class among the unseen, and among all.
Guesses = tuple[Array, Array]


@dataclass(frozen=True)
class Evaluation:
    """A model's test scores. `guesses` are those of the methods that it is compared with."""

    metrics: Metrics
    ranking: Ranking
    offset: float
    guesses: dict[str, Guesses]


def inductive(classifier: Classifier, rows: Rows) -> Evaluation:
    """Zero-shot and generalised scores, beside the baseline's and the encoder's own."""
    calibration, seen = classifier.calibration, classifier.counts > 0
    everyone, named = classifier.everyone, classifier.evidence.dataset.named
    found: dict[str, list[Ranking]] = {"ours": [], "baseline": [], "encoder": []}
    log_loss = 0.0
    for block in progress(list(blocks(len(rows), len(seen))), "scoring"):
        queries = classifier.parts(rows.features[block])
        terms, total = queries.parts, queries.total
        found["ours"].append(ranked(total, seen))
        found["baseline"].append(ranked(terms[COSINE] + terms.get(VOTE, 0), seen))
        if named is not None:
            found["encoder"].append(ranked(voted(unit(named), rows.features[block]), seen))
        logits = (total + classifier.offsets(everyone)) / classifier.temperature(everyone)
        true = log_softmax(logits, axis=1)[np.arange(len(logits)), rows.labels[block]]
        log_loss -= float(true.sum(dtype=np.float64))
    ranking = joined(found["ours"], seen)
    offsets = {"baseline": calibration.baseline_offset} | ({} if named is None else {"encoder": 0})
    guesses = {name: _guesses(joined(found[name], seen), offsets[name]) for name in offsets}
    scores = summarise(ranking, rows.labels, calibration.offset)
    metrics = {
        "zsl": scores["zsl"],
        "gzsl": scores["gzsl"] | {"area": trade_off_area(ranking, rows.labels)},
        "seen_only": scores["seen_only"],
        "log_loss": log_loss / len(rows) if len(rows) else np.nan,
    }
    for name in ("baseline", "encoder"):
        metrics[name] = _headline(guesses.get(name), rows.labels, seen)
    return Evaluation(metrics, ranking, calibration.offset, guesses)


def evaluate(
    classifier: Classifier, rows: Rows, shots: Sequence[int], draws: int, seed: int
) -> Evaluation:
    result = inductive(classifier, rows)
    together = transductive(classifier, rows, result)
    more = {
        "few_shot": few_shot(classifier, rows, shots, draws, seed),
        "transductive": _headline(together, rows.labels, result.ranking.seen),
    }
    guesses = result.guesses | {"transductive": together}
    return replace(result, metrics=result.metrics | more, guesses=guesses)


def network_alone(classifier: Classifier, rows: Rows, offset: float) -> Metrics:
    """The scores of the baseline with the whole of the network, and nothing else."""
    seen, alone = classifier.counts > 0, classifier.without_pile().weighted(NETWORK_ALONE)
    guesses = _guesses(rank(alone.scores, rows.features, seen), offset) if alone.trained else None
    return _headline(guesses, rows.labels, seen)


def few_shot(
    classifier: Classifier, rows: Rows, shots: Sequence[int], draws: int, seed: int
) -> dict[str, float]:
    """Accuracy among the classes that were unseen, once supports are taught as `tgg add` does."""
    seen, found = classifier.counts > 0, dict.fromkeys(map(str, shots), np.nan)
    with_rows = np.count_nonzero(seen | np.isin(classifier.everyone, rows.labels))
    if shots and with_rows > limits.SEEN_CLASSES:
        warn(f"few-shot is not measured: a model holds {limits.SEEN_CLASSES:,} classes with rows.")
        return found
    unseen = np.flatnonzero(~seen)
    for count in shots:
        scores = []
        trials = draw_trials(rows, seen, count, draws, seed)
        for supports, queries in progress(trials, f"{count}-shot", total=draws):
            grown = taught(
                classifier, None, supports, origins=np.full(len(supports), Origin.BY_CLASS)
            )
            guesses = [
                unseen[grown.logits(queries.features[block], unseen).argmax(axis=1), None]
                for block in blocks(len(queries), len(seen))
            ]
            scores.append(accuracy(np.concatenate(guesses), queries.labels, queries.labels >= 0))
        found[str(count)] = float(np.mean(scores or [np.nan]))
    return found


def transductive(classifier: Classifier, rows: Rows, alone: Evaluation) -> Guesses:
    """The guesses for rows taken together, or the same as `alone` where that step is off."""
    if not classifier.calibration.transductive or alone.ranking.seen[rows.labels].all():
        return _guesses(alone.ranking, alone.offset)
    return on_benchmark(classifier, rows)


def _guesses(ranking: Ranking, offset: float) -> Guesses:
    return ranking.unseen_index[:, 0], ranking.among_all(offset)[:, 0]


def _headline(guesses: Guesses | None, labels: Array, seen: Array) -> Metrics:
    if guesses is None:
        return NO_VALIDATION_SCORES | {"seen": np.nan}
    return headline_of(guesses, labels, seen)

"""Offsets, temperatures and thresholds: chosen on validation, or fixed where there is none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array, lengths, spaced, unit
from tgg.core.data.folds import scarce
from tgg.core.data.scores import accuracy, best_offset, class_weights, headline, ranked
from tgg.core.data.tuning import CLEAR_GAIN, pooled
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.recipe import BALANCE, USUAL, Calibration, Recipe
from tgg.heads.one.build.held_out import BASELINE, Trial, enough_rows, task_of, validated
from tgg.heads.one.build.log_loss import Task, least_loss
from tgg.heads.one.build.transductive import CANDIDATES, Start, among_all, among_unseen
from tgg.heads.one.build.unknown import CAREFUL_LOSS, USUAL_LOSS, of_no_class, threshold_of

FEW_CLASSES, BENCHMARK_OFFSET = 5, 1.5
# From names alone, the temperature follows the usual distance between two names.
NAMES_TEMPERATURE, NAMES_POWER, NEAREST_NAMES = 0.028, 1.5, 0.5


def fixed_calibration(evidence: Evidence, vote: float) -> Calibration:
    counts, named = evidence.counts, evidence.dataset.named
    if named is not None and not counts.any():
        names = unit(spaced(named[~np.isnan(named[:, 0])], 512))
        spread = float(lengths(names - names.mean(axis=0)).mean())
        apart = spread * (2 * len(names) / max(1, len(names) - 1)) ** 0.5
        temperature = NAMES_TEMPERATURE * max(apart, NEAREST_NAMES) ** NAMES_POWER
        return replace(
            USUAL, temperature=temperature, unseen_temperature=temperature, unknown_below=0.0
        )
    loudness = 1 + (named is not None) * vote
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


def calibrate(trials: Sequence[Trial], recipe: Recipe) -> Calibration:
    """On the validation folds. Where no class plays unseen, the recipe's offsets stand."""
    whole = least_loss([task := task_of(trials)])
    temperature = whole.temperature
    found = replace(recipe.calibration, temperature=temperature, unseen_temperature=temperature)
    if task.unseen.any():
        found = replace(
            found,
            offset=validated(trials).offset,
            even_offset=whole.offset,
            baseline_offset=validated([own.weighted(BASELINE) for own in trials]).offset,
            unseen_temperature=least_loss([task.among(task.unseen)]).temperature,
        )
    return found if recipe.with_offset else replace(found, offset=0.0, even_offset=0.0)


def on_all_rows(
    validation: Sequence[Trial], with_rows: Sequence[Trial], evidence: Evidence, recipe: Recipe
) -> Recipe:
    """With the temperature, the unknown threshold and the accuracy, for rows like those that the
    model will meet.

    Held-out rows stand for the classes that have rows, and rows that played unseen for the others.
    """
    classes, lacking = len(evidence.names), float(scarce(evidence.counts).mean())
    most, own = enough_rows(classes), recipe.calibration
    found = []
    for trials, seen, share in ((with_rows, True, 1 - lacking), (validation, False, lacking)):
        for trial in trials:
            model, asked = trial.classifier, np.flatnonzero(trial.seen[trial.held.labels] == seen)
            if len(rows := trial.held.take(spaced(asked, most))) and share:
                offsets = model.offsets(model.everyone) if seen else own.even_offset * ~trial.seen
                scores = np.full((len(rows), classes), np.nan, np.float32)
                scores[:, model.everyone] = model.scores(rows.features) + offsets
                weights = class_weights(rows.labels) * share / len(trials)
                found.append(
                    (scores, rows.labels, weights, model.closeness(rows.features, model.everyone))
                )
    scores, labels, weights, closeness = map(np.concatenate, zip(*found, strict=True))
    recipe = with_threshold(recipe, with_rows, closeness, weights)
    task = Task(scores, labels, weights, np.zeros(scores.shape, bool), scores[None][:0])
    own = replace(recipe.calibration, temperature=least_loss([task]).temperature)
    right = np.average(np.nanargmax(scores, axis=1) == labels, weights=weights)
    return recipe.but(calibration=own, accuracy=100 * float(right))


def with_threshold(
    recipe: Recipe, trials: Sequence[Trial], closeness: Array, weights: Array | None = None
) -> Recipe:
    """For unknown rows, if the held-out rows' best cosines are enough to set one."""
    strange = of_no_class(trials[0].classifier) if trials else ()
    counts = trials[0].classifier.counts if trials else np.zeros(1)
    loss = CAREFUL_LOSS if counts.any() and np.median(counts[counts > 0]) < 2 else USUAL_LOSS
    if (far := threshold_of(closeness, strange, loss, weights)) is None:
        return recipe
    return recipe.but(
        calibration=replace(recipe.calibration, unknown_below=far), has_threshold=True
    )


def with_transduction(trials: Sequence[Trial], own: Calibration) -> Calibration:
    """Whether rows taken together win, and with how much balance."""
    if not trials or trials[0].seen.all():
        return own
    tried = [_transduction(trials, replace(own, balance=balance)) for balance in (BALANCE, 1.0)]
    gain, best = max(tried, key=lambda pair: pair[0] - CLEAR_GAIN * pair[1].balance)
    return replace(best, transductive=gain > CLEAR_GAIN)


def _transduction(trials: Sequence[Trial], found: Calibration) -> tuple[float, Calibration]:
    """What the step gains over scoring rows one at a time, and its offset."""
    labels = [trial.held.labels for trial in trials]
    alone = [ranked(trial.scores, trial.seen, CANDIDATES) for trial in trials]
    revised, gains = [], []
    for trial, ranking, own in zip(trials, alone, labels, strict=True):
        known = Start(trial.classifier.prototypes, trial.classifier.counts, found)
        rows, asked = trial.classifier.projection(trial.held.features), ~trial.seen[own]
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

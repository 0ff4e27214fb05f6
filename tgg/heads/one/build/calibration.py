"""Offsets, temperatures and thresholds: chosen on validation, or fixed where there is none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array, spaced
from tgg.core.data.scores import class_weights, headline_of, ranked
from tgg.core.data.tuning import CLEAR_GAIN
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.recipe import DEFAULT_CALIBRATION, Calibration, Recipe, names_temperature
from tgg.heads.classifier.terms.offset import Offset
from tgg.heads.one.build.held_out import BASELINE, Trial, enough_rows, scored_rows, validated
from tgg.heads.one.build.log_loss import ScoredRows, minimise_loss
from tgg.heads.one.build.transductive import on_benchmark
from tgg.heads.one.build.unknown import held_out_threshold

# The fixed temperature doubles among so few classes. The benchmark takes a multiple of the offset.
DOUBLING_CLASSES, BENCHMARK_OFFSET_FACTOR = 5, 1.5


def fixed_calibration(evidence: Evidence, vote: float) -> Calibration:
    """The calibration where no rows can be held out, by rules that were fixed on other data."""
    counts, named, usual = evidence.counts, evidence.dataset.named, DEFAULT_CALIBRATION
    if named is not None and not counts.any():
        temperature = names_temperature(named)
        usual = replace(usual, unknown_below=0.0)
    else:
        scale = 1 + (named is not None) * vote
        even = usual.even_offset * min(2, float(np.median(counts[counts > 0]))) * scale
        offset = BENCHMARK_OFFSET_FACTOR * even
        usual = replace(usual, offset=offset, baseline_offset=offset, even_offset=even)
        # Among few classes, cosines lie further apart.
        temperature = usual.temperature * scale * (1 + DOUBLING_CLASSES / len(counts))
    return replace(usual, temperature=temperature, unseen_temperature=temperature)


def calibrate(trials: Sequence[Trial], recipe: Recipe) -> Calibration:
    """Measure temperatures and offsets on the trials. With no unseen class, the offsets stand."""
    whole = minimise_loss([task := scored_rows(trials)])
    temperature = whole.temperature
    found = replace(recipe.calibration, temperature=temperature, unseen_temperature=temperature)
    if task.unseen.any():
        found = replace(
            found,
            offset=validated(trials).offset,
            even_offset=whole.offset,
            baseline_offset=validated([trial.weighted(BASELINE) for trial in trials]).offset,
            unseen_temperature=minimise_loss([task.among(task.unseen)]).temperature,
        )
    return found if recipe.with_offset else replace(found, offset=0.0, even_offset=0.0)


def with_held_out_figures(
    validation: Sequence[Trial], with_rows: Sequence[Trial], evidence: Evidence, recipe: Recipe
) -> Recipe:
    """Set the temperature, the unknown threshold and the accuracies, for rows like those to come.

    The trials `with_rows` stand for the classes that have rows, and the rows that played unseen in
    `validation` for the others.
    """
    classes, lacking = len(evidence.names), float((evidence.counts < 2).mean())
    most, even_offset = enough_rows(classes), recipe.calibration.even_offset
    is_random, found = evidence.is_random, []
    for trials, seen, share in ((with_rows, True, 1 - lacking), (validation, False, lacking)):
        for trial in trials:
            model, asked = trial.classifier, np.flatnonzero(trial.seen[trial.held.labels] == seen)
            if len(rows := trial.held.take(spaced(asked, most))) and share:
                offsets = model.offsets(model.everyone) if seen else even_offset * ~trial.seen
                scores = np.full((len(rows), classes), np.nan, np.float32)
                scores[:, model.everyone] = model.scores(rows.features) + offsets
                weights = np.full(len(rows), share / len(rows) / len(trials))
                even = class_weights(rows.labels) * share / len(trials)
                closeness = model.closeness(rows.features, model.everyone)
                found.append((scores, rows.labels, weights, even, closeness))
    scores, labels, by_row, by_class, closeness = map(np.concatenate, zip(*found, strict=True))
    weights = by_row if is_random else by_class
    recipe = with_threshold(recipe, with_rows, closeness, weights)
    task = ScoredRows(scores, labels, weights, np.zeros(scores.shape, bool), scores[None][:0])
    calibration = replace(recipe.calibration, temperature=minimise_loss([task]).temperature)
    right = 100 * (np.nanargmax(scores, axis=1) == labels)
    mean, of_rows = (float(np.average(right, weights=each)) for each in (by_class, by_row))
    return recipe.but(
        calibration=calibration, accuracy=mean, row_accuracy=of_rows if is_random else None
    )


def with_threshold(
    recipe: Recipe, trials: Sequence[Trial], closeness: Array, weights: Array | None = None
) -> Recipe:
    """Set the threshold for unknown rows, if the held-out rows' best cosines are enough to."""
    far = held_out_threshold(trials[0].classifier, closeness, weights) if trials else None
    if far is None:
        return recipe
    calibration = replace(recipe.calibration, unknown_below=far)
    return recipe.but(calibration=calibration, has_threshold=True)


def with_transduction(trials: Sequence[Trial], plain: Calibration) -> Calibration:
    """Decide whether rows are better classified together."""
    if not trials or trials[0].seen.all():
        return plain
    gains = []
    for trial in trials:
        model = trial.classifier
        offset = Offset(np.float32(plain.even_offset) * ~trial.seen, ~trial.seen)
        model = replace(model, recipe=model.recipe.but(calibration=plain), offset=offset)
        model = replace(
            model,
            trained=model.trained and replace(model.trained, calibration=plain, reference=None),
        )
        ranking = ranked(trial.scores, trial.seen)
        alone = ranking.unseen_index[:, 0], ranking.among_all(plain.offset)[:, 0]
        before, after = (
            headline_of(guesses, trial.held.labels, trial.seen)
            for guesses in (alone, on_benchmark(model, trial.held))
        )
        gains.append(after["zsl"] + after["hm"] - before["zsl"] - before["hm"])
    return replace(plain, transductive=bool(np.nanmean(gains) / 2 > CLEAR_GAIN))

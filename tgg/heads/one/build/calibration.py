"""Offsets, temperatures and thresholds: chosen on validation, or fixed where there is none."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array, lengths, spaced, unit
from tgg.core.data.folds import scarce
from tgg.core.data.scores import accuracy, best_offset, class_weights, headline, ranked
from tgg.core.data.tuning import CLEAR_GAIN, pooled
from tgg.core.evidence.evidence import Evidence
from tgg.heads.classifier.recipe import DEFAULT_BALANCE, DEFAULT_CALIBRATION, Calibration, Recipe
from tgg.heads.one.build.held_out import BASELINE, Trial, enough_rows, scored_rows, validated
from tgg.heads.one.build.log_loss import ScoredRows, minimise_loss
from tgg.heads.one.build.transductive import CANDIDATES, on_benchmark
from tgg.heads.one.build.unknown import held_out_threshold

# The fixed temperature doubles among so few classes. The benchmark takes a multiple of the offset.
DOUBLING_CLASSES, BENCHMARK_OFFSET_FACTOR = 5, 1.5
# From names alone, the temperature follows the usual distance between two names.
NAMES_TEMPERATURE, NAMES_POWER, NEAREST_NAMES = 0.028, 1.5, 0.5


def fixed_calibration(evidence: Evidence, vote: float) -> Calibration:
    """The calibration where no rows can be held out, by rules that were fixed on other data."""
    counts, named, usual = evidence.counts, evidence.dataset.named, DEFAULT_CALIBRATION
    if named is not None and not counts.any():
        names = unit(spaced(named[~np.isnan(named[:, 0])], 512))
        spread = float(lengths(names - names.mean(axis=0)).mean())
        apart = spread * (2 * len(names) / max(1, len(names) - 1)) ** 0.5
        temperature = NAMES_TEMPERATURE * max(apart, NEAREST_NAMES) ** NAMES_POWER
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
    """Set the temperature, the unknown threshold and the accuracy, for rows like those to come.

    The trials `with_rows` stand for the classes that have rows, and the rows that played unseen in
    `validation` for the others.
    """
    classes, lacking = len(evidence.names), float(scarce(evidence.counts).mean())
    most, even_offset = enough_rows(classes), recipe.calibration.even_offset
    found = []
    for trials, seen, share in ((with_rows, True, 1 - lacking), (validation, False, lacking)):
        for trial in trials:
            model, asked = trial.classifier, np.flatnonzero(trial.seen[trial.held.labels] == seen)
            if len(rows := trial.held.take(spaced(asked, most))) and share:
                offsets = model.offsets(model.everyone) if seen else even_offset * ~trial.seen
                scores = np.full((len(rows), classes), np.nan, np.float32)
                scores[:, model.everyone] = model.scores(rows.features) + offsets
                weights = class_weights(rows.labels) * share / len(trials)
                closeness = model.closeness(rows.features, model.everyone)
                found.append((scores, rows.labels, weights, closeness))
    scores, labels, weights, closeness = map(np.concatenate, zip(*found, strict=True))
    recipe = with_threshold(recipe, with_rows, closeness, weights)
    task = ScoredRows(scores, labels, weights, np.zeros(scores.shape, bool), scores[None][:0])
    calibration = replace(recipe.calibration, temperature=minimise_loss([task]).temperature)
    right = np.average(np.nanargmax(scores, axis=1) == labels, weights=weights)
    return recipe.but(calibration=calibration, accuracy=100 * float(right))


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
    """Decide whether rows are better classified together, and with how much balance."""
    if not trials or trials[0].seen.all():
        return plain
    tried = [_transduction(trials, replace(plain, balance=b)) for b in (DEFAULT_BALANCE, 1.0)]
    gain, best = max(tried, key=lambda pair: pair[0] - CLEAR_GAIN * pair[1].balance)
    return replace(best, transductive=gain > CLEAR_GAIN)


def _transduction(trials: Sequence[Trial], found: Calibration) -> tuple[float, Calibration]:
    """What the step gains over scoring rows one at a time, and its offset."""
    labels = [trial.held.labels for trial in trials]
    alone = [ranked(trial.scores, trial.seen, CANDIDATES) for trial in trials]
    revised, gains = [], []
    for trial, ranking, true in zip(trials, alone, labels, strict=True):
        zero_shot, among_all = on_benchmark(trial.classifier, found, trial.held, ranking)
        after = accuracy(zero_shot[:, None], true, ~trial.seen[true])
        gains.append(after - accuracy(ranking.unseen_index[:, :1], true, ~trial.seen[true]))
        revised.append(among_all)
    ranking, truth = pooled(revised, labels)
    offset = best_offset(ranking, truth)
    before = headline(*pooled(alone, labels), found.offset)["hm"]
    gain = headline(ranking, truth, offset)["hm"] - before
    return float(gain + np.mean(gains)) / 2, replace(found, transductive_offset=offset)

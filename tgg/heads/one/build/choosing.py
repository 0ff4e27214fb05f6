"""The only way to a recipe: every choice, made on held-out rows.

Weights are chosen by log loss, which moves smoothly with the rows. Switching a term on or off by
its accuracy would make a model jump by points when a few rows are added.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tgg.core.base.vectors import class_sums, softmax, unit
from tgg.core.data.few_shot import draw_trials
from tgg.core.data.folds import FINAL, can_leave_one_out, make_folds
from tgg.core.data.scores import class_weights
from tgg.core.data.tuning import CLEAR_GAIN
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.prototypes import anchor_weight
from tgg.core.space.search import choose_space
from tgg.core.space.space import Space
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import COSINE, MOST_CLASSES_FOR_ROW_TERMS
from tgg.heads.classifier.terms.catalogue import OPINIONS
from tgg.heads.classifier.terms.opinion import Opinion
from tgg.heads.one.build.building import build
from tgg.heads.one.build.calibration import (
    calibrate,
    fixed_calibration,
    with_held_out_figures,
    with_threshold,
    with_transduction,
)
from tgg.heads.one.build.guessing import with_pile
from tgg.heads.one.build.held_out import Trial, enough_held_out, scored_rows, trial_on
from tgg.heads.one.build.log_loss import ScoredRows, minimise_loss

# A term is off unless it gains this many nats for each unit of its weight, and unless that weight
# is worth its time. Tuned on the validation folds of CUB, CIFAR-100, Grocery, BANKING77 and digits.
WEIGHT_COST_NATS, LEAST_TERM_WEIGHT = 0.005, 0.25
LEAST_MIXED_SHARE = 0.1  # The same for an opinion.
# The pile is off where it raises the loss by this share. Less is noise.
MOST_PILE_HARM = 0.02
TRUSTS, TRUST_SHOTS, TRUST_DRAWS = np.array([0.5, 1, 2, 4], np.float32), (1, 3), 5


@dataclass(frozen=True)
class Choices:
    """The `trials` of the validation folds, and the recipe that was chosen on them.

    The `draft` lacks one choice, whether to take rows together, which a network makes for itself.
    """

    draft: Recipe
    trials: list[Trial]

    @cached_property
    def recipe(self) -> Recipe:
        return self.draft.but(calibration=with_transduction(self.trials, self.draft.calibration))


def choose(
    evidence: Evidence, recipe: Recipe, spaces: Mapping[str, Space] | None = None
) -> Choices:
    """Make every choice anew. Of `recipe`, only the user's settings are kept.

    A fit has chosen the space already, and gives each fold's in `spaces`.
    """
    dataset, seed = evidence.dataset, recipe.seed
    choice = spaces[FINAL].choice if spaces else choose_space(dataset, recipe.space, seed)
    recipe = Recipe(
        seed=seed,
        space=recipe.space,
        offered=recipe.offered,
        with_offset=recipe.with_offset,
        choice=choice,
        calibration=fixed_calibration(evidence, choice.vote),
        with_pile=False,  # The pile's guesses need all the other choices made.
    )
    recipe, trials = _with_weights(recipe, _validation_trials(evidence, recipe, spaces))
    is_all_rows = sum(len(t.held) for t in trials if t.seen.all()) >= len(evidence.kept)
    with_rows = trials if is_all_rows else enough_held_out(evidence, recipe)
    can_choose = can_leave_one_out(evidence.counts)
    if not trials and not (can_choose and any(t.seen[t.held.labels].any() for t in with_rows)):
        found = [t.classifier.closeness(t.held.features, t.classifier.everyone) for t in with_rows]
        recipe = with_threshold(recipe, with_rows, np.concatenate([[], *found]))
        return Choices(recipe.but(with_pile=True), [])
    is_encoded = dataset.named is not None or evidence.inner
    for name, fit in OPINIONS.items() if recipe.offered and is_encoded else ():
        terms = [fit(trial.classifier.evidence) for trial in with_rows]
        if factors := _factors(with_rows, terms):
            recipe = recipe.but(**{name: factors})
            with_rows = _with_opinions(with_rows, name, terms, factors)
            if not is_all_rows:
                terms = [fit(trial.classifier.evidence) for trial in trials]
            trials = _with_opinions(trials, name, terms, factors)
    recipe = with_held_out_figures(trials, with_rows, evidence, recipe)
    recipe = recipe.but(chosen_on=int(evidence.counts.sum()))
    # Picked rows are those that the pile leaves in doubt, so they cannot judge it.
    is_harmful = trials and not evidence.is_picked and _pile_harms(trials, evidence, recipe)
    return Choices(recipe.but(with_pile=not is_harmful), trials)


def _validation_trials(
    evidence: Evidence, recipe: Recipe, spaces: Mapping[str, Space] | None
) -> list[Trial]:
    if spaces:
        given = (space for name, space in spaces.items() if name != FINAL)
        return [trial_on(evidence, recipe, s.raw, s.geometry.projection) for s in given]
    folds = make_folds(evidence.dataset, recipe.seed)
    return [trial_on(evidence, recipe, folds[name], None) for name in folds if name != FINAL]


def _with_weights(recipe: Recipe, trials: list[Trial]) -> tuple[Recipe, list[Trial]]:
    """Choose the anchors' trust, the optional terms' weights and then the calibration."""
    if not trials:
        return recipe, trials
    recipe = recipe.but(choice=replace(recipe.choice, trust=_choose_trust(trials)))
    offered = recipe.but(weights=dict.fromkeys(recipe.offered, 1))
    trials = [trial.built_with(offered) for trial in trials]
    weights = choose_weights(trials, recipe.offered)
    trials = [trial.weighted(weights) for trial in trials]
    weights = {name: weight for name, weight in weights.items() if weight}
    return recipe.but(weights=weights, calibration=calibrate(trials, recipe)), trials


def _with_opinions(
    trials: Sequence[Trial],
    name: str,
    terms: Sequence[Opinion | None],
    factors: tuple[float, float],
) -> list[Trial]:
    pairs = zip(trials, terms, strict=True)
    return [trial.with_term(name, term and term.scaled(factors)) for trial, term in pairs]


def _factors(
    trials: Sequence[Trial], terms: Sequence[Opinion | None]
) -> tuple[float, float] | None:
    """An opinion's two factors, at the temperature that the other terms have without it."""
    found = []
    for trial, term in zip(trials, terms, strict=True):
        if term:
            judged = term.judges(trial.held.features)
            rows = judged[np.arange(len(judged)), trial.held.labels]
            scores = np.where(judged, trial.scores, np.nan)
            change = term.alone(trial.held.features) - trial.scores
            found.append((scores[rows], trial.held.labels[rows], change[rows]))
    if not sum(len(labels) for _, labels, _ in found):
        return None
    scores, labels, change = map(np.concatenate, zip(*found, strict=True))
    no_offset = np.zeros(scores.shape, bool)
    is_random = trials[0].classifier.evidence.is_random
    weights = np.full(len(labels), 1 / len(labels)) if is_random else class_weights(labels)
    task = ScoredRows(scores, labels, weights, no_offset, change[None])
    mixed = minimise_loss([task], next(filter(None, terms)).cost_nats)
    plain = minimise_loss([replace(task, parts=task.parts[:0])])
    share, sharpening = float(mixed.weights[0]), plain.temperature / mixed.temperature
    return (sharpening * (1 - share), sharpening * share) if share >= LEAST_MIXED_SHARE else None


def _pile_harms(trials: Sequence[Trial], evidence: Evidence, recipe: Recipe) -> bool:
    """Whether the pile's terms raise the trials' log loss."""
    if not len(pile := evidence.pile) or len(evidence.names) > MOST_CLASSES_FOR_ROW_TERMS:
        return False
    seen = evidence.counts > 0
    if not seen.all():  # A fold lacks those classes, so their rows must go.
        model = build(evidence, recipe)
        pile = pile.take(seen[model.logits(pile.features, model.everyone).argmax(axis=1)])
    piled = []
    for trial in trials:
        usable = pile.take(~np.isin(pile.groups, trial.held.groups))
        model = with_pile(trial.built_with(recipe).classifier, usable)
        piled.append(Trial(model, trial.fold, trial.held))
    before, after = (minimise_loss([scored_rows(side)]).loss for side in (trials, piled))
    return bool(after > (1 + MOST_PILE_HARM) * before)


def choose_weights(trials: Sequence[Trial], terms: Sequence[str]) -> dict[str, float]:
    """The terms' weights, for the mix that `merit` scores: among unseen classes, all, and seen."""
    if not terms:
        return {}
    task = scored_rows(trials, terms)
    tasks, among_seen = [(task.among(~task.unseen), 1.0)], trials[0].fold.seen_weight
    if task.unseen.any():
        asked = task.unseen[np.arange(len(task.labels)), task.labels]
        halves = task.weights / np.where(asked, task.weights @ asked, task.weights @ ~asked) / 2
        zero_shot = (task.among(task.unseen), replace(task, weights=halves))
        tasks = [(part, (1 - among_seen) / 2) for part in zero_shot] + [(tasks[0][0], among_seen)]
    mix = [replace(part, weights=share * part.weights) for part, share in tasks if share]
    found = minimise_loss(mix, WEIGHT_COST_NATS)
    weights = found.weights * (found.weights >= LEAST_TERM_WEIGHT)
    return dict(zip(terms, weights.round(2).tolist(), strict=True))


def _choose_trust(trials: Sequence[Trial]) -> float:
    """The best factor on an anchor's worth, once the classes that play unseen get a few rows."""
    found = []
    for trial in trials:
        if not len(unseen := np.flatnonzero(~trial.seen)):
            continue
        model = trial.classifier
        geometry, seed = model.space.geometry, model.recipe.seed
        anchors = anchor_weight(replace(geometry, trust=1)) * geometry.radius * model.prototypes
        votes = (trial.scores - trial.queries.parts[COSINE])[:, unseen]
        held = replace(trial.held, ids=np.arange(len(votes)), features=trial.queries.rows)
        for shots in TRUST_SHOTS:
            for supports, asked in draw_trials(held, trial.seen, shots, TRUST_DRAWS, seed):
                sums = class_sums(supports.features, supports.labels, len(anchors))
                prototypes = unit((sums + TRUSTS[:, None, None] * anchors)[:, unseen])
                guesses = unseen[(asked.features @ prototypes.mT + votes[asked.ids]).argmax(axis=2)]
                found.append(100 * (guesses == asked.labels) @ class_weights(asked.labels))
    # A mean over those near the best moves smoothly with the rows.
    shares = softmax(np.mean(found, axis=0) / CLEAR_GAIN) if found else TRUSTS == 1
    return float(np.exp(shares @ np.log(TRUSTS)))

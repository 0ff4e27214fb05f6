"""Choosing a recipe on held-out rows.

Weights are chosen by log loss, which moves smoothly with the rows. Switching a term on or off by
its accuracy would make a model jump by points when a few rows are added.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import class_sums, softmax, unit
from tgg.core.data.few_shot import draw_trials
from tgg.core.data.folds import FINAL, Fold, can_leave_one_out, make_folds
from tgg.core.data.scores import class_weights
from tgg.core.data.tuning import CLEAR_GAIN
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.prototypes import anchor_weight
from tgg.core.space.search import choose_space
from tgg.core.space.space import fit_space
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.recipe import Recipe
from tgg.heads.classifier.terms.basis import COSINE, MOST_CLASSES
from tgg.heads.classifier.terms.discriminant import Discriminant
from tgg.heads.one.build.building import build, with_discriminant
from tgg.heads.one.build.calibration import (
    calibrate,
    fixed_calibration,
    on_all_rows,
    with_threshold,
    with_transduction,
)
from tgg.heads.one.build.guessing import with_pile
from tgg.heads.one.build.held_out import Trial, enough_held_out, task_of, trial
from tgg.heads.one.build.log_loss import Task, least_loss

# A term is off unless it gains this many nats for each unit of its weight, and unless that weight
# is worth its time. Tuned on the validation folds of CUB, CIFAR-100, Grocery, BANKING77 and digits.
TOLL, LEAST_WEIGHT = 0.005, 0.25
# The same for the discriminant's share. Its toll is higher, as inner layers also tell apart the
# occasions on which photos were taken, which flatters them on held-out rows that have no groups.
SHARE_TOLL, LEAST_SHARE = 0.05, 0.1
# The pile is off where it raises the loss by this share. Less is noise.
PILE_HARM = 0.02
TRUSTS, TRUST_SHOTS, TRUST_DRAWS = np.array([0.5, 1, 2, 4], np.float32), (1, 3), 5


def choose(evidence: Evidence, recipe: Recipe) -> Recipe:
    """Every choice again, as fitting makes it."""
    recipe = recipe.but(choice=choose_space(evidence.dataset, recipe.space, recipe.seed))
    recipe, trials = choose_terms(evidence, recipe, make_folds(evidence.dataset, recipe.seed), {})
    return recipe.but(calibration=with_transduction(trials, recipe.calibration))


def choose_terms(
    evidence: Evidence,
    recipe: Recipe,
    folds: Mapping[str, Fold],
    projections: Mapping[str, Projection],
) -> tuple[Recipe, list[Trial]]:
    """All but the space, and the validation folds with that recipe. `projections` save time."""
    start = fixed_calibration(evidence, recipe.choice.vote)
    recipe = recipe.but(weights={}, calibration=start, chosen_on=0, drift=(0, 0, 0))
    # The pile's guesses need all the other choices made.
    recipe = recipe.but(with_pile=False, discriminant=None, accuracy=None, has_threshold=False)
    trials = [
        trial(evidence, recipe, f, projections.get(n)) for n, f in folds.items() if n != FINAL
    ]
    if trials:
        recipe = recipe.but(choice=replace(recipe.choice, trust=_trust(trials)))
        offered = recipe.but(weights=dict.fromkeys(recipe.offered, 1))
        weights = choose_weights(trials := [t.built_with(offered) for t in trials], recipe.offered)
        trials = [own.weighted(weights) for own in trials]
        weights = {name: weight for name, weight in weights.items() if weight}
        recipe = recipe.but(weights=weights, calibration=calibrate(trials, recipe))
    is_all_rows = sum(len(own.held) for own in trials if own.seen.all()) >= len(evidence.kept)
    with_rows = trials if is_all_rows else enough_held_out(evidence, recipe)
    can_choose = can_leave_one_out(evidence.counts)
    if not trials and not (can_choose and any(t.seen[t.held.labels].any() for t in with_rows)):
        found = [t.classifier.closeness(t.held.features, t.classifier.everyone) for t in with_rows]
        recipe = with_threshold(recipe, with_rows, np.concatenate([[], *found]))
        return recipe.but(with_pile=True), []
    if recipe.offered and (evidence.dataset.named is not None or evidence.inner):
        terms = [Discriminant.fit(own.classifier.evidence) for own in with_rows]
        recipe = recipe.but(discriminant=_say_of(with_rows, terms))
        with_rows = _with_discriminants(with_rows, terms, recipe)
        if recipe.discriminant and not is_all_rows:
            terms = [Discriminant.fit(own.classifier.evidence) for own in trials]
        trials = _with_discriminants(trials, terms, recipe)
    recipe = on_all_rows(trials, with_rows, evidence, recipe)
    recipe = recipe.but(chosen_on=int(evidence.counts.sum()))
    return recipe.but(with_pile=not (trials and _pile_harms(trials, evidence, recipe))), trials


def _with_discriminants(
    trials: Sequence[Trial], terms: Sequence[Discriminant | None], recipe: Recipe
) -> list[Trial]:
    if not recipe.discriminant:
        return list(trials)
    return [
        replace(own, classifier=with_discriminant(own.classifier, term, recipe.discriminant))
        for own, term in zip(trials, terms, strict=True)
    ]


def _say_of(
    trials: Sequence[Trial], terms: Sequence[Discriminant | None]
) -> tuple[float, float] | None:
    """The discriminant's two factors, at the temperature that the other terms have without it."""
    found = []
    for own, term in zip(trials, terms, strict=True):
        if term:
            judged = term.judges(own.held.features)
            rows = judged[np.arange(len(judged)), own.held.labels]
            scores = np.where(judged, own.scores, np.nan)
            change = term.alone(own.held.features) - own.scores
            found.append((scores[rows], own.held.labels[rows], change[rows]))
    if not sum(len(labels) for _, labels, _ in found):
        return None
    scores, labels, change = map(np.concatenate, zip(*found, strict=True))
    task = Task(scores, labels, class_weights(labels), np.zeros(scores.shape, bool), change[None])
    mixed, plain = least_loss([task], SHARE_TOLL), least_loss([replace(task, parts=task.parts[:0])])
    share, sharpening = float(mixed.weights[0]), plain.temperature / mixed.temperature
    return (sharpening * (1 - share), sharpening * share) if share >= LEAST_SHARE else None


def _pile_harms(trials: Sequence[Trial], evidence: Evidence, recipe: Recipe) -> bool:
    if not len(pile := evidence.pile) or len(evidence.names) > MOST_CLASSES:
        return False
    seen = evidence.counts > 0
    if not seen.all():  # A fold lacks those classes, so their rows must go.
        model = build(evidence, recipe)
        pile = pile.take(seen[model.logits(pile.features, model.everyone).argmax(axis=1)])
    piled = []
    for own in trials:
        usable = pile.take(~np.isin(pile.groups, own.held.groups))
        piled.append(replace(own, classifier=with_pile(own.built_with(recipe).classifier, usable)))
    before, after = (least_loss([task_of(side)]).loss for side in (trials, piled))
    return bool(after > (1 + PILE_HARM) * before)


def choose_weights(trials: Sequence[Trial], terms: Sequence[str]) -> dict[str, float]:
    """For the mix of tasks that `merit` scores: among unseen classes, among all, and among seen."""
    if not terms:
        return {}
    task = task_of(trials, terms)
    tasks, among_seen = [(task.among(~task.unseen), 1.0)], trials[0].fold.seen_weight
    if task.unseen.any():
        asked = task.unseen[np.arange(len(task.labels)), task.labels]
        halves = task.weights / np.where(asked, task.weights @ asked, task.weights @ ~asked) / 2
        zero_shot = (task.among(task.unseen), replace(task, weights=halves))
        tasks = [(own, (1 - among_seen) / 2) for own in zero_shot] + [(tasks[0][0], among_seen)]
    found = least_loss([replace(t, weights=share * t.weights) for t, share in tasks if share], TOLL)
    weights = found.weights * (found.weights >= LEAST_WEIGHT)
    return dict(zip(terms, weights.round(2).tolist(), strict=True))


def _trust(trials: Sequence[Trial]) -> float:
    """What anchors are worth, by adding a few supports to those of the classes that play unseen."""
    found = []
    for own in trials:
        model, recipe, unseen = own.classifier, own.classifier.recipe, np.flatnonzero(~own.seen)
        geometry = fit_space(model.evidence, model.projection, recipe.choice, recipe.space).geometry
        anchors = anchor_weight(replace(geometry, trust=1)) * geometry.radius * model.prototypes
        votes = (own.scores - own.queries.parts[COSINE])[:, unseen]
        held = replace(own.held, ids=np.arange(len(votes)), features=own.queries.rows)
        for shots in TRUST_SHOTS:
            for supports, asked in draw_trials(held, own.seen, shots, TRUST_DRAWS, recipe.seed):
                sums = class_sums(supports.features, supports.labels, len(anchors))
                prototypes = unit((sums + TRUSTS[:, None, None] * anchors)[:, unseen])
                guesses = unseen[(asked.features @ prototypes.mT + votes[asked.ids]).argmax(axis=2)]
                found.append(100 * (guesses == asked.labels) @ class_weights(asked.labels))
    # A mean over those near the best moves smoothly with the rows.
    shares = softmax(np.mean(found, axis=0) / CLEAR_GAIN) if found else TRUSTS == 1
    return float(np.exp(shares @ np.log(TRUSTS)))

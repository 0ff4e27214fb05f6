"""Choosing the whitening, the anchors' kernel and the vote, on several folds of the rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, product

import numpy as np

from tgg.core.base.progress import progress
from tgg.core.base.settings import SpaceSettings
from tgg.core.base.vectors import Array, class_sums, unit
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import Fold, search_folds, thinned
from tgg.core.data.scores import merit, ranked
from tgg.core.evidence.moments import moments_of
from tgg.core.space.geometry import SpaceChoice, centring, fit_geometry, whitening_for
from tgg.core.space.names import Described, described_in
from tgg.core.space.prototypes import fit_prototypes
from tgg.core.space.vote import fit_votes, voted
from tgg.core.space.whitening import Projection, measure_scatter

# Columns whose spreads differ this much are probably in different units.
UNEVEN_SPREAD_RATIO, SPREAD_ROWS = 10, 1_024
# Choices within this many points of the best cannot be told apart from it, nor can those within
# so many rows.
TIE_POINTS, TIE_ROWS = 0.3, 2
# From the second fold on, this share of the choices goes on to the next, or at least this many.
SURVIVING_SHARE, FEWEST_SURVIVORS = 0.5, 16
# The search ends early once every class has played unseen, and this many rows have been scored.
ENOUGH_SCORED_ROWS = 10_000
NAME_SHARES = (0.0, 0.5, 1.0)
# For want of folds. The vote grows where few classes have rows to learn from.
FIXED_CHOICE = SpaceChoice(False, 2.0, "unit", 1.0, 0.25, 0.5, 0.3)
VOTE_FOR_UNSEEN = 2.0


def choose_space(dataset: Dataset, settings: SpaceSettings, seed: int) -> SpaceChoice:
    """The best settings of the space on held-out rows, or fixed ones where there are no folds."""
    scores = merits(dataset := dataset.plain, settings, seed)
    return middle_of_the_best(scores, _tie(dataset)) if scores else fixed_choice(dataset, settings)


def _tie(dataset: Dataset) -> float:
    return max(TIE_POINTS, 100 * TIE_ROWS / max(1, len(dataset.train)))


def fixed_choice(dataset: Dataset, settings: SpaceSettings) -> SpaceChoice:
    """Settings fixed on other data. A param that lists one value is kept."""
    vote = FIXED_CHOICE.vote + VOTE_FOR_UNSEEN * float(
        (~dataset.seen).mean() / max(1, dataset.seen.sum()) ** 0.5
    )
    given = {
        name: values[0]
        for name in ("shrinkage", "scaling", "gamma", "ridge", "vote")
        if len(values := getattr(settings, name)) == 1
    }
    return replace(replace(FIXED_CHOICE, standardise=_is_uneven(dataset), vote=vote), **given)


def middle_of_the_best(scores: dict[SpaceChoice, float], tie: float = TIE_POINTS) -> SpaceChoice:
    """The geometric mean of the choices that come near the best: steadier than the best itself."""
    best = max(scores, key=scores.__getitem__)
    near = [
        (choice.shrinkage, choice.gamma, choice.ridge, choice.vote)
        for choice, score in scores.items()
        if (choice.standardise, choice.scaling, choice.share, choice.vote > 0)
        == (best.standardise, best.scaling, best.share, best.vote > 0)
        and score >= scores[best] - tie
    ]
    shrinkage, gamma, ridge, vote = (np.array(near) ** (1 / len(near))).prod(axis=0).tolist()
    return replace(best, shrinkage=shrinkage, gamma=gamma, ridge=ridge, vote=vote)


def merits(dataset: Dataset, settings: SpaceSettings, seed: int) -> dict[SpaceChoice, float]:
    """How well each choice does, as the mean over folds. Those far behind drop out on the way."""
    described = described_in(dataset)
    choices = _choices(dataset, described, settings)
    found: dict[SpaceChoice, list[float]] = defaultdict(list)
    means: dict[SpaceChoice, float] = {}
    played = scored = 0
    folds = search_folds(dataset, settings.folds, seed)
    for number, fold in enumerate(progress(folds, "choosing the space", total=settings.folds)):
        for choice, scores in fold_scores(fold, described.take(fold.classes), choices, settings):
            ranking = ranked(scores, fold.seen)
            found[choice].append(merit(ranking, fold.held.labels, fold.seen_weight))
        means = {choice: float(np.mean(found[choice])) for choice in choices}
        count = max(FEWEST_SURVIVORS, int(SURVIVING_SHARE * len(means))) if number else len(means)
        bar = min(sorted(means.values())[-count:][0], max(means.values()) - 2 * _tie(dataset))
        choices = [choice for choice in choices if means[choice] >= bar]
        played, scored = played + int((~fold.seen).sum()), scored + len(fold.held)
        if played >= dataset.seen.sum() and scored >= ENOUGH_SCORED_ROWS:
            break
    return means


def fold_scores(
    fold: Fold, described: Described, choices: Iterable[SpaceChoice], settings: SpaceSettings
) -> Iterator[tuple[SpaceChoice, Array]]:
    """The held rows' scores under each choice, just as a fitted space gives them."""
    counts = np.bincount(fold.train.labels, minlength=len(fold.classes))
    for whitened_alike, projection, train, held in _whitenings(fold, described, choices, settings):
        sums = class_sums(train, fold.train.labels, len(counts))
        for _, alike in groupby(whitened_alike, lambda choice: (choice.scaling, choice.share)):
            first = (kernels := list(alike))[0]
            whole = fit_geometry(projection, sums, counts, described, first, settings)
            cues = whole.anchors.cues(described.descriptions, described.named)
            prototypes = fit_prototypes(whole, cues, sums, counts).vectors
            votes = fit_votes(whole, described, prototypes, fold.train.features, train)
            vote = voted(votes, fold.held.features)
            # Every prototype lies in this span, which has far fewer axes than the space.
            span = np.linalg.qr(np.vstack([sums[counts > 0], cues[1][cues[1].any(axis=1)]]).T)[0]
            means, priors = whole.anchors.means @ span, whole.anchors.priors @ span
            within, rows = ((cues[0], cues[1] @ span), sums @ span, counts), held @ span
            for (gamma, ridge), same in groupby(kernels, lambda one: (one.gamma, one.ridge)):
                anchors = replace(
                    whole.anchors, gamma=gamma, ridge=ridge, means=means, priors=priors
                )
                cosines = rows @ fit_prototypes(replace(whole, anchors=anchors), *within).vectors.T
                yield from ((c, cosines + c.vote * vote if c.vote else cosines) for c in same)


def _choices(dataset: Dataset, described: Described, settings: SpaceSettings) -> list[SpaceChoice]:
    """Every choice to try, ordered so that those which share a step of the fit lie together."""
    same = np.array_equal(described.descriptions, described.named, equal_nan=True)
    tried = slice(None if described.known.any() else 1)  # With no anchors, their kernel is idle.
    grid = product(
        [False, True] if settings.whiten and _is_uneven(dataset) else [False],
        settings.shrinkage if settings.whiten else [0.0],
        settings.scaling[:1] if described.blended else settings.scaling[tried],
        NAME_SHARES if described.shared and not same else [float(described.shared)],
        settings.gamma[tried],
        settings.ridge[tried],
        settings.vote if described.shared else [0.0],
    )
    return list(dict.fromkeys(SpaceChoice(*row[:3], *row[4:6], row[3], row[6]) for row in grid))


def _is_uneven(dataset: Dataset) -> bool:
    if dataset.named is not None or len(dataset.train) < 2:
        return False
    spreads = thinned(dataset.train, SPREAD_ROWS).features.std(axis=0, dtype=np.float64)
    return bool(spreads.max() > UNEVEN_SPREAD_RATIO * np.percentile(spreads, 25))


def _whitenings(
    fold: Fold, described: Described, choices: Iterable[SpaceChoice], settings: SpaceSettings
) -> Iterator[tuple[list[SpaceChoice], Projection, Array, Array]]:
    """The choices that share a projection, with it and the training and held rows after it."""
    moments = moments_of(fold.train, len(fold.classes), described.shared)
    plain = centring(moments, described)
    parts = (fold.train.features, fold.held.features)
    if not settings.whiten:
        yield list(choices), plain, plain(parts[0]), plain(parts[1])
        return
    for standardise, alike in groupby(choices, lambda choice: choice.standardise):
        scatter = measure_scatter(moments, standardise, plain)
        train, held = (plain.centred(part) @ scatter.axes for part in parts)
        for _, group in groupby(alike, lambda choice: choice.shrinkage):
            alike_choices = list(group)
            how = whitening_for(alike_choices[0], settings, described.shared)
            whiten = scatter.whitener(how.shrinkage, how.components)
            projection = replace(plain, matrix=whiten(scatter.axes))
            yield alike_choices, projection, unit(whiten(train)), unit(whiten(held))

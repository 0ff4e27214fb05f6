"""How every method is fitted: tune on the validation folds, choose the offset, and refit."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.folds import FINAL, Fold
from tgg.core.data.scores import Metrics, Ranking, Scorer, best_offset, merit, rank, summarise

Choice = TypeVar("Choice", bound=Hashable)
Fitted = TypeVar("Fitted", bound=Scorer)
# A step that can do harm is switched on only if it gains this many points on validation.
CLEAR_GAIN = 0.3
NO_VALIDATION_SCORES = {"zsl": np.nan, "hm": np.nan}


@dataclass(frozen=True)
class Validated:
    """How one choice scores on the held rows of all validation folds, at its best offset."""

    offset: float
    merit: float
    scores: Metrics

    @property
    def headline(self) -> Metrics:
        return {"zsl": self.scores["zsl"], "hm": self.scores["gzsl"]["hm"]}


@dataclass(frozen=True)
class Tuned(Generic[Choice, Fitted]):
    """The best choice, with its `scorer` fitted on the final fold. `tried` has all the choices."""

    choice: Choice
    offset: float
    scorer: Fitted
    tried: dict[Choice, Validated]

    @property
    def validation(self) -> Metrics:
        return self.tried[self.choice].headline if self.tried else dict(NO_VALIDATION_SCORES)


def tune(
    folds: Mapping[str, Fold], fit: Callable[[str, Choice], Fitted], choices: Iterable[Choice]
) -> Tuned[Choice, Fitted]:
    """Find the choice with the best merit on validation, or take the first if there is no fold.

    `fit` takes a fold's name and a choice, and gives a scorer of that fold's rows.
    """
    choices = list(choices)
    trials = {name: fold for name, fold in folds.items() if name != FINAL}
    tried = {
        choice: validate(
            [rank(fit(name, choice), f.held.features, f.seen) for name, f in trials.items()],
            [fold.held.labels for fold in trials.values()],
            next(iter(trials.values())),
        )
        for choice in (choices if trials else [])
    }
    best = max(tried, key=lambda choice: tried[choice].merit, default=choices[0])
    return Tuned(best, tried[best].offset if tried else 0.0, fit(FINAL, best), tried)


def validate(
    rankings: Sequence[Ranking], labels: Sequence[Array], like: Fold, with_offset: bool = True
) -> Validated:
    ranking, truth = pooled(rankings, labels)
    offset = best_offset(ranking, truth) if with_offset else 0.0
    worth = merit(ranking, truth, like.seen_weight)
    return Validated(offset, worth, summarise(ranking, truth, offset))


def pooled(rankings: Sequence[Ranking], labels: Sequence[Array]) -> tuple[Ranking, Array]:
    """Several folds as one problem, in which each fold has classes of its own.

    Only each row's best classes are kept, since folds differ in how many they have to rank.
    """
    rankings = [ranking.take(np.s_[:, :1]) for ranking in rankings]
    starts = np.cumsum([0, *(len(ranking.seen) for ranking in rankings)])[:-1]
    parts = [
        (r.seen, r.seen_index + at, r.seen_scores, r.unseen_index + at, r.unseen_scores, true + at)
        for r, true, at in zip(rankings, labels, starts, strict=True)
    ]
    *joined, truth = map(np.concatenate, zip(*parts, strict=True))
    return Ranking(*joined), truth

"""The rows of a pile to put before a person next, and groups of them that fit no class."""

from dataclasses import dataclass

import numpy as np

from tgg.core.base import limits
from tgg.core.base.vectors import Array, blocks, by_blocks, largest, spaced
from tgg.core.data.rows import NO_CLASS, Rows
from tgg.core.evidence.finding import RowFinder
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import GRAPH
from tgg.model.picking.cover import Cover, cover_of, herd

GUESSES_A_ROW, RANDOM_SHARE, GROUPS_A_ROUND = 5, 0.2, 2
RANDOM, CHOSEN, GROUPED = "random", "chosen", "group"
# Both were tuned on the piles of BANKING77 and Grocery, with a quarter of the names withheld.
# A row of a class that the model lacks may look certain, so a strange row gains this much doubt.
STRANGE_DOUBT = 0.3
# A group is strange if its rows are among this share that lie furthest from every class.
STRANGE_SHARE = 0.25
# Rows belong together where they cover one another this well.
LEAST_COVER_IN_A_GROUP, FEWEST_IN_A_GROUP, MOST_IN_A_GROUP = 0.35, 3, 6
# One pick in so many may be a lead. A rare class is guessed for under this share of the usual rows.
PICKS_A_LEAD, RARE_SHARE, MOST_LEADS = 12, 0.25, 256
# In a small group, a row's third neighbour covers it better than its twentieth, by so many nats.
SMALL_GROUP, LEAST_GAP = [3, 20], 0.4


@dataclass(frozen=True)
class Candidates:
    """The pile's rows that have no label, by their `places` in it, and the model's view of each.

    `guesses` are likeliest first, and `strangeness` runs from 0 to 1 for the row that is furthest
    from every class. With no model there are no guesses, and every row is strange. `leads` are
    the rows that may be of a rare class, likeliest first.
    """

    places: Array
    cover: Cover
    guesses: Array
    doubts: Array
    strangeness: Array
    leads: Array


def candidates_in(
    pile: Rows, classifier: Classifier | None, answered: Rows, rare: int = 0
) -> Candidates | None:
    """The rows that neither the model nor `answered` has a label for, or None if none is left.

    Of too many, those among the last `rare` always stay.
    """
    free, labelled = (RowFinder(answered)(pile) < 0) & are_open(pile, classifier), answered.features
    if classifier:
        evidence = classifier.evidence
        outside = evidence.pile.take(evidence.pile.labels == NO_CLASS)
        labelled = np.concatenate([labelled, evidence.kept.features, outside.features])
    if not len(places := np.flatnonzero(free)):
        return None
    order = np.lexsort([pile.digests[places], places < len(pile) - rare])
    places = np.sort(places[order[: limits.PILE_ROWS]])
    rows, ones = pile.features[places], np.ones(len(places), np.float32)
    if not classifier:
        cover, guesses = cover_of(rows, labelled, 0), np.empty((len(rows), 0))
        return Candidates(places, cover, guesses, ones, ones, places[:0])
    # The graph blurs the rows between classes, and picks by its doubts taught less.
    everyone, found, classifier = classifier.everyone, [], classifier.weighted({GRAPH: 0})
    for block in blocks(len(rows), len(everyone)):
        guesses, doubts = _doubts(classifier, rows[block])
        if classifier.uses_pile:  # The pile makes it sure of its own guesses, right or wrong.
            doubts = np.maximum(doubts, _doubts(classifier.without_pile(), rows[block])[1])
        found.append((guesses, doubts, classifier.closeness(rows[block], everyone)))
    guesses, doubts, closeness = map(np.concatenate, zip(*found, strict=True))
    strangeness = 1 - closeness.argsort().argsort().astype(np.float32) / len(rows)
    doubts = (doubts + STRANGE_DOUBT * strangeness**2).astype(np.float32)
    last = classifier.encoding.last_vectors
    cover = cover_of(last(rows), last(labelled), len(everyone))
    by_kind = (
        _of_rare_names(classifier, rows, guesses[:, 0]),
        _of_small_groups(cover, strangeness),
    )
    leads = np.concatenate(by_kind)[
        np.argsort(np.r_[: len(by_kind[0]), : len(by_kind[1])], kind="stable")
    ]
    return Candidates(places, cover, guesses, doubts, strangeness, leads)


def are_open(rows: Rows, classifier: Classifier | None) -> Array:
    """Which rows the model has no answer for."""
    answers = classifier.evidence.answers(rows) if classifier else [None] * len(rows)
    return np.array([answer is None for answer in answers], bool)


def _of_rare_names(classifier: Classifier, rows: Array, guesses: Array) -> Array:
    """The likeliest row of each class that has no label, and is seldom the guess."""
    model, sizes = classifier.without_pile(), np.bincount(guesses, minlength=len(classifier.names))
    rare = spaced(
        np.flatnonzero((model.counts == 0) & (sizes < RARE_SHARE * sizes.mean())), MOST_LEADS
    )
    if not len(rare):
        return rare
    odds = by_blocks(
        lambda part: model.probabilities(part, model.everyone)[:, rare], rows, len(sizes)
    )
    return odds.argmax(axis=0)[np.argsort(-odds.max(axis=0), kind="stable")]


def _of_small_groups(cover: Cover, strangeness: Array) -> Array:
    """A row of each small group that lies apart from other rows, labelled or not."""
    if len(strangeness) < 10 * SMALL_GROUP[1]:
        return np.empty(0, np.int64)

    def gaps(kernel: Array) -> Array:
        return np.log(-np.partition(-kernel, SMALL_GROUP, axis=1)[:, SMALL_GROUP] + 1e-30)

    within, beyond = by_blocks(gaps, cover.kernel, len(strangeness)).T
    apart = (within - np.maximum(beyond, np.log(cover.reached + 1e-30))) * strangeness
    leads: list[int] = []
    for row in np.argsort(-apart, kind="stable")[: 4 * MOST_LEADS]:
        if (
            apart[row] > LEAST_GAP
            and np.log(cover.kernel[row, leads].max(initial=0) + 1e-30) < beyond[row]
        ):
            leads.append(row)
    return np.array(leads, np.int64)


def chosen_rows(candidates: Candidates, count: int, taken: Array) -> Array:
    """The best rows but those `taken`. Cover favours large classes, so a few are leads."""
    leads = candidates.leads[np.sort(np.unique(candidates.leads, True)[1])]
    leads = leads[~np.isin(leads, taken)][: count // PICKS_A_LEAD]
    taken = np.append(taken, leads)
    picks = herd(candidates.cover.including(taken), candidates.doubts, count - len(leads), taken)
    return np.insert(
        picks, np.minimum((PICKS_A_LEAD - 1) * np.arange(1, len(leads) + 1), len(picks)), leads
    )


def _doubts(classifier: Classifier, rows: Array) -> tuple[Array, Array]:
    """Each row's likeliest classes, and the head's doubt of it."""
    probabilities = classifier.probabilities(rows, classifier.everyone)
    doubts = head_for(classifier.encoding).doubt(classifier, probabilities)
    return largest(probabilities, GUESSES_A_ROW)[0], doubts


def round_of(candidates: Candidates, size: int, draws: Array) -> list[tuple[str, Array]]:
    """Sets of rows, each with how it was picked. `draws` has a random number for each candidate.

    With no model to suggest classes there are only groups to name, or rows where there are none.
    """
    has_model, starters = bool(candidates.guesses.shape[1]), max(1, size // 5)
    drawn = draws.argsort()[: int(RANDOM_SHARE * size) * has_model]
    groups = strange_groups(candidates, GROUPS_A_ROUND if has_model else starters)
    groups = [left for group in groups if len(left := group[~np.isin(group, drawn)])]
    taken = np.concatenate([drawn, *groups])
    wanted = size - len(drawn) if has_model else starters - len(groups)
    chosen = chosen_rows(candidates, wanted, taken)
    found = [(GROUPED, group) for group in [*groups, *([] if has_model else chosen[:, None])]]
    return found + [(CHOSEN, chosen), (RANDOM, drawn)] * has_model


def strange_groups(candidates: Candidates, count: int) -> list[Array]:
    """Up to `count` groups of rows that are like one another, and unlike every class."""
    cover, strange = candidates.cover, candidates.strangeness > 1 - STRANGE_SHARE
    groups: list[Array] = []
    free = np.ones(len(strange), bool)
    for centre in herd(cover, strange.astype(np.float32), 4 * count, np.flatnonzero(~strange)):
        (near,), (covers,) = largest((cover.kernel[centre] * free)[None], MOST_IN_A_GROUP)
        group = near[covers > np.maximum(LEAST_COVER_IN_A_GROUP, cover.reached[near])]
        if len(group) >= FEWEST_IN_A_GROUP and strange[group].mean() > 0.5 and len(groups) < count:
            groups.append(group)
            free[group] = False
    return groups

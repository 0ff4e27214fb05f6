"""The rows of a pile to put before a person next, and groups of them that fit no class."""

from dataclasses import dataclass

import numpy as np

from tgg.core.base import limits
from tgg.core.base.vectors import Array, blocks, largest
from tgg.core.data.dataset import NO_CLASS, Rows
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


@dataclass(frozen=True)
class Candidates:
    """The pile's rows that have no label, by their `places` in it, and the model's view of each.

    `guesses` are likeliest first, and `strangeness` runs from 0 to 1 for the row that is furthest
    from every class. With no model there are no guesses, and every row is strange.
    """

    places: Array
    cover: Cover
    guesses: Array
    doubts: Array
    strangeness: Array


def candidates_in(
    pile: Rows, classifier: Classifier | None, answered: Rows, rare: int = 0
) -> Candidates | None:
    """The rows that neither the model nor `answered` has a label for, or None if none is left.

    Of too many, those among the last `rare` always stay.
    """
    free, labelled = RowFinder(answered)(pile) < 0, answered.features
    if classifier:
        evidence = classifier.evidence
        outside = evidence.pile.take(evidence.pile.labels == NO_CLASS)
        free &= (evidence.labels_of(pile) < 0) & (evidence.find.among(outside)(pile) < 0)
        labelled = np.concatenate([labelled, evidence.kept.features, outside.features])
    if not len(places := np.flatnonzero(free)):
        return None
    order = np.lexsort([pile.digests[places], places < len(pile) - rare])
    places = np.sort(places[order[: limits.PILE_ROWS]])
    rows, ones = pile.features[places], np.ones(len(places), np.float32)
    if not classifier:
        return Candidates(places, cover_of(rows, labelled, 0), np.empty((len(rows), 0)), ones, ones)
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
    return Candidates(places, cover, guesses, doubts, strangeness)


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
    chosen = herd(candidates.cover.including(taken), candidates.doubts, wanted, taken)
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

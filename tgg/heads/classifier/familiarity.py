"""Whether a row is like anything that a model knows. A probability cannot say: it only compares
the classes, so a row of something else may have a high one.

A row is familiar if it lies near enough to some class's rows, or to the name of a class that has
few. Distances are squared, and not whitened, since a whitening of few rows distorts them.
"""

from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base.vectors import Array, blocks, by_blocks, class_sums, lengths, spaced, unit
from tgg.core.data.rows import UNLABELLED, Rows
from tgg.core.evidence.evidence import Evidence

# All were chosen on rows held out of the piles of BANKING77 and Grocery, with half of the off-topic
# rows. A limit starts from a guess, and moves until these shares of known rows are within it.
SHARES_WITHIN = (0.8, 0.95)
GUESS_WEIGHT_IN_ROWS = 4
# The guess for rows, as a share of the distance between rows of two classes, and its fall with the
# log of the number of classes: among more, some class lies near by chance.
ROW_LIMIT_SHARE, ROW_LIMIT_SHARE_FALL = 0.82, 0.03
# The guess for a text's cosine to a name, and its rise with the log of the number of names, as
# shares of the way to 1 from the cosine of unrelated texts. Earlier releases did not measure that.
TEXT_NAME_COSINE, TEXT_NAME_COSINE_RISE, USUAL_UNRELATED_COSINE = 0.337, 0.0105, 0.05
# Photos lie further from names. Their guess is this share of the distance between two names.
PHOTO_NAME_COSINE_SHARE = 0.22
ROWS_THAT_REPLACE_A_NAME, ROWS_THAT_SHOW_A_SPREAD = 3, 8
# A loose class's limit, as a multiple of the mean distance between two of its rows.
LOOSE_CLASS_ROOM = 1.1
# Columns of features are scaled down to at most so many times the median column's spread.
MOST_SPREAD_RATIO = 3
MOST_MEASURED_ROWS = 2_000


@dataclass(frozen=True)
class Familiarity:
    """The points that a familiar row lies near: `references` are classes' mean rows and names, and
    `reaches` the distance that each allows.

    A row is first given unit length if `by_direction`, then centred and scaled.
    """

    by_direction: bool
    centre: Array
    scales: Array
    references: Array
    reaches: Array

    @classmethod
    def fit(cls, evidence: Evidence) -> "Familiarity":
        plain, kept, pile = _scaling_for(evidence), evidence.kept, evidence.pile
        unlabelled = spaced(np.flatnonzero(pile.labels == UNLABELLED), MOST_MEASURED_ROWS)
        piled, named = plain.points(pile.features[unlabelled]), evidence.dataset.named
        rows, counts = replace(kept, features=plain.points(kept.features)), evidence.dataset.counts
        has_name = np.zeros(len(counts), bool) if named is None else ~np.isnan(named[:, 0])
        names = plain.references if named is None else plain.points(named[has_name])
        found = [(plain.references, plain.reaches)]
        if len(rows):
            # Unlike rows that were picked, a pile is a fair sample, but only of all the classes.
            is_fairer = counts.all() and len(piled) > min(len(rows), MOST_MEASURED_ROWS - 1)
            found.append(_class_reaches(rows, piled if is_fairer else None, _mean_gap(names)))
        if (few := counts[has_name] < ROWS_THAT_REPLACE_A_NAME).any():
            cosine = PHOTO_NAME_COSINE_SHARE * (_mean_gap(names) or 2)
            if evidence.dataset.info.encoding.text_rows:
                pin = evidence.dataset.info.encoding.text_pin
                unrelated = pin.unrelated if pin and pin.whole else USUAL_UNRELATED_COSINE
                share = TEXT_NAME_COSINE + TEXT_NAME_COSINE_RISE * np.log(len(names))
                cosine = unrelated + share * (1 - unrelated)
            known = [spaced(rows.features[has_name[rows.labels]], MOST_MEASURED_ROWS), piled]
            limit = _limit(_nearest(np.concatenate(known), names, 0), 2 - 2 * cosine)
            found.append((names[few], np.full(few.sum(), limit)))
        references, reaches = (
            np.concatenate(p, dtype=np.float32) for p in zip(*found, strict=True)
        )
        return replace(plain, references=references, reaches=reaches)

    def points(self, features: Array) -> Array:
        features = features[:, : len(self.centre)]  # Without inner layers.
        return ((unit(features) if self.by_direction else features) - self.centre) / self.scales

    def __call__(self, features: Array) -> Array:
        """How far within reach each row is: below zero, it is not."""
        return -_nearest(self.points(features), self.references, -self.reaches)


def _scaling_for(evidence: Evidence) -> Familiarity:
    """A `Familiarity` with no references yet. An encoder's vectors are compared by direction."""
    encoding = evidence.dataset.info.encoding
    rows = encoding.last_vectors(spaced(evidence.kept.features, MOST_MEASURED_ROWS))
    is_encoded = evidence.dataset.named is not None or encoding.text_rows or encoding.image_encoder
    centre, scales = np.zeros(rows.shape[1], np.float32), np.ones(rows.shape[1], np.float32)
    if len(rows) and not is_encoded:
        centre, spreads = rows.mean(axis=0), rows.std(axis=0)
        if spreads.any():
            scales = np.maximum(spreads, MOST_SPREAD_RATIO * np.median(spreads[spreads > 0]))
    return Familiarity(bool(is_encoded), centre, scales, rows[:0], centre[:0])


def _class_reaches(rows: Rows, fair: Array | None, names_apart: float) -> tuple[Array, Array]:
    """Each class's mean and reach. The mean distance to a class's rows is that to their mean, plus
    their spread around it. It does not depend on how many they are, so one limit serves every
    class.
    """
    _, labels, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
    rows, squares = replace(rows, labels=labels), lengths(rows.features) ** 2
    means = class_sums(rows.features, labels, len(counts)) / counts[:, None].astype(np.float32)
    spreads = np.bincount(labels, squares) / counts - lengths(means) ** 2
    known = _held_out_gaps(rows, means, spreads) if fair is None else _nearest(fair, means, spreads)
    apart = _mean_gap(means) + 2 * spreads.mean()
    if len(means) == 1:
        apart = names_apart or 4 * spreads[0]
    guess = (ROW_LIMIT_SHARE - ROW_LIMIT_SHARE_FALL * np.log(len(means))) * apart
    # Up to the guess, a class that is far looser than the others gets room for its own rows.
    usual = 2 * spreads * counts / (counts - 1).clip(min=1) * (counts >= ROWS_THAT_SHOW_A_SPREAD)
    return means, (LOOSE_CLASS_ROOM * usual).clip(max=guess).clip(_limit(known, guess)) - spreads


def _held_out_gaps(rows: Rows, means: Array, spreads: Array) -> Array:
    """Rows' distances to the nearest class without their group, where their class has another."""
    keys, counts = np.column_stack([rows.labels, rows.groups]), np.bincount(rows.labels)
    _, groups, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    others, squares = counts[rows.labels] - sizes[groups], lengths(rows.features) ** 2
    sums = class_sums(rows.features, groups, len(sizes))
    group_squares = np.bincount(groups, squares)
    judged, found = spaced(np.flatnonzero(others), MOST_MEASURED_ROWS), [np.empty(0)]
    for block in blocks(len(judged), len(means)):
        at = judged[block]
        points, labels, group = rows.features[at], rows.labels[at], groups[at]
        distances = _distances(points, means, spreads)
        to_group = sizes[group] * squares[at] + group_squares[group]
        to_group -= 2 * (points * sums[group]).sum(axis=1)
        cells = np.arange(len(at)), labels
        distances[cells] = (counts[labels] * distances[cells] - to_group) / others[at]
        found.append(distances.min(axis=1))
    return np.concatenate(found)


def _limit(known: Array, guess: float) -> float:
    """The distance that a familiar row may have: the guess, drawn in between two quantiles of the
    `known` rows' distances. A pile's furthest rows may be of no class, so they do not set it.
    """
    if len(known) < 2:
        return guess
    found = np.clip(guess, *np.quantile(known, SHARES_WITHIN))
    return float(np.average([found, guess], weights=[len(known), GUESS_WEIGHT_IN_ROWS]))


def _distances(points: Array, references: Array, extra: Array | float) -> Array:
    squares = (points * points).sum(axis=1, keepdims=True)
    return squares - 2 * (points @ references.T) + (lengths(references) ** 2 + extra)


def _nearest(points: Array, references: Array, extra: Array | float) -> Array:
    def least(part: Array) -> Array:
        return -(-_distances(part, references, extra)).max(axis=1)  # An export has no minimum.

    return by_blocks(least, points, len(references))


def _mean_gap(points: Array) -> float:
    """The mean squared distance between two of the points."""
    return 2 * float(points.var(axis=0, ddof=1).sum()) if len(points) > 1 else 0.0

"""Putting a classifier together from a space, in closed form. Fitting and growing both do so."""

from dataclasses import replace
from typing import Any

import numpy as np

from tgg.base.vectors import Array, class_means, members_by_class, spaced, unit
from tgg.classifier import single_rows
from tgg.classifier.classifier import Classifier
from tgg.classifier.knowledge import Calibration, Knowledge, Recipe, SingleRows
from tgg.graph.class_graph import Neighbours
from tgg.protocol.dataset import Rows
from tgg.space.geometry import Geometry
from tgg.space.names import Described
from tgg.space.prototypes import fit_prototypes
from tgg.space.space import centres_of
from tgg.space.vote import fit_votes
from tgg.synthesis.dummies import borrowed_dummies

MOST_KEPT_ROWS = 8_192
MOST_KEPT_DUMMIES, DUMMIES_A_CLASS = 8_192, 64


def rows_to_keep(labels: Array, first: Array | None = None) -> Array:
    """All, or an equal number of each class as far as it has them. `first` marks rows to prefer."""
    if len(labels) <= MOST_KEPT_ROWS:
        return np.arange(len(labels))
    places = np.empty(len(labels))
    random = np.random.default_rng(0)
    for members in members_by_class(labels, labels.max() + 1):
        places[members] = random.permutation(len(members))
    places[(places > 0) & (False if first is None else first)] = 0.5
    return np.sort(np.argsort(places, kind="stable")[:MOST_KEPT_ROWS])


def assemble(
    geometry: Geometry,
    described: Described,
    sums: Array,
    counts: Array,
    kept: Rows,
    graph: Neighbours,
    recipe: Recipe,
    calibration: Calibration,
    offsets: Rows | None = None,
) -> Classifier:
    """The nearest prototype with the encoder's vote, which is the baseline.

    `offsets` are dummies less their classes' centres. A class with none borrows some.
    """
    prototypes = fit_prototypes(geometry, described, sums, counts)
    rows = replace(kept, features=geometry.projection(kept.features))
    votes = fit_votes(geometry, described, prototypes.vectors, kept.features, rows.features)
    centres = centres_of(sums, counts, prototypes.vectors, geometry.radius)
    dummies = _spread(rows, centres, counts == 0, offsets)
    known = Knowledge(
        geometry,
        prototypes,
        graph,
        calibration,
        described.descriptions,
        counts,
        named=described.named,
        sums=sums,
        votes=recipe.choice.vote * votes,
        added=np.zeros(len(counts), bool),
        dummies=dummies.features,
        dummy_labels=dummies.labels,
        taught=np.zeros(len(kept), bool),
    )
    classifier = Classifier(known, None, kept, recipe)
    vars(classifier)["rows"] = rows
    return classifier


def _dummies_each(classes: Array) -> int:
    return min(DUMMIES_A_CLASS, MOST_KEPT_DUMMIES // max(1, int(classes.sum())))


def _spread(rows: Rows, centres: Array, unseen: Array, offsets: Rows | None) -> Rows:
    count = _dummies_each(unseen)
    if len(unseen) > single_rows.MOST_CLASSES:
        return rows.take(slice(0))
    offsets = rows.take(slice(0)) if offsets is None else offsets.take(unseen[offsets.labels])
    members = members_by_class(offsets.labels, len(unseen))
    offsets = offsets.take(np.concatenate([spaced(own, count) for own in members]))
    lacking = np.setdiff1d(np.flatnonzero(unseen), offsets.labels)
    borrowed = borrowed_dummies(rows, centres, lacking, count)
    return offsets.joined(replace(borrowed, features=borrowed.features - centres[borrowed.labels]))


def with_dummies(classifier: Classifier, dummies: Rows) -> Classifier:
    """Give the unseen classes these dummies, whose means become their prototypes."""
    prototypes, unseen = classifier.known.prototypes, classifier.counts == 0
    means = class_means(dummies.features, dummies.labels, len(unseen))
    vectors = np.where(means.any(axis=1, keepdims=True), unit(means), prototypes.vectors)
    offsets = replace(dummies, features=dummies.features - means[dummies.labels])
    offsets = _spread(classifier.rows, classifier.centres, unseen, offsets)
    return with_known(
        classifier,
        prototypes=replace(prototypes, vectors=vectors),
        dummies=offsets.features,
        dummy_labels=offsets.labels,
    )


def shift_of(classifier: Classifier) -> Array:
    """A class with few rows borrows dummies too, or the softmax would close in on those rows."""
    vectors, rows, counts = classifier.known.prototypes.vectors, classifier.rows, classifier.counts
    scarce = (counts > 0) & (counts < classifier.ample_rows)
    borrowed = borrowed_dummies(
        rows.take(~scarce[rows.labels]),
        np.where(scarce[:, None], classifier.known.geometry.radius * vectors, classifier.centres),
        np.flatnonzero(scarce),
        _dummies_each(scarce),
    )
    return single_rows.softmax_shift(rows, classifier.dummies.joined(borrowed), vectors)


def coefficients_of(classifier: Classifier) -> Array:
    vectors = classifier.known.prototypes.vectors
    return single_rows.kernel_coefficients(classifier.rows, classifier.centres, vectors)


def with_single_rows(classifier: Classifier) -> Classifier:
    """Add the parts that the recipe has on."""
    assert classifier.recipe
    parts, found = classifier.recipe.parts, SingleRows()
    if len(classifier.kept) and len(classifier.counts) <= single_rows.MOST_CLASSES:
        found = replace(found, shift=shift_of(classifier)) if parts.softmax else found
        found = replace(found, coefficients=coefficients_of(classifier)) if parts.kernel else found
    return with_known(classifier, single_rows=found)


def with_known(classifier: Classifier, **changes: Any) -> Classifier:
    """A copy with other fields of its own or of its knowledge, but the same projection and rows."""
    own = {name: changes.pop(name) for name in ("network", "recipe") if name in changes}
    changed = replace(classifier, known=replace(classifier.known, **changes), **own)
    vars(changed)["rows"] = classifier.rows
    return changed

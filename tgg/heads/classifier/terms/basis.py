"""What every term is fitted on, and what it is called on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tgg.core.base.vectors import Array, members_by_class, positions, spaced, unit
from tgg.core.data.folds import ample_rows, scarce
from tgg.core.data.rows import Rows
from tgg.core.evidence.evidence import Evidence
from tgg.core.space.prototypes import Prototypes, anchor_weight, reliance
from tgg.core.space.space import Space
from tgg.heads.classifier.trained import Trained, turned
from tgg.paper.synthesis.dummies import borrowed_spread

# The names of the terms that other code refers to.
COSINE, VOTE, KERNEL, NETWORK = "cosine", "vote", "kernel", "network"
SHIFT, DISCRIMINANT, PILE, CORRECTIONS = "shift", "discriminant", "pile", "corrections"
WORDS, GRAPH = "words", "graph"
NAME, EXAMPLES_TERM = "name", "examples"  # The terms of several labels a row.
# Past this many classes, nothing is fitted to single rows.
MOST_CLASSES_FOR_ROW_TERMS = 2_048
MOST_DUMMIES, DUMMIES_A_CLASS = 8_192, 64


@dataclass(frozen=True)
class Queries:
    """Raw `features`, the same as projected `rows`, and the `parts` of their scores so far."""

    features: Array
    rows: Array
    parts: dict[str, Array] = field(default_factory=dict)

    @property
    def total(self) -> Array:
        first, *others = self.parts.values()
        return sum(others, first)


Term = Callable[[Queries], Array]


@dataclass(frozen=True)
class Basis:
    """The evidence, placed in its whitened space."""

    evidence: Evidence
    space: Space
    trained: Trained | None

    @property
    def rows(self) -> Rows:
        """The training rows that the model keeps, whitened and of unit length."""
        return self.space.fold.train

    @property
    def anchor_weight(self) -> float:
        return max(1, anchor_weight(self.space.geometry))

    @cached_property
    def places(self) -> Array:
        """Each class's place among those that the network was trained with, or -1."""
        names = self.trained.names if self.trained else []
        return positions(np.array(self.space.names, object), np.array(names, object))

    @cached_property
    def turn(self) -> Array:
        """The rotation from this whitening to the network's axes."""
        assert self.trained
        return self.trained.turn_from(self.space.geometry.projection)

    @cached_property
    def prototypes(self) -> Prototypes:
        """The space's prototypes, with a doubt that falls from 1, for a bare anchor, to 0 once a
        class has nearly as many rows as most. An unseen class that has dummies from the generator
        lies at their mean.
        """
        space, counts = self.space, self.space.counts
        vectors, doubt = space.prototypes.vectors.copy(), space.prototypes.doubt
        if counts.any():
            share = self.anchor_weight / (self.anchor_weight + counts)
            doubt = (share * (1 - counts / ample_rows(counts))).clip(min=0)
        if self.trained and (drawn := (counts == 0) & (self.places >= 0)).any():
            drifts = turned(self.trained.drifts[self.places[drawn]], self.turn.T)
            vectors[drawn] = unit(space.centres[drawn] + drifts)
        return Prototypes(vectors, doubt.astype(np.float32), space.prototypes.traits)

    @cached_property
    def centres(self) -> Array:
        """Where each class's rows lie. The mean of a few says less of that than the prototype."""
        guessed = self.space.geometry.radius * self.prototypes.vectors
        return np.where(scarce(self.space.counts)[:, None], guessed, self.space.centres)

    @cached_property
    def dummies(self) -> Rows:
        """Made-up rows around the anchor of each class that has no rows or few. Their spread is the
        generator's, or else that of similar classes.
        """
        wanted = scarce(self.space.counts) & (len(self.places) <= MOST_CLASSES_FOR_ROW_TERMS)
        count, made = dummies_each(int(wanted.sum())), self.rows.take(slice(0))
        if self.trained:
            labels = positions(self.trained.dummies.labels, self.places)
            made = replace(self.trained.dummies, labels=labels).take((labels >= 0) & wanted[labels])
            made = at_most(replace(made, features=turned(made.features, self.turn.T)), count)
        lacking = np.setdiff1d(np.flatnonzero(wanted), made.labels)
        made = made.joined(borrowed_spread(self.rows, ~wanted, self.centres, lacking, count))
        geometry, centres = self.space.geometry, self.centres.copy()
        teachers = (self.space.counts > 0) & self.space.described.known
        anchors = geometry.radius * unit(geometry.anchors.leave_one_out[0][: teachers.sum()])
        centres[teachers] += reliance(geometry.anchors) * (anchors - centres[teachers])
        return replace(made, features=centres[made.labels] + made.features)


def dummies_each(classes: int) -> int:
    return min(DUMMIES_A_CLASS, MOST_DUMMIES // max(1, classes))


def at_most(rows: Rows, count: int) -> Rows:
    """At most `count` rows of each class, evenly spread among its rows."""
    members = members_by_class(rows.labels, rows.labels.max(initial=0) + 1)
    return rows.take(np.concatenate([spaced(places, count) for places in members]))

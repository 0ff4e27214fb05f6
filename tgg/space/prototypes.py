"""Prototypes: the points that stand for classes, and how far each can be trusted."""

from dataclasses import dataclass

import numpy as np

from tgg.base.vectors import Array, class_means, lengths, unit
from tgg.protocol.dataset import Rows
from tgg.space.anchors import Anchors
from tgg.space.space import Geometry, Space


@dataclass(frozen=True)
class Prototypes:
    """`vectors` have unit length. `doubt` is 0 for a seen class and 1 for a bare anchor.

    `traits` is (classes, 2): the log length and the log variance of each class's anchor, less
    those of a typical seen class left out.
    """

    vectors: Array
    doubt: Array
    traits: Array


def anchor_traits(model: Anchors, anchors: Array, variances: Array) -> Array:
    def logs(anchors: Array, variances: Array) -> Array:
        return np.log(np.column_stack([lengths(anchors), variances]).clip(min=1e-6))

    traits = logs(anchors, variances) - logs(*model.leave_one_out).mean(axis=0)
    # A description unlike any seen one must not earn an unbounded correction.
    return traits.clip(-1, 1).astype(np.float32)


def prototypes_of(space: Space, dummies: Rows) -> Prototypes:
    """A seen class's pulled mean row, and an unseen class's mean dummy."""
    unseen = ~space.fold.seen
    means = class_means(dummies.features, dummies.labels, len(unseen))
    vectors = np.where(unseen[:, None], unit(means), space.prototypes)
    traits = np.zeros((len(unseen), 2), np.float32)
    anchors = space.geometry.anchors
    traits[unseen] = anchor_traits(anchors, *anchors.predict(space.descriptions[unseen]))
    return Prototypes(vectors, unseen.astype(np.float32), traits)


def doubt_of(geometry: Geometry, anchor_weight: Array | float, counts: Array) -> Array:
    """The expected error of an anchor blended with rows, as a share of a bare anchor's error."""
    anchors, radius = geometry.anchors, min(geometry.radius, 1.0)
    fit = float((unit(anchors.leave_one_out[0]) * anchors.means).sum(axis=1).mean().clip(0, 0.999))
    along = anchor_weight * fit + counts * radius
    across = anchor_weight**2 * (1 - fit**2) + counts * (1 - radius**2)
    cosine = along / np.sqrt(along**2 + across).clip(min=1e-12)
    return ((1 - cosine) / (1 - fit)).clip(0, 1).astype(np.float32)


def with_supports(
    prototypes: Prototypes, geometry: Geometry, features: Array, labels: Array, weight: float
) -> Prototypes:
    """Few-shot prototypes: each class's projected rows, plus its anchor counted as `weight`."""
    counts = np.bincount(labels, minlength=len(prototypes.doubt)).astype(np.float32)
    sums = class_means(features, labels, len(counts)) * counts[:, None]
    doubt = np.where(counts > 0, doubt_of(geometry, weight, counts), prototypes.doubt)
    return Prototypes(unit(weight * prototypes.vectors + sums), doubt, prototypes.traits)

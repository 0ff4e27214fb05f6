"""Prototypes: the points that stand for classes, and how far each can be trusted."""

from dataclasses import dataclass

import numpy as np

from tgg.base.vectors import Array, class_sums, lengths, unit
from tgg.protocol.dataset import Rows
from tgg.space.anchors import Anchors
from tgg.space.geometry import Geometry
from tgg.space.names import Described

# Anchors that fit the seen classes worse than this, in cosine, pull less.
TRUSTED_FIT = 0.2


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

    typical = logs(*model.leave_one_out).mean(axis=0) if len(model.points) else 0
    # A description unlike any seen one must not earn an unbounded correction.
    return (logs(anchors, variances) - typical).clip(-1, 1).astype(np.float32)


def fit_prototypes(
    geometry: Geometry, described: Described, sums: Array, counts: Array
) -> Prototypes:
    """A seen class's mean row, pulled towards the anchor that the others give it, and an unseen
    class's anchor. The pull evens out a mean of few rows, and makes the two more alike in kind.
    """
    model, unseen = geometry.anchors, counts == 0
    vectors = sums / np.maximum(counts, 1).astype(np.float32)[:, None]
    teachers = ~unseen & described.known
    few = bool(geometry.pull) * geometry.anchor_weight / counts[teachers]
    pulls = geometry.radius * np.maximum(geometry.pull, few)
    pulls *= np.clip(anchor_fit(model) / TRUSTED_FIT, 0, 1)
    vectors[teachers] += pulls[:, None] * unit(model.leave_one_out[0])
    anchors, variances = model.predict(described.descriptions[unseen], described.named[unseen])
    traits = np.zeros((len(unseen), 2), np.float32)
    vectors[unseen], traits[unseen] = anchors, anchor_traits(model, anchors, variances)
    return Prototypes(unit(vectors), unseen.astype(np.float32), traits)


def anchor_fit(model: Anchors) -> float:
    """The usual cosine of a class's mean with the anchor that the other classes give it."""
    cosines = (unit(model.leave_one_out[0]) * model.means).sum(axis=1)
    return float(cosines.mean().clip(0, 0.999)) if len(cosines) else 0.0


def with_supports(prototypes: Array, supports: Rows, weight: float) -> Array:
    """Few-shot prototypes: each class's projected rows, plus its anchor counted as `weight`."""
    return unit(
        weight * prototypes + class_sums(supports.features, supports.labels, len(prototypes))
    )

"""Prototypes: the points that stand for classes, and how far each can be trusted."""

from dataclasses import dataclass

import numpy as np

from tgg.core.base.vectors import Array, lengths, unit
from tgg.core.space.anchors import Anchors
from tgg.core.space.geometry import Geometry

# Anchors that fit the seen classes worse than this, in cosine, pull less.
TRUSTED_FIT = 0.2
MOST_ANCHOR_ROWS = 30.0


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
    """The `traits` of `Prototypes`, for those anchors and the variances of their errors."""

    def logs(anchors: Array, variances: Array) -> Array:
        return np.log(np.column_stack([lengths(anchors), variances]).clip(min=1e-6))

    typical = logs(*model.leave_one_out).mean(axis=0) if len(model.points) else 0
    # A description unlike any seen one must not earn an unbounded correction.
    return (logs(anchors, variances) - typical).clip(-1, 1).astype(np.float32)


def fit_prototypes(
    geometry: Geometry, cues: tuple[Array, Array], sums: Array, counts: Array
) -> Prototypes:
    """A seen class's mean row, pulled towards the anchor that the others give it, and an unseen
    class's anchor. The pull evens out a mean of few rows, and makes the two more alike in kind.

    `cues` are every class's, and NaN where it has no description.
    """
    model, known = geometry.anchors, ~np.isnan(cues[0][:, 0])
    teachers, bare = known & (counts > 0) & bool(len(model.points)), known & (counts == 0)
    traits = np.zeros((len(counts), 2), np.float32)
    # Removed classes may teach too, and come last.
    others, errors = (part[: teachers.sum()] for part in model.leave_one_out)
    few = bool(geometry.pull) * anchor_weight(geometry) / counts[teachers]
    pulls = np.maximum(geometry.pull * reliance(model), few)
    vectors = sums / np.maximum(counts, 1).astype(np.float32)[:, None]
    vectors[teachers] += geometry.radius * pulls[:, None] * unit(others)
    anchors, variances = model.predict(*(part[bare] for part in cues))
    vectors[bare], traits[bare] = anchors, anchor_traits(model, anchors, variances)
    traits[teachers] = anchor_traits(model, others, errors)
    return Prototypes(unit(vectors), (counts == 0).astype(np.float32), traits)


def anchor_weight(geometry: Geometry) -> float:
    """How many rows an anchor is worth: its precision over one row's, times the trust."""
    fit, radius = anchor_fit(geometry.anchors), float(np.clip(geometry.radius, 0.05, 0.95))
    ratio = fit * (1 - radius**2) / (radius**2 * (1 - fit**2))
    return geometry.trust * min(max(ratio, reliance(geometry.anchors)), MOST_ANCHOR_ROWS)


def reliance(model: Anchors) -> float:
    """How far anchors can be relied on: from 0, where descriptions say nothing, to 1."""
    return min(1, anchor_fit(model) / TRUSTED_FIT)


def anchor_fit(model: Anchors) -> float:
    """The usual cosine of a class's mean with the anchor that the other classes give it."""
    cosines = (unit(model.leave_one_out[0]) * model.means).sum(axis=1)
    return float(cosines.mean().clip(0, 0.999)) if len(cosines) else 0.0

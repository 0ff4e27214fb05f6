"""The space as a whole: its settings, and all that is fitted to training rows in closed form."""

from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base import limits
from tgg.core.base.settings import Scaling, SpaceSettings
from tgg.core.base.vectors import Array, lengths, unit
from tgg.core.evidence.moments import Moments
from tgg.core.space.anchors import Anchors, fit_scale
from tgg.core.space.names import Described, fit_names, shared_centre
from tgg.core.space.whitening import Projection, Whitening, no_whitening


@dataclass(frozen=True)
class SpaceChoice:
    """The settings of the space that are chosen on held-out rows.

    `share` is the names' weight beside other descriptions, and `vote` that of the encoder's own
    cosine. `trust` scales what an anchor is worth beside a class's few rows.
    """

    standardise: bool
    shrinkage: float
    scaling: Scaling
    gamma: float
    ridge: float
    share: float = 0.0
    vote: float = 0.0
    trust: float = 1.0


@dataclass(frozen=True)
class Geometry:
    """A fitted space. `radius`, the usual length of a mean of unit rows, is their tightness."""

    projection: Projection
    anchors: Anchors
    radius: float
    pull: float
    trust: float = 1.0


def whitening_for(choice: SpaceChoice, settings: SpaceSettings, shared: bool) -> Whitening:
    """How to whiten. A shared space keeps every component, as a later class may lie along any."""
    components = limits.COLUMNS if shared else settings.components
    return Whitening(settings.whiten, choice.standardise, choice.shrinkage, components)


def centring(moments: Moments, described: Described) -> Projection:
    """The projection that only centres the rows."""
    centre = shared_centre(moments, described) if described.shared else moments.centre
    return no_whitening(centre, described.shared)


def fit_geometry(
    projection: Projection,
    sums: Array,
    counts: Array,
    described: Described,
    choice: SpaceChoice,
    settings: SpaceSettings,
) -> Geometry:
    """Fit the anchors to the `sums` and `counts` of each class's projected rows."""
    teachers = (counts > 0) & described.known
    means = unit(sums[teachers])
    names = fit_names(described, choice.share, projection.matrix, means, teachers, settings.prior)
    scale = fit_scale(described.descriptions[described.known], choice.scaling)
    anchors = Anchors(scale, choice.gamma, choice.ridge, means[:0], means, names)
    points, priors = anchors.cues(described.descriptions[teachers], described.named[teachers])
    anchors = replace(anchors, points=points, priors=priors if described.shared else priors[:0])
    radius = float(lengths(sums).sum(dtype=np.float64) / counts.sum()) if counts.any() else 1.0
    if teachers.any():
        scarcity = (1 / counts[teachers] - 2 / np.median(counts[teachers])).clip(min=0)
        anchors = replace(anchors, noises=scarcity * max(0, 1 - radius**2) / max(radius**2, 0.05))
    return Geometry(projection, anchors, radius, settings.pull, choice.trust)

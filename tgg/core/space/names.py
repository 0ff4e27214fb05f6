"""Classes' vectors in the rows' own space: a prior for their anchors, and the encoder's vote."""

from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base.records import nothing
from tgg.core.base.vectors import Array, unit
from tgg.core.data.dataset import Dataset
from tgg.core.evidence.moments import Moments

# The prior's two weights start here, and this guess counts as much as one class.
PRIOR_WEIGHT_GUESS = 0.2
LEAST_PRIOR_WEIGHT = 0.02


@dataclass(frozen=True)
class Described:
    """Each class's description, and its vector in the rows' own space. A row of NaN says nothing.

    `named` has no columns without a shared space. If `blended`, the descriptions lie in that space
    too. `placeholders` only tell each class from the rest, and give no anchors.
    """

    descriptions: Array
    named: Array
    blended: bool = False
    placeholders: bool = False

    @property
    def shared(self) -> bool:
        return bool(self.named.shape[1])

    @property
    def known(self) -> Array:
        return ~np.isnan(self.descriptions[:, 0]) & (not self.placeholders)

    def take(self, index: Array | slice) -> "Described":
        return replace(self, descriptions=self.descriptions[index], named=self.named[index])


def described_in(dataset: Dataset) -> Described:
    descriptions, named, encoding = dataset.descriptions, dataset.named, dataset.info.encoding
    if named is None:
        return Described(descriptions, descriptions[:, :0], False, not encoding.describes)
    by_text = not encoding.columns and descriptions.shape == named.shape
    return Described(descriptions, named, by_text or np.array_equal(descriptions, named, True))


@dataclass(frozen=True)
class Names:
    """Turns classes' names into priors for their anchors. `centre` is empty with no shared space.

    `share` is the names' weight beside other descriptions. A name may be a point like the rows, to
    be whitened with them (`forward`), or a direction along which they are read, which takes the
    inverse (`dual`). The prior is a weighted sum of both.
    """

    share: float = 0.0
    blended: bool = False
    centre: Array = nothing()
    forward: Array = nothing()
    dual: Array = nothing()
    weights: Array = nothing()

    def centred(self, descriptions: Array, named: Array) -> Array:
        """Each class's vector less the classes' mean, and zero where it has none."""
        return np.nan_to_num(_blend(descriptions, named, self.share, self.blended) - self.centre)

    def readings(self, vectors: Array) -> Array:
        """The vectors in the whitened space, read both ways: (2, classes, components)."""
        both = [vectors @ way if way.size else vectors for way in (self.forward, self.dual)]
        return unit(np.stack(both))

    def priors(self, vectors: Array) -> Array:
        return np.tensordot(self.weights, self.readings(vectors), 1).astype(np.float32)


def _blend(descriptions: Array, named: Array, share: float, blended: bool) -> Array:
    return unit(share * unit(named) + (1 - share) * unit(descriptions)) if blended else unit(named)


def fit_names(
    described: Described, share: float, matrix: Array, means: Array, seen: Array, prior: bool
) -> Names:
    """Fit the priors to the `means` of the `seen` classes. `matrix` has orthogonal columns."""
    if not described.shared:
        return Names()
    vectors = _blend(described.descriptions, described.named, share, described.blended)
    vectors = vectors[~np.isnan(vectors[:, 0])]
    # With no row to say where the rows' centre lies, names stay as the encoder gives them.
    centre = (_mean(vectors) * seen.any()).astype(np.float32)
    names = Names(share, described.blended, centre, matrix, matrix / (matrix**2).sum(axis=0))
    centred = names.centred(described.descriptions[seen], described.named[seen])
    readings = names.readings(centred).reshape(2, means.size)
    gram = readings @ readings.T + (1 + 0.01 * len(means)) * np.eye(2)
    weights = np.linalg.solve(gram, readings @ means.ravel() + PRIOR_WEIGHT_GUESS)
    weights = weights.clip(min=LEAST_PRIOR_WEIGHT)
    return replace(names, weights=weights * (prior or not seen.any()))


def shared_centre(moments: Moments, described: Described) -> Array:
    """Where all classes' rows would lie, though only a few classes have any.

    What the names explain is taken from each class's mean, and the mean of the rest is shortened
    to the part that classes have in common, which their products with one another measure.
    """
    named, seen = unit(described.named), moments.counts > 0
    if not seen.any():
        return moments.centre
    means, known = moments.means[seen], named[~np.isnan(named[:, 0])]
    centred = np.nan_to_num(named[seen] - _mean(known))
    rest = means - max(0, (means * centred).sum() / max((centred**2).sum(), 1e-12)) * centred
    centre, common = rest.mean(axis=0), _mean_product(rest if len(rest) > 1 else known)
    return centre * np.clip(common / max(centre @ centre, 1e-12), 0, 1)


def _mean(vectors: Array) -> Array:
    return vectors.sum(axis=0) / max(1, len(vectors))


def _mean_product(vectors: Array) -> float:
    total, pairs = vectors.sum(axis=0), max(1, len(vectors) * (len(vectors) - 1))
    return float(total @ total - (vectors**2).sum()) / pairs

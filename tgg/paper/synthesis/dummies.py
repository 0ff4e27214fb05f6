"""Drawing dummy features from a trained generator. This needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tgg.core.base.settings import DummiesSettings
from tgg.core.base.vectors import (
    Array,
    blocks,
    class_means,
    largest,
    members_by_class,
    spaced,
    unit,
)
from tgg.core.data.rows import Rows, numbered_rows
from tgg.core.space.space import Space

LEAKY_SLOPE = 0.2
LENDING_CLASSES = 3


@dataclass(frozen=True)
class Synthesizer:
    """A trained generator: a dummy is its class's base plus `scale` times the output."""

    conditions: Array
    anchored: bool
    scale: float
    hidden_weight: Array
    hidden_bias: Array
    output_weight: Array
    output_bias: Array

    def generate(self, space: Space, labels: Array, random: np.random.Generator) -> Array:
        noise_width = self.hidden_weight.shape[1] - self.conditions.shape[1]
        dummies = np.empty((len(labels), len(self.output_bias)), np.float32)
        for block in blocks(len(labels), len(self.hidden_bias)):
            classes = labels[block]
            noise = random.standard_normal((len(classes), noise_width), np.float32)
            hidden = np.hstack([noise, self.conditions[classes]]) @ self.hidden_weight.T
            hidden += self.hidden_bias
            output = (
                np.maximum(hidden, LEAKY_SLOPE * hidden) @ self.output_weight.T + self.output_bias
            )
            dummies[block] = self.scale * output + self.anchored * space.centres[classes]
        return dummies


def make_dummies(
    synthesizer: Synthesizer, space: Space, settings: DummiesSettings, seed: int
) -> Rows:
    """The same number of dummies for each unseen class."""
    unseen = np.flatnonzero(~space.fold.seen)
    count = max(1, min(settings.count, settings.max_rows // max(len(unseen), 1)))
    labels = np.repeat(unseen, count)
    features = synthesizer.generate(space, labels, np.random.default_rng([seed, 2]))
    if settings.centre:
        # The GAN supplies the spread; its drift of the mean only hurts.
        by_class = features.reshape(len(unseen), count, features.shape[1])
        by_class += (space.centres[unseen] - by_class.mean(axis=1))[:, None]
    return numbered_rows(labels, features)


def borrowed_spread(
    rows: Rows, may_lend: Array, centres: Array, classes: Array, count: int
) -> Rows:
    """Make dummies with no generator, as offsets from their classes' centres.

    Each of `classes` takes the offsets of the projected rows of the classes most like it.
    """
    members = members_by_class(rows.labels, len(centres))
    lenders = np.flatnonzero(may_lend & [len(found) > 0 for found in members])
    if not len(lenders) or not len(classes):
        return rows.take(slice(0))
    nearest, _ = largest(unit(centres[classes]) @ unit(centres[lenders]).T, LENDING_CLASSES)
    lent = [
        spaced(np.concatenate([members[at] for at in near]), count) for near in lenders[nearest]
    ]
    labels, taken = np.repeat(classes, list(map(len, lent))), rows.take(np.concatenate(lent))
    return replace(taken, labels=labels, features=taken.features - centres[taken.labels])


def training_folds(spaces: Mapping[str, Space]) -> dict[str, Space]:
    """The folds on which to train the GAN and the network: none, unless one can validate them."""
    folds = [space.fold for space in spaces.values()]
    return dict(spaces) if any(len(fold.held) and not fold.seen.all() for fold in folds) else {}


def spread_ratio(dummies: Rows, space: Space) -> float:
    """The dummies' spread around their class means, over that of those classes' real rows."""
    held = space.fold.held
    real = _spread(held.take(~space.fold.seen[held.labels]))
    return _spread(dummies) / real if real else float("nan")


def _spread(rows: Rows) -> float:
    means = class_means(rows.features, rows.labels, rows.labels.max() + 1)
    freedom = max(1, len(rows) - len(np.unique(rows.labels)))
    return float(np.sqrt(((rows.features - means[rows.labels]) ** 2).sum() / freedom))

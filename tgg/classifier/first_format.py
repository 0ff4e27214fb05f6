"""Growing a model of format 1, which keeps no rows: each class is changed on its own."""

from dataclasses import replace

import numpy as np

from tgg.base.vectors import Array, lengths, unit
from tgg.classifier.knowledge import Knowledge
from tgg.graph.class_graph import extended
from tgg.space.geometry import Geometry
from tgg.space.prototypes import Prototypes, anchor_fit, anchor_traits


def with_class(
    known: Knowledge, label: int, description: Array | None, examples: Array | None
) -> Knowledge:
    """Add or update one class. `label` is the number of classes for a new one.

    `examples` are projected rows. A class with no description has NaN in its place.
    """
    is_new = label == len(known.counts)

    def copy(array: Array, blank: float = 0) -> Array:
        return np.concatenate([array, np.full((int(is_new), *array.shape[1:]), blank, array.dtype)])

    vectors, doubt, traits = map(copy, vars(known.prototypes).values())
    descriptions = copy(known.descriptions, np.nan)
    counts, mass = copy(known.counts), copy(known.mass)
    geometry, weight = known.geometry, known.calibration.anchor_weight
    if description is not None:
        descriptions[label] = description
        if not counts[label]:
            anchor, variance = geometry.anchors.predict(description[None])
            vectors[label], mass[label] = unit(anchor[0]), weight
            traits[label] = anchor_traits(geometry.anchors, anchor, variance)[0]
    if examples is not None:
        total = mass[label] * vectors[label] + examples.sum(axis=0)
        vectors[label], mass[label] = unit(total), lengths(total)
        counts[label] += len(examples)
    if is_new or doubt[label] > 0:
        described = not np.isnan(descriptions[label, 0])
        doubt[label] = max(1e-3, _doubt_of(geometry, described * weight, counts[label, None])[0])
    return replace(
        known,
        prototypes=Prototypes(vectors, doubt, traits),
        graph=extended(known.graph, vectors),
        descriptions=descriptions,
        counts=counts,
        mass=mass,
    )


def _doubt_of(geometry: Geometry, anchor_weight: Array | float, counts: Array) -> Array:
    """The expected error of an anchor blended with rows, as a share of a bare anchor's error."""
    fit, radius = anchor_fit(geometry.anchors), min(geometry.radius, 1.0)
    along = anchor_weight * fit + counts * radius
    across = anchor_weight**2 * (1 - fit**2) + counts * (1 - radius**2)
    cosine = along / np.sqrt(along**2 + across).clip(min=1e-12)
    return ((1 - cosine) / (1 - fit)).clip(0, 1).astype(np.float32)

"""Teaching a trained model more, in closed form: new classes, and more rows."""

from dataclasses import replace

import numpy as np

from tgg.base.vectors import Array, class_means, largest, lengths, unit
from tgg.classifier.classifier import Knowledge
from tgg.graph.class_graph import Neighbours
from tgg.space.prototypes import Prototypes, anchor_traits, doubt_of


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
        doubt[label] = max(1e-3, doubt_of(geometry, described * weight, counts[label, None])[0])
    return replace(
        known,
        prototypes=Prototypes(vectors, doubt, traits),
        graph=_joined(known.graph, vectors) if is_new else known.graph,
        descriptions=descriptions,
        counts=counts,
        mass=mass,
    )


def with_rows(known: Knowledge, rows: Array, labels: Array) -> Knowledge:
    """Count projected rows as training rows: their classes become seen, and anchors are refitted.

    The projection and the network stay as they are.
    """
    added = np.bincount(labels, minlength=len(known.counts))
    totals = class_means(rows, labels, len(added)) * added[:, None].astype(np.float32)
    old = known.geometry.anchors
    totals[known.counts > 0] += known.mass[known.counts > 0, None] * old.means
    counts = known.counts + added
    seen, vectors = counts > 0, unit(totals)
    model = replace(old, points=old.scale(known.descriptions[seen]), means=vectors[seen])
    geometry = replace(known.geometry, anchors=model)
    vectors[seen] = geometry.pulled(totals[seen] / counts[seen, None])
    anchors, variances = model.predict(known.descriptions[~seen])
    traits = np.zeros_like(known.prototypes.traits)
    vectors[~seen], traits[~seen] = unit(anchors), anchor_traits(model, anchors, variances)
    return replace(
        known,
        geometry=geometry,
        prototypes=Prototypes(vectors, (~seen).astype(np.float32), traits),
        counts=counts,
        mass=np.where(seen, lengths(totals), known.mass),
    )


def _joined(graph: Neighbours, vectors: Array) -> Neighbours:
    """The last class joins its nearest prototypes, with the weights usual for each rank."""
    index, _ = largest(vectors[-1:] @ vectors[:-1].T, graph.index.shape[1])
    return Neighbours(
        np.vstack([graph.index, index]), np.vstack([graph.weight, graph.weight.mean(axis=0)])
    )

"""A fold's class graph, from attributes, from ConceptNet's vectors or from SRG."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from tgg.core.base.settings import GraphSettings
from tgg.core.base.vectors import Array, largest, nearest_others, unit
from tgg.core.data.dataset import Info
from tgg.core.space.anchors import DescriptionScale
from tgg.core.space.space import Space
from tgg.paper.graph.class_graph import LEAST_EDGE_WEIGHT, Neighbours, build_graph


def attribute_vectors(descriptions: Array, parts: Sequence[int], scale: DescriptionScale) -> Array:
    """Vectors whose dot product is the similarity of two classes' attributes.

    With parts, that is the Hadamard product summed within each part, averaged over the parts.
    """
    if not parts:
        return unit(scale(descriptions))
    by_part = np.split(descriptions, np.cumsum(parts)[:-1], axis=1)
    return np.hstack([unit(part) for part in by_part]) / np.sqrt(len(parts), dtype=np.float32)


def fold_graph(
    info: Info,
    space: Space,
    words: Array | None,
    coefficients: Neighbours | None,
    settings: GraphSettings,
) -> nx.DiGraph:
    """Build a fold's graph. `words` is by the data set's classes, `coefficients` by the fold's."""
    classes = space.fold.classes
    if settings.kind == "srg":
        assert coefficients is not None
        columns, similarity = largest(np.abs(coefficients.weight), settings.neighbours)
        index = np.take_along_axis(coefficients.index, columns, axis=1)
    elif settings.kind == "conceptnet":
        assert words is not None
        index, similarity = nearest_others(unit(words[classes]), settings.neighbours)
    else:
        vectors = attribute_vectors(
            space.described.descriptions, info.parts, space.geometry.anchors.scale
        )
        index, similarity = nearest_others(vectors, settings.neighbours)
        if similarity.min() <= 0:  # Among few classes, most centred vectors point apart.
            similarity = (1 + LEAST_EDGE_WEIGHT + similarity) / (2 + LEAST_EDGE_WEIGHT)
    return build_graph(space.names, space.fold.seen, Neighbours(index, similarity), settings)

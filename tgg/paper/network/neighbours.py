"""Each node's neighbours: prototypes along the class graph, and the supports nearest to it."""

import torch
from torch import Tensor
from torch.nn import functional

from tgg.paper.network.aggregation import query_class_weights
from tgg.paper.network.edges import Neighbourhood, Supports
from tgg.paper.network.revision import DOUBT, PROTOTYPE, QUERY, SINGLE

NODES_AT_ONCE = 256


def around_supports(supports: Supports, most: int) -> Neighbourhood:
    """Find each support's neighbours. In the class graph, a single one has its class's."""
    classes, features = supports.classes, supports.features
    found = []
    for start in range(0, len(features), NODES_AT_ONCE):
        cosines = features[start : start + NODES_AT_ONCE] @ features.T
        cosines.diagonal(start).fill_(-torch.inf)
        found.append(_nearest(cosines, classes, most)[1:])
    prototypes, singles, single_cosines = map(torch.cat, zip(*found, strict=True))
    roles = features.new_zeros(len(features), SINGLE + 1)
    roles[:classes, PROTOTYPE], roles[:classes, DOUBT] = 1, supports.doubt
    roles[classes:, SINGLE] = 1
    padding = (0, prototypes.shape[1] - supports.index.shape[1])
    index, weight = (
        functional.pad(part, padding)[supports.labels] for part in (supports.index, supports.weight)
    )
    return Neighbourhood(roles, index, weight, prototypes, singles, single_cosines)


def around_queries(supports: Supports, queries: Tensor, most: int) -> Neighbourhood:
    cosines, index, *singles = _nearest(queries @ supports.features.T, supports.classes, most)
    roles = queries.new_zeros(len(queries), SINGLE + 1)
    roles[:, QUERY] = 1
    weight = query_class_weights(cosines, index, supports)
    return Neighbourhood(roles, index, weight, index, *singles)


def _nearest(cosines: Tensor, classes: int, most: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    near, prototypes = cosines[:, :classes].topk(min(most, classes - 1))
    others = cosines[:, classes:]
    single_cosines, singles = others.topk(max(0, min(most, others.shape[1] - 1)))
    return near, prototypes, classes + singles, single_cosines

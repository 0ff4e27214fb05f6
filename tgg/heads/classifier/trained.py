"""The part of a model that is trained, not computed: the network, and what it was trained with."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import orthogonal_procrustes

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Rows
from tgg.core.evidence.evidence import Evidence
from tgg.core.evidence.names import NAMELESS
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.recipe import Calibration
from tgg.paper.graph.class_graph import Neighbours

if TYPE_CHECKING:
    from tgg.paper.network.network import Network


@dataclass(frozen=True)
class Trained:
    """`graph`, `dummies` and `drifts` go by the classes `names`. Dummies are offsets from their
    class's mean dummy, and a drift leads to that mean from the class's centre.

    `weight` is its term's. `calibration` was measured with it,
    and `reference` on the same rows without it, unless an earlier release trained it.
    """

    network: "Network"
    projection: Projection
    names: list[str]
    graph: Neighbours
    dummies: Rows
    drifts: Array
    weight: float
    calibration: Calibration
    reference: Calibration | None

    def turn_from(self, projection: Projection) -> Array:
        """The rotation that brings a later whitening nearest to the axes that the network knows.

        It changes no cosine, and is empty where none is needed.
        """
        if np.array_equal(projection.matrix, self.projection.matrix):
            return np.empty((0, 0), np.float32)
        # In float32, the SVD may not converge on the many equal gains that few rows give.
        turn, _ = orthogonal_procrustes(projection.matrix.astype(float), self.projection.matrix)
        return turn.astype(np.float32)

    def among(self, names: list[str]) -> "Trained":
        """With nothing by which to know any other class: its name, its edges or its dummies."""
        gone = ~np.isin(self.names, names)
        index, weight = self.graph.index, self.graph.weight
        graph = Neighbours(
            np.where(gone[:, None], np.arange(len(gone))[:, None], index).astype(index.dtype),
            np.where(gone[:, None] | gone[index], weight.mean(axis=0), weight),
        )
        # With no drifts it is of format 2, whose dummies may be borrowed from any class's rows.
        dummies = self.dummies.take(~gone[self.dummies.labels] & self.drifts.any())
        left = [NAMELESS if is_gone else n for n, is_gone in zip(self.names, gone, strict=True)]
        drifts = self.drifts * ~gone[:, None]
        return replace(self, names=left, graph=graph, dummies=dummies, drifts=drifts)

    def moved_to(self, projection: Projection) -> "Trained":
        """That whitening, on the network's axes, in place of the one that it was trained in. Set
        against the rows that are left, the old one would give those that were removed.
        """
        matrix = turned(projection.matrix, self.turn_from(projection))
        return replace(self, projection=replace(projection, matrix=matrix))

    def calibrated(self, plain: Calibration) -> Calibration:
        """The network has seen the rows, so none can be held out from it again. Its calibration
        moves as far as that of the model without it has.
        """
        own, then = self.calibration, self.reference or plain
        return replace(
            own,
            offset=own.offset + plain.offset - then.offset,
            even_offset=own.even_offset + plain.even_offset - then.even_offset,
            baseline_offset=plain.baseline_offset,
            temperature=own.temperature * plain.temperature / then.temperature,
            unseen_temperature=own.unseen_temperature
            * (plain.unseen_temperature / then.unseen_temperature),
            unknown_below=plain.unknown_below,
        )


def turned(vectors: Array, turn: Array) -> Array:
    return vectors @ turn if turn.size else vectors


def names_removed_classes(evidence: Evidence, trained: Trained | None) -> bool:
    """As earlier releases' models do."""
    others = set(trained.names if trained else ()) - {*evidence.names, NAMELESS}
    return any(evidence.removed.names) or bool(others)

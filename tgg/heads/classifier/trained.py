"""The part of a model that is trained, not computed: the network, and what it was trained with."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array
from tgg.core.data.rows import Rows
from tgg.core.evidence.names import NAMELESS
from tgg.core.space.whitening import Projection
from tgg.heads.classifier.recipe import Calibration
from tgg.paper.graph.class_graph import Neighbours

if TYPE_CHECKING:
    from tgg.paper.network.network import Network


@dataclass(frozen=True)
class Trained:
    """A network, with the whitening, class graph and dummies that it was trained with.

    `graph`, `dummies` and `drifts` go by the classes `names`. Dummies are offsets from their
    class's mean dummy, and a drift leads to that mean from the class's centre. `weight` is that of
    the network's term. `calibration` was measured with the network, and `reference` on the same
    rows without it, unless an earlier release trained it.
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
        turn, _ = scipy.linalg.orthogonal_procrustes(
            projection.matrix.astype(float), self.projection.matrix
        )
        return turn.astype(np.float32)

    def among(self, names: list[str]) -> "Trained":
        """Erase the name, the edges and the dummies of every class that is not in `names`."""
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
        """Replace the whitening that the network was trained in by this one, rotated onto its axes.
        Compared with the rows that are left, the old one would give away those that were removed.
        """
        matrix = turned(projection.matrix, self.turn_from(projection))
        return replace(self, projection=replace(projection, matrix=matrix))

    def calibrated(self, plain: Calibration) -> Calibration:
        """The network's calibration, moved as far as the `plain` one of the model without it has.
        It cannot be measured again, as the network has seen every row.
        """
        measured, then = self.calibration, self.reference or plain
        return replace(
            measured,
            offset=measured.offset + plain.offset - then.offset,
            even_offset=measured.even_offset + plain.even_offset - then.even_offset,
            baseline_offset=plain.baseline_offset,
            temperature=measured.temperature * plain.temperature / then.temperature,
            unseen_temperature=measured.unseen_temperature
            * (plain.unseen_temperature / then.unseen_temperature),
            unknown_below=plain.unknown_below,
        )


def turned(vectors: Array, turn: Array) -> Array:
    return vectors @ turn if turn.size else vectors

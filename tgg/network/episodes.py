"""Episodes: small zero-shot problems drawn from training rows and dummies (TGG 3.3.2)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tgg.base.settings import TrainSettings
from tgg.base.vectors import Array, class_means, unit
from tgg.graph.class_graph import Neighbours
from tgg.network.edges import Supports
from tgg.protocol.dataset import Rows
from tgg.space.prototypes import Prototypes, anchor_traits
from tgg.space.space import Space

PLAYING_UNSEEN = 0.2
DUMMY_QUERIES = 0.1


@dataclass(frozen=True)
class Episode:
    supports: Supports
    queries: Tensor
    labels: Tensor


def as_supports(prototypes: Prototypes, graph: Neighbours, device: torch.device) -> Supports:
    arrays = (prototypes.vectors, prototypes.doubt, prototypes.traits, graph.index, graph.weight)
    return Supports(*(torch.tensor(array, device=device) for array in arrays))


class Pool:
    """Rows to draw from by class."""

    def __init__(self, rows: Rows, classes: int) -> None:
        self.features = rows.features
        self.order = np.argsort(rows.labels, kind="stable")
        self.counts = np.bincount(rows.labels, minlength=classes)
        self.starts = self.counts.cumsum() - self.counts

    def draw(self, labels: Array, random: np.random.Generator) -> Array:
        return self.features[self.order[self.starts[labels] + random.integers(self.counts[labels])]]


class Episodes:
    def __init__(
        self,
        space: Space,
        dummies: Rows,
        prototypes: Prototypes,
        graph: Neighbours,
        settings: TrainSettings,
    ) -> None:
        self.space, self.prototypes, self.graph, self.settings = space, prototypes, graph, settings
        self.seen = space.fold.seen
        self.real = Pool(space.fold.train, len(self.seen))
        self.dummies = Pool(dummies, len(self.seen))
        dummy_means = class_means(dummies.features, dummies.labels, len(self.seen))
        self.points = space.geometry.anchors.scale(space.descriptions)
        self.means = np.where(self.seen[:, None], space.centres, dummy_means)

    def draw(self, random: np.random.Generator, device: torch.device) -> Episode:
        classes = self._classes(random)
        seen = np.flatnonzero(self.seen[classes])
        playing = seen[:0]
        if self.settings.anchor_errors:
            playing = random.permutation(seen)[: max(1, round(PLAYING_UNSEEN * len(seen)))]
        labels = self._labels(classes, playing, random)
        queries = self._rows(classes[labels], random)
        vectors = self._supports(classes, labels, queries, playing, random)
        doubt, traits = self.prototypes.doubt[classes], self.prototypes.traits[classes]
        if len(playing):
            # These classes get the anchors that they would have if unseen. The unseen classes'
            # anchors must forget them too, or they would draw those classes' rows.
            model, radius = self.space.geometry.anchors, self.space.geometry.radius
            unseen = np.flatnonzero(~self.seen[classes])
            anchors, variances = model.leave_out(
                (self.seen.cumsum() - 1)[classes[playing]], self.points[classes[unseen]]
            )
            moved = np.concatenate([playing, unseen])
            vectors[moved] += radius * unit(anchors) - self.space.centres[classes[moved]]
            doubt[moved], traits[moved] = 1, anchor_traits(model, anchors, variances)
        prototypes = Prototypes(unit(vectors), doubt, traits)
        return Episode(
            as_supports(prototypes, self._subgraph(classes, random), device),
            torch.as_tensor(unit(queries), device=device),
            torch.as_tensor(labels, device=device),
        )

    def _labels(self, classes: Array, playing: Array, random: np.random.Generator) -> Array:
        """The queries' classes. Those playing unseen get half of the real rows."""
        count, unseen = self.settings.queries, np.flatnonzero(~self.seen[classes])
        if not len(playing):
            return random.integers(len(classes), size=count)
        dummies = int(DUMMY_QUERIES * count) if len(unseen) else 0
        half = (count - dummies) // 2
        others = np.setdiff1d(np.flatnonzero(self.seen[classes]), playing)
        parts = [(unseen, dummies), (playing, half), (others, count - dummies - half)]
        return np.concatenate([random.choice(among, size) for among, size in parts])

    def _supports(
        self,
        classes: Array,
        labels: Array,
        queries: Array,
        playing: Array,
        random: np.random.Generator,
    ) -> Array:
        """The mean of a bag of each class's rows or dummies, or of all but the queries."""
        if self.settings.bag:
            bags = self._rows(np.repeat(classes, self.settings.bag), random)
            return bags.reshape(len(classes), self.settings.bag, -1).mean(axis=1)
        means = self.means[classes]
        counts = self.real.counts[classes].astype(np.float32)
        counts[playing] = 0
        share = np.where(counts > 1, 1 / np.maximum(counts - 1, 1), 0).astype(np.float32)
        asked = labels == np.arange(len(classes))[:, None]
        return means - (asked * share[:, None]) @ (queries - means[labels])

    def _classes(self, random: np.random.Generator) -> Array:
        """Seen classes with their neighbours, so that an episode is as crowded as the whole."""
        allowed = self.seen | self.settings.dummies
        if allowed.sum() <= self.settings.ways:
            return np.flatnonzero(allowed)
        starts = random.permutation(np.flatnonzero(self.seen))[: self.settings.ways]
        around = np.column_stack([starts, self.graph.index[starts]]).ravel()
        order = np.concatenate([starts[:2], around[allowed[around]]])
        first = np.sort(np.unique(order, return_index=True)[1])
        return np.sort(order[first[: self.settings.ways]])

    def _rows(self, labels: Array, random: np.random.Generator) -> Array:
        rows = np.empty((len(labels), self.real.features.shape[1]), np.float32)
        for pool, where in ((self.real, self.seen[labels]), (self.dummies, ~self.seen[labels])):
            rows[where] = pool.draw(labels[where], random)
        return rows

    def _subgraph(self, classes: Array, random: np.random.Generator) -> Neighbours:
        """The class graph within the episode, in the order in which neighbours are to be used."""
        position = np.full(len(self.seen), -1)
        position[classes] = np.arange(len(classes))
        index = position[self.graph.index[classes]]
        weight = self.graph.weight[classes] * (index >= 0)
        # Dividing by exponential noise samples without replacement, in proportion to weight.
        noise = random.exponential(size=weight.shape) if self.settings.sampling else 1
        order = np.argsort(-weight / noise, axis=1, kind="stable")
        return Neighbours(*(np.take_along_axis(a, order, 1) for a in (index.clip(min=0), weight)))

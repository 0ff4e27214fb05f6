"""Episodes: small zero-shot problems drawn from training rows and dummies (TGG 3.3.2)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tgg.core.base.settings import TrainSettings
from tgg.core.base.vectors import Array, class_means, largest, unit
from tgg.core.data.rows import Rows
from tgg.core.space.prototypes import Prototypes, anchor_traits
from tgg.core.space.space import Space
from tgg.paper.graph.class_graph import Neighbours, subgraph
from tgg.paper.network.edges import Supports
from tgg.paper.network.inference import as_supports
from tgg.paper.network.supports import Singles

SHARE_PLAYING_UNSEEN = 0.2
SHARE_OF_DUMMY_QUERIES = 0.1
SHARE_OF_QUERY_GROUPS = 0.3
# A class's rows are drawn from this many of them, taken anew for each episode.
ROWS_DRAWN_A_CLASS = 48


@dataclass(frozen=True)
class Episode:
    supports: Supports
    queries: Tensor
    labels: Tensor

    @property
    def seen(self) -> Tensor:
        """(classes,): false for a class that is unseen, or plays unseen."""
        return self.supports.doubt == 0


class Pool:
    """Rows to draw from by class."""

    def __init__(self, rows: Rows, classes: int) -> None:
        self.features = rows.features
        self.groups = np.unique(rows.groups, return_inverse=True)[1]
        self.order = np.argsort(rows.labels, kind="stable")
        self.counts = np.bincount(rows.labels, minlength=classes)
        self.starts = self.counts.cumsum() - self.counts

    def members(self, label: int, random: np.random.Generator) -> Array:
        count = self.counts[label]
        return self.order[
            self.starts[label] + random.choice(count, min(count, ROWS_DRAWN_A_CLASS), False)
        ]


class Episodes:
    """Draws N-way K-shot episodes. In one, no group of rows has both supports and queries."""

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
        self.means = np.where(self.seen[:, None], space.centres, dummy_means)
        # A class that plays unseen must not lend itself the spread of its rows.
        seen = np.flatnonzero(self.seen)
        lenders = np.flatnonzero(~self.seen) if len(dummies) else seen
        cosines = prototypes.vectors[seen] @ prototypes.vectors[lenders].T
        self.lenders = np.zeros(len(self.seen), np.int64)
        self.lenders[seen] = lenders[largest(cosines - 4 * (seen[:, None] == lenders), 1)[0][:, 0]]

    def draw(self, random: np.random.Generator, device: torch.device) -> Episode:
        classes = self._classes(random)
        seen = np.flatnonzero(self.seen[classes])
        playing = seen[:0]
        if self.settings.anchor_errors:
            playing = random.permutation(seen)[: max(1, round(SHARE_PLAYING_UNSEEN * len(seen)))]
        shown, asked = self._split(classes, playing, random)
        while not any(map(len, asked)):
            shown, asked = self._split(classes, playing, random)
        labels = self._query_labels(
            classes, playing, np.array([len(rows) > 0 for rows in asked]), random
        )
        picks = random.integers([len(asked[label]) for label in labels])
        queries = np.array([asked[label][at] for label, at in zip(labels, picks, strict=True)])
        once = np.unique(labels * ROWS_DRAWN_A_CLASS + picks, return_index=True)[1]
        vectors = self._prototypes(classes, shown, labels[once], queries[once], playing)
        doubt, traits = self.prototypes.doubt[classes], self.prototypes.traits[classes]
        radius = self.space.geometry.radius
        if len(playing):
            # These classes get the anchors that they would have if unseen. The unseen classes'
            # anchors must forget them too, or they would draw those classes' rows.
            model = self.space.geometry.anchors
            unseen = np.flatnonzero(~self.seen[classes])
            anchors, variances = model.leave_out(
                (self.seen.cumsum() - 1)[classes[playing]],
                *(c[classes[unseen]] for c in self.space.cues),
            )
            moved = np.concatenate([playing, unseen])
            shifts = radius * unit(anchors) - self.space.centres[classes[moved]]
            vectors[moved] += shifts
            for at, shift in zip(moved, shifts, strict=True):
                shown[at] = shown[at] + shift
            doubt[moved], traits[moved] = 1, anchor_traits(model, anchors, variances)
        shown = [rows[: self.settings.shots] for rows in shown]
        owners = np.repeat(np.arange(len(classes)), [len(rows) for rows in shown])
        singles = Singles(unit(np.concatenate(shown)), owners, np.full(len(owners), -1))
        prototypes = Prototypes(unit(vectors), doubt, traits)
        return Episode(
            as_supports(prototypes, singles, self._subgraph(classes, random), radius, device),
            torch.as_tensor(unit(queries), device=device),
            torch.as_tensor(labels, device=device),
        )

    def _split(
        self, classes: Array, playing: Array, random: np.random.Generator
    ) -> tuple[list[Array], list[Array]]:
        """For each class, the rows or dummies that may support it, and those that may be asked."""
        asking = random.random(self.real.groups.max() + 1) < SHARE_OF_QUERY_GROUPS
        most = max(self.settings.shots, self.settings.bag)
        shown, asked = [], []
        for at, label in enumerate(classes):
            pool = self.real if self.seen[label] else self.dummies
            members = pool.members(label, random)
            if at in playing:
                lender = self.lenders[label]
                lent = self.real if self.seen[lender] else self.dummies
                offsets = lent.features[lent.members(lender, random)[:most]] - self.means[lender]
                shown.append(self.means[label] + offsets)
                asked.append(pool.features[members])
                continue
            is_asked = np.arange(len(members)) >= most
            if self.seen[label]:
                is_asked = asking[pool.groups[members]]
            shown.append(pool.features[members[~is_asked][:most]])
            asked.append(pool.features[members[is_asked]])
        return shown, asked

    def _query_labels(
        self, classes: Array, playing: Array, askable: Array, random: np.random.Generator
    ) -> Array:
        """The queries' classes. Those playing unseen get half of the real rows."""
        count, seen = self.settings.queries, self.seen[classes]
        if not len(playing):
            return random.choice(np.flatnonzero(askable), count)
        unseen = np.flatnonzero(~seen & askable)
        dummies = int(SHARE_OF_DUMMY_QUERIES * count) if len(unseen) else 0
        others = np.setdiff1d(np.flatnonzero(seen & askable), playing)
        half = (count - dummies) // 2 if len(others) else 0
        parts = [(unseen, dummies), (others, half), (playing, count - dummies - half)]
        return np.concatenate([random.choice(among, size) for among, size in parts])

    def _prototypes(
        self, classes: Array, shown: list[Array], labels: Array, queries: Array, playing: Array
    ) -> Array:
        """The mean of a bag of each class's supports, or of all its rows but the queries."""
        means = self.means[classes]
        if bag := self.settings.bag:
            pairs = zip(shown, means, strict=True)
            return np.array(
                [rows[:bag].mean(axis=0) if len(rows) else mean for rows, mean in pairs]
            )
        counts = self.real.counts[classes].astype(np.float32)
        counts[playing] = 0
        asked = labels == np.arange(len(classes))[:, None]
        left = counts - asked.sum(axis=1)
        share = np.where(left > 0, 1 / np.maximum(left, 1), 0).astype(np.float32)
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

    def _subgraph(self, classes: Array, random: np.random.Generator) -> Neighbours:
        """The class graph within the episode, in the order in which neighbours are to be used."""
        index, weight = vars(subgraph(self.graph, classes)).values()
        # Dividing by exponential noise samples without replacement, in proportion to weight.
        noise = random.exponential(size=weight.shape) if self.settings.sampling else 1
        order = np.argsort(-weight / noise, axis=1, kind="stable")
        return Neighbours(*(np.take_along_axis(a, order, 1) for a in (index, weight)))

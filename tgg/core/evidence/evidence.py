"""A model's classes, labelled rows and pile, as a value. The order of changes leaves no mark."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tgg.core.base import limits
from tgg.core.base.digests import number_digests
from tgg.core.base.vectors import Array, positions, ranks_in_class
from tgg.core.data.dataset import Dataset
from tgg.core.data.folds import FEWEST_SEEN_CLASSES, Fold
from tgg.core.data.rows import NO_CLASS, UNLABELLED, Origin, Rows
from tgg.core.evidence.finding import RowFinder
from tgg.core.evidence.moments import Moments, moments_of
from tgg.core.evidence.names import nameless, refilled
from tgg.core.evidence.origins import FROM_PILE, Origins

MOST_KEPT_ROWS = 8_192
# With fewer rows, a class leans on its anchor, which outside a shared space only others can teach.
SELF_RELIANT_ROWS = 10
# The mean and scatter of fewer rows, or of fewer groups of them, come too near to giving a row.
FEWEST_POOLED_ROWS, FEWEST_POOLED_GROUPS = 10, 4
LEAST_SHARE_OF_A_SAMPLE = 0.8


@dataclass(frozen=True)
class PooledRows:
    """The labelled rows that a model does not keep, as their `moments`, `digests` and `labels`.

    The moments are of the classes, and after them of the removed ones. `grouped` says whether any
    of these rows had a group. With several labels a row nothing is learned from them, so they are
    unlabelled here and in no moments.
    """

    moments: Moments
    digests: Array
    labels: Array
    grouped: bool = False


@dataclass(frozen=True)
class Evidence:
    """All that a model has been told. `dataset` has the classes, the pile and the kept rows: all,
    or a fair sample of every class. The `rest` are pooled.

    `new` marks the classes that had no rows when the model was fitted. `corrections` are rows that
    it must get right, newest first. `removed` has the classes of which something is left, without
    their names.
    """

    dataset: Dataset
    new: Array
    corrections: Rows
    rest: PooledRows
    removed: Dataset
    origins: Origins = field(default_factory=Origins)

    @property
    def kept(self) -> Rows:
        return self.dataset.train

    @property
    def pile(self) -> Rows:
        return self.dataset.pile or self.kept.take(slice(0))

    @property
    def names(self) -> list[str]:
        return self.dataset.names

    @cached_property
    def counts(self) -> Array:
        """Each class's rows, kept or not."""
        return self.dataset.counts + self.rest.moments.counts[: len(self.names)]

    @property
    def size(self) -> int:
        """How many labelled rows there are, kept or not."""
        return len(self.kept) + int(self.rest.moments.counts[: len(self.names)].sum())

    @property
    def inner(self) -> int:
        return self.dataset.info.encoding.inner

    @cached_property
    def find(self) -> RowFinder:
        return RowFinder(self.kept, self.dataset.info.encoding.extra)

    @cached_property
    def everything(self) -> Dataset:
        """The data set with the removed classes after the others."""
        return self.dataset.with_classes(self.removed)

    @property
    def teachers(self) -> int:
        """How many classes have both rows and a description, and so show what descriptions mean."""
        with_rows = self.everything.seen | (self.rest.moments.counts > 0)
        return int((with_rows & self.everything.described).sum())

    @property
    def has_anchors(self) -> bool:
        """Whether a description alone can stand for a class."""
        taught = self.dataset.info.encoding.describes and self.teachers >= FEWEST_SEEN_CLASSES
        return self.dataset.named is not None or taught

    @property
    def moments(self) -> Moments:
        return self.moments_of(self.kept).plus(self.rest.moments)

    @cached_property
    def _labels_and_origins(self) -> tuple[Array, Array]:
        """Of the labelled rows, kept or not."""
        digests = np.append(self.kept.digests, self.rest.digests)
        origins = self.origins.of(digests, int((self.pile.labels == UNLABELLED).sum()))
        return np.append(self.kept.labels, self.rest.labels), origins

    @property
    def random_counts(self) -> Array:
        """Each class's rows among those that were drawn at random."""
        labels, origins = self._labels_and_origins
        return np.bincount(labels[origins == Origin.RANDOM], minlength=len(self.names))

    @property
    def is_random(self) -> bool:
        """Whether the labelled rows are a fair sample of those to come, and of most classes."""
        shares = (self.share_from(Origin.RANDOM), float(np.mean(self.counts > 0)))
        return bool(min(shares) >= LEAST_SHARE_OF_A_SAMPLE)

    @property
    def is_picked(self) -> bool:
        """Whether so many labelled rows were picked that they are harder than those to come."""
        return self.share_from(Origin.PICKED) > 1 - LEAST_SHARE_OF_A_SAMPLE

    def share_from(self, origin: Origin) -> float:
        return float((self._labels_and_origins[1] == origin).sum() / max(1, self.size))

    def noting(self, rows: Rows, origins: Array | int) -> "Evidence":
        """Note how the labelled ones of these rows were come by, before they leave the pile."""
        ways = np.where(self._find_in_pile(rows) >= 0, FROM_PILE, origins)[rows.labels >= 0]
        return replace(self, origins=self.origins.noting(rows.digests[rows.labels >= 0], ways))

    def without_lone_words(self) -> "Evidence":
        """Erase each word that only one row has. It teaches nothing, and may be someone's name."""
        if not (width := self.dataset.info.encoding.words):
            return self
        rows = [
            part.features[np.unique(part.digests, True)[1], -width:]
            for part in (self.kept, self.pile)
        ]
        words, counts = np.unique(
            np.concatenate([part[part > 0] for part in rows]), return_counts=True
        )

        def erased(part: Rows) -> Rows:
            given = part.features[:, -width:]
            is_lone = given != 0
            is_lone[is_lone] = ~np.isin(given[is_lone], words[counts > 1])
            left = np.sort(np.where(is_lone, 0, given), axis=1)[:, ::-1]
            return (
                replace(part, features=np.hstack([part.features[:, :-width], left]))
                if is_lone.any()
                else part
            )

        dataset = replace(self.dataset, train=erased(self.kept), pile=erased(self.pile) or None)
        return replace(self, dataset=dataset, corrections=erased(self.corrections))

    def labels_of(self, rows: Rows) -> Array:
        """The label that each row has here, or -1."""
        kept, rest = self.find(rows), positions(rows.digests, self.rest.digests)
        labels = np.append(self.rest.labels, -1)[rest]
        return np.where(kept < 0, labels, np.append(self.kept.labels, -1)[kept])

    def answers(self, rows: Rows) -> list[list[int] | None]:
        """The classes that each row has here: none for a row of no class, None for no answer."""
        outside = self.find.among(self.pile.take(self.pile.labels == NO_CLASS))(rows) >= 0
        found: list[list[int] | None] = [[] if is_outside else None for is_outside in outside]
        for row, (place, label) in enumerate(
            zip(self.find(rows), self.labels_of(rows), strict=True)
        ):
            if label >= 0:
                found[row] = self.kept.classes_of(place) if place >= 0 else [int(label)]
        return found

    def counts_among(self, rows: Rows) -> Array:
        """How many of these rows each class has here, whatever labels they come with."""
        kept, classes = self.find(rows), len(self.names)
        rest = self.rest.labels[np.isin(self.rest.digests, rows.digests)]
        in_rest = np.bincount(rest[rest >= 0], minlength=classes)
        return self.kept.take(np.unique(kept[kept >= 0])).counts(classes) + in_rest

    def has_met(self, rows: Rows) -> Array:
        """Whether each row is here, with a label or in the pile, or has a labelled row's group."""
        labelled = (self.labels_of(rows) >= 0) | np.isin(rows.groups, self.kept.groups)
        return labelled | (self._find_in_pile(rows) >= 0)

    @cached_property
    def _find_in_pile(self) -> RowFinder:
        return self.find.among(self.pile)

    def with_rows(self, rows: Rows) -> "Evidence":
        """Add labelled rows. One that is here is replaced, but keeps a group if it brings none."""
        places = self.find(rows)
        inherits = (places >= 0) & (rows.groups == rows.digests)
        groups = np.where(inherits, np.append(self.kept.groups, 0)[places], rows.groups)
        others = self.without_rows(rows)
        return others.keeping(others.kept.joined(replace(rows, groups=groups)))

    def without_rows(self, rows: Rows) -> "Evidence":
        """Take rows out, whatever their labels were, and from the pile too."""
        rest = self.rest
        if (told := (again := positions(rest.digests, rows.digests)) >= 0).any():
            before = replace(rows.take(again[told]), labels=rest.labels[told])
            moments = rest.moments.plus(self.moments_of(before.take(before.labels >= 0)), -1)
            rest = PooledRows(moments, rest.digests[~told], rest.labels[~told], rest.grouped)
        kept = _without(self.kept, self.find(rows))
        pile, corrections = (
            _without(part, self.find.among(part)(rows)) for part in (self.pile, self.corrections)
        )
        dataset = replace(self.dataset, train=kept, pile=pile or None)
        return replace(self, dataset=dataset, rest=rest, corrections=corrections)

    def with_pile(self, rows: Rows) -> "Evidence":
        """Add rows to the pile. One of no class loses its label; an unlabelled one never does."""
        outside = rows.labels == NO_CLASS
        others = self.without_rows(rows.take(outside))
        rows = rows.take(outside | (others.labels_of(rows) < 0))
        new = rows.take(others.find.among(others.pile)(rows) < 0)
        pile = _sampled(others.pile.joined(new), limits.PILE_ROWS)
        return replace(others, dataset=replace(others.dataset, pile=with_text_ids(pile) or None))

    def keeping(self, rows: Rows) -> "Evidence":
        """Make these the kept rows. Past the most, each class keeps as many as it can, by digest,
        and the others are pooled.
        """
        order = np.lexsort([rows.digests, ranks_in_class(rows.labels, rows.digests)])
        stay, rest = order[:MOST_KEPT_ROWS], self.rest
        if len(spilt := rows.take(order[MOST_KEPT_ROWS:])):
            rest = PooledRows(
                rest.moments.plus(self.moments_of(spilt)),
                np.concatenate([rest.digests, spilt.digests]),
                np.concatenate([rest.labels, spilt.labels]),
                rest.grouped or bool((spilt.groups != spilt.digests).any()),
            )
        kept = with_text_ids(rows.take(stay))
        return replace(self, dataset=replace(self.dataset, train=kept), rest=rest)

    def with_classes(self, classes: Dataset) -> "Evidence":
        """Take on `classes`, which has these classes, perhaps described anew, and then any more.
        One that is described as a removed class was does not inherit that one's mean.
        """
        old, more = len(self.names), len(classes.names) - len(self.names)
        newcomers = number_digests(classes.descriptions[old:])
        is_back = np.isin(number_digests(self.removed.descriptions), newcomers)
        places = np.where(is_back, -1, old + np.arange(len(is_back)))
        moments = self.rest.moments.take(np.r_[:old, np.full(more, -1), places])
        descriptions = np.where(is_back[:, None], np.nan, self.removed.descriptions)
        return Evidence(
            replace(classes, train=self.kept, pile=self.dataset.pile),
            np.append(self.new, np.ones(more, bool)),
            self.corrections,
            replace(self.rest, moments=moments),
            replace(self.removed, descriptions=descriptions),
            self.origins,
        )

    def with_rows_moved(self, old: int, new: int) -> "Evidence":
        """Give every row of class `old`, kept or pooled, to class `new`."""
        rest, order = self.rest, np.arange(len(self.rest.moments.counts))
        leaving = rest.moments.take(np.where(order == new, old, -1)).without_scatter()
        moments = rest.moments.take(np.where(order == old, -1, order)).plus(leaving)
        is_new = self.new.copy()
        is_new[new] &= self.new[old]
        return replace(
            self,
            dataset=replace(self.dataset, train=self.kept.moved(old, new)),
            new=is_new,
            corrections=self.corrections.moved(old, new),
            rest=replace(
                rest, moments=moments, labels=np.where(rest.labels == old, new, rest.labels)
            ),
        )

    def without_classes(self, labels: Array, may_teach: bool = True) -> "Evidence":
        """Remove classes. One's description, mean and scatter stay if they give away no row, and
        other classes' anchors could not be learned without them, as outside a shared space.
        """
        count, moments, known = len(self.names), self.rest.moments, self.dataset.described
        left = np.setdiff1d(np.arange(count), labels)
        needed = may_teach and (known & (self.counts < SELF_RELIANT_ROWS))[left].any()
        able = known & self._safe_to_pool() & self.needs_teachers
        teach = np.intersect1d(labels, np.flatnonzero(able & needed))
        traced = np.union1d(teach, np.intersect1d(labels, np.flatnonzero(moments.counts)))
        moments = moments.plus(self.moments_of(self.kept.take(np.isin(self.kept.labels, teach))))
        teaches = np.isin(traced, teach)
        order = np.r_[left, count : len(moments.counts), np.where(teaches, traced, -1)]
        removed = self.removed.with_classes(nameless(self.dataset.among(traced), teaches))
        smaller = self._among(left, moments.take(order))
        origins = self.origins.among(np.append(smaller.kept.digests, smaller.rest.digests))
        return replace(smaller, dataset=refilled(smaller.dataset), removed=removed, origins=origins)

    @property
    def needs_teachers(self) -> bool:
        """Whether only classes with rows can show what a description means."""
        return self.dataset.named is None and self.dataset.info.encoding.describes

    def _safe_to_pool(self) -> Array:
        """Which classes have so many distinct rows and groups that their sums give none away."""
        count, kept = len(self.names), self.kept
        rest = self.rest.moments.counts[:count]

        def distinct(keys: Array) -> Array:
            labels = np.unique(np.column_stack([kept.labels, keys]), axis=0)[:, 0]
            return np.bincount(labels, minlength=count)

        rows, groups = distinct(kept.digests), distinct(kept.groups)
        groups += rest * (not self.rest.grouped)
        return (rows + rest >= FEWEST_POOLED_ROWS) & (groups >= FEWEST_POOLED_GROUPS)

    def forgetting(self) -> "Evidence":
        """Erase what is left of removed classes. Their part of the pooled scatter cannot be told
        from the others', so all of that goes.
        """
        if not self.removed.names:
            return self
        moments = self.rest.moments.take(np.arange(len(self.names))).without_scatter()
        removed = self.removed.among(np.empty(0, int))
        return replace(self, rest=replace(self.rest, moments=moments), removed=removed)

    def of_kept_rows(self) -> "Evidence":
        """The evidence without the pooled rows, for a model that is to be scored on those."""
        return replace(evidence_of(self.dataset), new=self.new, origins=self.origins)

    def within(self, fold: Fold) -> "Evidence":
        """The evidence without the fold's held rows, for a model that is to be scored on those."""
        # The rest may share their groups with held rows, and the scatter has every class in it.
        usable = np.where(fold.seen & (not self.rest.grouped), fold.classes, -1)
        among = self._among(fold.classes, self.rest.moments.take(usable).without_scatter())
        kept = among.kept.take(np.isin(among.kept.digests, fold.train.digests))
        pile = self.pile.take(~np.isin(self.pile.groups, fold.held.groups))
        empty = evidence_of(replace(among.dataset, train=kept, pile=pile or None))
        rest = replace(empty.rest, moments=among.rest.moments)
        return replace(empty, rest=rest, origins=self.origins)

    def _among(self, classes: Array, moments: Moments) -> "Evidence":
        rest, stays = self.rest, np.isin(self.rest.labels, classes)
        labels = np.searchsorted(classes, rest.labels[stays])
        return Evidence(
            replace(self.dataset.among(classes), pile=self.dataset.pile),
            self.new[classes],
            self.corrections.among(classes),
            PooledRows(moments, rest.digests[stays], labels, rest.grouped),
            self.removed,
            self.origins,
        )

    def moments_of(self, rows: Rows) -> Moments:
        classes, dataset = len(self.rest.moments.counts), self.dataset
        return moments_of(dataset.without_inner(rows), classes, dataset.named is not None)


def evidence_of(dataset: Dataset) -> Evidence:
    """The evidence of a data set, with every row kept, however many."""
    none = dataset.train.take(slice(0))
    moments = moments_of(dataset.without_inner(none), len(dataset.names), False)
    rest = PooledRows(moments, none.digests, none.labels)
    return Evidence(dataset, ~dataset.seen, none, rest, dataset.among(none.labels))


def _sampled(pile: Rows, most: int) -> Rows:
    """Each row once, and at most so many: first those of no class, then by digest."""
    order = np.lexsort([pile.digests, pile.labels])
    return pile.take(order[np.sort(np.unique(pile.digests[order], True)[1])[:most]])


def _without(old: Rows, places: Array) -> Rows:
    gone = np.isin(old.digests, old.digests[places[places >= 0]])
    return old.take(~gone) if gone.any() else old


def with_text_ids(rows: Rows) -> Rows:
    return replace(rows, ids=np.array(list(map(str, rows.ids.tolist())), object))

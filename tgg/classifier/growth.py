"""Teaching a model more classes and rows, or dropping some."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tgg.base import limits
from tgg.base.errors import TggError
from tgg.base.vectors import Array, blocks
from tgg.classifier import assembly, first_format, single_rows
from tgg.classifier.classifier import Classifier
from tgg.classifier.stock import Stock, refitted, retuned, stock_of, with_rows
from tgg.graph.class_graph import subgraph
from tgg.protocol.dataset import Rows
from tgg.space.names import Described
from tgg.space.prototypes import Prototypes

# A corrected row's class leads by this many temperatures.
CORRECTION_LEAD = 2.0


@dataclass(frozen=True)
class Lesson:
    """`classes` is their number afterwards, and `rows` are raw.

    With `insist`, a row that the model would still get wrong is corrected on its own.
    """

    classes: int
    descriptions: Mapping[int, Array] = field(default_factory=dict)
    named: Mapping[int, Array] = field(default_factory=dict)
    rows: Rows | None = None
    insist: bool = True


def taught(classifier: Classifier, lesson: Lesson) -> Classifier:
    """A row that the model already keeps replaces its copy, so a label can be put right."""
    if not classifier.recipe:
        return _taught_singly(classifier, lesson)
    old, more = stock_of(classifier), lesson.classes - len(classifier.counts)

    def longer(array: Array, blank: float = 0, given: Mapping[int, Array] | None = None) -> Array:
        array = np.concatenate([array, np.full((more, *array.shape[1:]), blank, array.dtype)])
        for label, vector in given.items() if given and array.size else ():
            array[label] = vector
        return array

    descriptions = longer(old.described.descriptions, np.nan, lesson.descriptions)
    named = longer(old.described.named, np.nan, lesson.named)
    described = Described(descriptions, named, old.described.blended)
    stock = Stock(described, old.kept, old.taught, longer(old.counts), longer(old.sums))
    if lesson.rows is not None and len(lesson.rows):
        stock = with_rows(stock, classifier, lesson.rows, lesson.insist)
    if not (described.known | (stock.counts > 0)).all():
        raise TggError(
            "these examples are all the rows of another class, which has no description and would "
            "be left with nothing. Remove that class first."
        )
    limits.check(
        "the model", "classes with rows", int((stock.counts > 0).sum()), limits.SEEN_CLASSES
    )
    grown = retuned(classifier, stock) or refitted(classifier, stock)
    added = longer(classifier.unseen if lesson.insist else classifier.known.added, 1)
    return _corrected(assembly.with_known(grown, added=added, taught=stock.taught))


def without(classifier: Classifier, labels: Array) -> Classifier:
    """Drop classes, and their rows. The others keep their order."""
    known, kept = classifier.known, classifier.kept
    left = np.setdiff1d(np.arange(len(known.counts)), labels)
    known = replace(
        known,
        prototypes=Prototypes(*(part[left] for part in vars(known.prototypes).values())),
        graph=subgraph(known.graph, left),
        **{
            name: getattr(known, name)[left]
            for name in ("descriptions", "counts", "mass", "named", "sums", "votes", "added")
            if len(getattr(known, name))
        },
    )
    if not classifier.recipe:
        return replace(classifier, known=known)
    stays, lent = np.isin(kept.labels, left), np.isin(known.dummy_labels, left)
    smaller = replace(
        classifier,
        kept=replace(kept.take(stays), labels=np.searchsorted(left, kept.labels[stays])),
        known=replace(
            known,
            taught=known.taught[stays],
            dummies=known.dummies[lent],
            dummy_labels=np.searchsorted(left, known.dummy_labels[lent]),
        ),
    )
    return _corrected(assembly.with_single_rows(smaller))


def _corrected(classifier: Classifier) -> Classifier:
    """Lift each taught row that would still go to another class."""
    marked = np.flatnonzero(classifier.known.taught)
    if not len(marked):
        return classifier
    everyone, kept = np.arange(len(classifier.counts)), classifier.kept
    boosts, reaches = np.zeros(len(kept), np.float32), np.ones(len(kept), np.float32)
    for block in blocks(len(marked), len(everyone)):
        own = marked[block]
        logits = classifier.logits(kept.features[own], everyone)
        behind = logits.max(axis=1) - logits[np.arange(len(own)), kept.labels[own]]
        boosts[own] = (behind > 0) * (behind + CORRECTION_LEAD) * classifier.temperature(everyone)
    if (wrong := boosts > 0).any():
        reaches[wrong] = single_rows.reaches_of(classifier.rows.take(wrong), classifier.rows)
    found = replace(classifier.known.single_rows, boosts=boosts, reaches=reaches)
    return assembly.with_known(classifier, single_rows=found)


def _taught_singly(classifier: Classifier, lesson: Lesson) -> Classifier:
    known, rows = classifier.known, lesson.rows or classifier.kept
    for label in sorted({*lesson.descriptions, *rows.labels.tolist()}):
        own = rows.features[rows.labels == label]
        examples = classifier.project(own) if len(own) else None
        known = first_format.with_class(known, label, lesson.descriptions.get(label), examples)
    return replace(classifier, known=known)

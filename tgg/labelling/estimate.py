"""How accurate today's model is on its pile, and how that grew with the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.labelling.entries import Entries, lessons_in, rows_of
from tgg.model.picking.picking import RANDOM
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import LEARNED, PICKED, Samples, class_finder
from tgg.score.measures.trust import interval

FEWEST_ROWS_FOR_AN_ESTIMATE = 5
# Each part of the random rows is judged by a model without it. Earlier points have fewer parts.
PARTS, PARTS_EARLIER, EARLIER_SHARES = 6, 2, (0.75, 0.5, 0.25)
MOST_ROWS_FOR_A_CURVE = 3_000  # Each point is a build, which is slow for a larger model.


@dataclass(frozen=True)
class Estimate:
    """Accuracy on the pile in percent, with a 95% interval, from so many `rows` drawn at random.

    It is of the model with the first so many `labels`.
    """

    accuracy: float
    low: float
    high: float
    rows: int
    labels: int


def estimates(classifier: Classifier, entries: Entries, no_rows: Samples) -> Iterator[Estimate]:
    """Of today's model, and then of earlier ones. The same rows judge them all."""
    head, find = head_for(classifier.encoding), class_finder(classifier.names)
    learned = [e for e in lessons_in(entries).values() if e.label == e.cells[LEARNED]]
    truth = [set(map(find, head.targets.names(entry.label, find))) for entry in learned]
    # Where a row must get one class, a row of none says nothing of accuracy.
    counts = [bool(classes) or not head.targets.exclusive for classes in truth]
    drawn = np.flatnonzero(np.logical_and([e.cells[PICKED] == RANDOM for e in learned], counts))
    if len(drawn) < FEWEST_ROWS_FOR_AN_ESTIMATE:
        return
    rows = unlabelled_rows(rows_of(learned, no_rows))

    def judged(labels: int, parts: int) -> Estimate | None:
        right: list[bool] = []
        for part in filter(len, (drawn[at::parts] for at in range(parts))):
            withheld = rows.take(np.union1d(part, np.arange(labels, len(rows))))
            if (answers := head.answers_without(classifier, withheld, rows.take(part))) is None:
                return None
            right += [set(found) == truth[row] for found, row in zip(answers, part, strict=True)]
        return estimated(right, labels)

    shares = EARLIER_SHARES if classifier.evidence.size <= MOST_ROWS_FOR_A_CURVE else ()
    if today := judged(len(rows), PARTS):
        yield today
        yield from filter(None, (judged(int(share * len(rows)), PARTS_EARLIER) for share in shares))


def estimated(right: Sequence[bool], labels: int) -> Estimate:
    low, high = interval(float(np.mean(right)), len(right))
    return Estimate(100 * float(np.mean(right)), low, high, len(right), labels)

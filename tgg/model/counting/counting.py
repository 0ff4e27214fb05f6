"""One pass over the rows, and then the shares of all of them and of each part."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError, many, some
from tgg.core.base.progress import progress
from tgg.core.base.vectors import Array, blocks
from tgg.core.data.rows import NONE
from tgg.core.writing.privacy import barriers_of
from tgg.encoders.encoders import Runtime
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.model.counting.checked import Checked
from tgg.model.counting.examples import (
    MOST_STRANGE_ROWS,
    MOST_USUAL_ROWS,
    Reservoir,
    Typical,
    alike_among,
)
from tgg.model.counting.parts import PERIODS, Parts, parts_of
from tgg.model.counting.tally import Sums, Tally
from tgg.read.samples.inputs import read_samples
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import Samples, class_finder
from tgg.score.counts import Counts
from tgg.score.measures import shares
from tgg.score.measures.shares import FEWEST_CHECKED_ROWS, Line, Shares
from tgg.score.pages.count_page import Counted, Part, StrangeGroup
from tgg.score.scores import context_of

# A fair sample's mean probability for some class is almost never so many standard errors out.
MOST_STANDARD_ERRORS = 5


@dataclass(frozen=True)
class Sample:
    """The checked rows' classes and probabilities, and the number of each one's part."""

    truth: Array
    said: Array
    values: Array


class Walk:
    """All that is kept of the rows as they pass."""

    def __init__(self, classifier: Classifier, checked: Checked | None, column: str) -> None:
        self.tally, self.typical = Tally(len(classifier.names) + 1, column), Typical()
        self.strange, self.usual = Reservoir(MOST_STRANGE_ROWS), Reservoir(MOST_USUAL_ROWS)
        self._classifier, self._checked = classifier, checked

    def see(self, batch: Samples) -> None:
        classifier = self._classifier
        said, given, is_strange = head_for(classifier.encoding).for_counting(
            classifier, batch.features
        )
        answers = classifier.evidence.answers(unlabelled_rows(batch))
        learned = np.array([answer is not None for answer in answers])
        for row in np.flatnonzero(learned):
            given[row] = False
            given[row, answers[row] or -1] = True
        values = self.tally.numbers(batch.strata or [""] * len(batch))
        self.tally.add(values, learned, given, said)
        if self._checked:
            self._checked.see(batch, said, values, learned)
        self.typical.see(batch, given, said)
        vectors, is_strange = (
            classifier.encoding.last_vectors(batch.features),
            np.where(learned, given[:, -1], is_strange),
        )
        self.strange.see(batch, vectors, values, np.flatnonzero(is_strange))
        self.usual.see(batch, vectors, said.argmax(axis=1), np.arange(len(batch)))


def count(
    classifier: Classifier,
    runtime: Runtime,
    source: Any,
    checked_source: Any,
    by: str | None,
    period: str | None,
    model: Path | None,
) -> Counts:
    if period and not (by and period in PERIODS):
        raise TggError("--period is week or month, and needs --by with a column of dates.")
    context = context_of(classifier.encoding, runtime, source, model)
    place = context.names["input"]
    checked = None if checked_source is None else Checked(checked_source, classifier, runtime)
    walk, blanks = Walk(classifier, checked, column := f'{place}, column "{by}"'), 0
    encoding = classifier.encoding.read_with(classifier.encoding.reading.but(by=by or ""))
    with classifier.sharing_cores(), progress(None, "counting", unit=" rows") as bar:
        for batch in read_samples(source, encoding, runtime):
            if by and len(batch) and not batch.strata:
                raise TggError(
                    f'{place}: it has no column "{by}". Give a table, or for files --by folder.'
                )
            blanks += len(batch) - len(filled := batch.filled)
            for block in blocks(len(filled), len(classifier.names)):
                walk.see(batch.take(filled[block]))
            bar.update(len(batch))
    if not walk.tally.values:
        raise TggError(f"{place}: there is no row to count. Give some.")
    names = [*classifier.names, NONE if class_finder(classifier.names)(NONE) is None else "(none)"]
    notes = [f"{many(blanks, 'blank row')} are not counted."] * bool(blanks)
    parts = parts_of(list(walk.tally.values), period, column)
    part_of, sample = np.array(parts.of), None
    sums = walk.tally.sums.gathered(part_of, len(parts.names))
    whole = sums.gathered(np.zeros(len(parts.names), int), 1)
    if checked:
        usable, more = checked.usable(place)
        sample = Sample(
            checked.truth[usable], checked.said[usable], part_of[checked.values[usable]]
        )
        names, notes = names + checked.new_names, notes + more + _doubts(sample, whole, checked)
    estimate = _Estimator(len(names), head_for(encoding).targets.exclusive, sample)
    counted = Counted(
        names=names,
        no_class=len(classifier.names),
        whole=estimate("", whole, 0, None),
        parts=[estimate(name, sums, at, at) for at, name in enumerate(parts.names) if by],
        by=by or "",
        periods=parts.periods,
        period=parts.period,
        typical=walk.typical.of,
        groups=_strange_groups(walk, parts),
        notes=notes,
    )
    return Counts(counted, context, barriers_of(source, checked_source))


@dataclass(frozen=True)
class _Estimator:
    """Learned rows count by their labels. The sample speaks for the others."""

    columns: int
    exclusive: bool
    sample: Sample | None

    def __call__(self, name: str, sums: Sums, at: int, part: int | None) -> Part:
        rows, others = int(sums.rows[at, 0]), int(sums.rows[at, 0] - sums.learned[at, 0])
        known, answered = (self._widened(array[at], 0) for array in (sums.known, sums.answered))
        found, checked = shares.unchecked_shares(answered / max(others, 1)), 0
        if sample := self.sample:
            inside = np.full(len(sample.values), True) if part is None else sample.values == part
            said, checked = self._widened(sample.said, 1), int(inside.sum())
            mean_said = self._widened(sums.said[at], 1) / max(others, 1)
            if checked >= min(FEWEST_CHECKED_ROWS, others) > 0:
                found = shares.checked_shares(sample.truth[inside], said[inside], mean_said, others)
            elif (
                len(said) >= FEWEST_CHECKED_ROWS
            ):  # The whole sample's correction is the best guess.
                found = shares.unchecked_shares(Line.fit(sample.truth, said)(mean_said))
            found = shares.summing_to_one(found) if self.exclusive else found
        found = Shares(*((known + others * end) / rows for end in found))
        return Part(name, rows, checked, known + answered, found)

    def _widened(self, array: Array, of_no_class: int) -> Array:
        """A class that only the sample has is likeliest where the model sees no class."""
        more = np.repeat(of_no_class * array[..., -1:], self.columns - array.shape[-1], axis=-1)
        return np.concatenate([array, more], axis=-1)


def _doubts(sample: Sample, whole: Sums, checked: Checked) -> list[str]:
    notes, rows = [], len(sample.said)
    mean = whole.said[0] / (whole.rows[0] - whole.learned[0])
    spread = np.sqrt((mean * (1 - mean) + 1 / rows) / rows)
    if (np.abs(sample.said.mean(axis=0) - mean) > MOST_STANDARD_ERRORS * spread).any():
        notes.append(
            "The model's answers for the sample are unlike those for all rows. If it was not drawn "
            "at random, the intervals do not hold."
        )
    if checked.new_names:
        notes.append(f"The sample has labels that the model lacks: {some(checked.new_names)}.")
    return notes


def _strange_groups(walk: Walk, parts: Parts) -> list[StrangeGroup]:
    part_of = np.array(parts.of)
    return [
        StrangeGroup(
            group.examples,
            [parts.names[at] for at in part_of[group.values]],
            np.bincount(part_of[group.values], minlength=len(parts.names)),
            group.weight,
        )
        for group in alike_among(walk.strange, walk.usual)
    ]

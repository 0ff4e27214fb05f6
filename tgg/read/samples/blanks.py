"""Whether the blanks of a `labels` column mean "none of them", or that nobody has answered.

Rows that have no label are unlike the labelled ones. Rows that nobody looked at are like them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from tgg.core.base.errors import TggError, many
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.core.data.mixture import share_like_labelled
from tgg.core.data.rows import NONE, Rows
from tgg.read.samples.labels import BLANK, NO_LABELS, UNANSWERED, marks_of, names_in
from tgg.read.samples.samples import Samples, class_finder

# Of the blank rows, and of the labelled ones.
FEWEST_ROWS_JUDGED, MOST_ROWS_JUDGED = 5, 1_000
# Fewer blanks show what they are only beside many labelled rows, and are never refused.
FEWEST_BLANKS_REFUSED, FEWEST_LABELLED_FOR_FEW_BLANKS = 10, 30
# Of the blank rows, the share that looks labelled: its estimate, and the low end of its interval.
SHARE_FOR_UNANSWERED, LOW_SHARE_FOR_UNANSWERED, LOW_SHARE_FOR_DOUBT = 0.5, 0.3, 0.2
# Such blanks for each labelled row. Fewer do no more harm than a labeller's slips. So many would
# teach that labels are often withheld, however many true blanks surround them.
RATIO_FOR_HARMLESS, LOW_RATIO_FOR_DOUBT = 0.05, 2 / 3
Meaning = Literal["none", "in doubt", "unanswered"]
# The features and the cell of some rows, by their digests.
RowSample = dict[int, tuple[Array, str]]


class Blanks:
    """Judges blank labels, from a fair sample of the encoded batches that it is shown.

    `known` are other rows with labels, such as a model's. `what` names the rows in messages.
    """

    def __init__(self, encoding: Encoding, known: Rows | None = None, what: str = "row") -> None:
        self._encoding, self._known, self._what = encoding, known, what
        self._blank: RowSample = {}
        self._labelled: RowSample = {}
        self._blank_count, self._labelled_count, self._says_none = 0, 0, False

    def see(self, samples: Samples) -> None:
        if not samples.several:
            return
        features = self._encoding.last_vectors(samples.features)
        cells, digests = np.array(samples.labels, object), samples.row_digests()
        is_blank, is_labelled = cells == BLANK, ~np.isin(cells, (BLANK, NO_LABELS, ""))
        self._blank_count += int(is_blank.sum())
        self._labelled_count += int(is_labelled.sum())
        self._says_none |= NO_LABELS in samples.labels
        for sample, wanted in ((self._blank, is_blank), (self._labelled, is_labelled)):
            for row in np.flatnonzero(wanted)[_draw(digests[wanted])]:
                sample[digests[row]] = features[row].copy(), cells[row]
            for digest in sorted(sample)[MOST_ROWS_JUDGED:]:
                del sample[digest]

    def are_unanswered(self, place: object) -> bool:
        """Whether the blanks seen are no answers. Where that cannot be told, they are refused."""
        if len(self._blank) < FEWEST_ROWS_JUDGED:
            return False
        if self._blank_count < RATIO_FOR_HARMLESS * self._labelled_count:
            return False
        meanings = {self._meaning(*labelled) for labelled in self._references()} or {"in doubt"}
        if meanings == {"none"}:
            return False
        # A column that spells "none" out does not mean it by a blank.
        if "unanswered" in meanings or self._says_none:
            return True
        if self._blank_count < FEWEST_BLANKS_REFUSED:
            return False
        raise TggError(
            f"{place}: the labels of {many(self._blank_count, self._what)} are blank, and the rows "
            "do not show whether those have no label or were not answered. Write "
            f"{UNANSWERED} where a row is not answered, and {NONE} where it has no label."
        )

    @property
    def note(self) -> str:
        """What to tell the user where the blanks are unanswered."""
        return (
            f"{many(self._blank_count, self._what)} with blank labels are read as not answered "
            f"({UNANSWERED}), since many may have labels. Write {NONE} where a row has none."
        )

    def _references(self) -> list[tuple[Array, Array, int]]:
        """The features, the marks and the whole count of each set of labelled rows.

        They are kept apart, as new rows may be of a subject that the known ones are not.
        """
        features, cells = _stacked(self._labelled)
        found = [(features, _marks(cells), self._labelled_count)]
        if self._known is not None:
            labelled = np.flatnonzero((self._known.marked > 0).any(axis=1))
            rows = self._known.take(labelled[_draw(self._known.digests[labelled])])
            found.append(
                (self._encoding.last_vectors(rows.features), rows.marked > 0, len(labelled))
            )
        are_few = self._blank_count < FEWEST_BLANKS_REFUSED
        fewest = FEWEST_LABELLED_FOR_FEW_BLANKS if are_few else FEWEST_ROWS_JUDGED
        return [reference for reference in found if len(reference[0]) >= fewest]

    def _meaning(self, features: Array, marks: Array, count: int) -> Meaning:
        share = share_like_labelled(features, marks, _stacked(self._blank)[0])
        if share.likeliest * self._blank_count < RATIO_FOR_HARMLESS * self._labelled_count:
            return "none"
        is_most, is_many = share.likeliest >= SHARE_FOR_UNANSWERED, share.low >= LOW_SHARE_FOR_DOUBT
        # With one answer alone, the blanks are all that it could be told from.
        if is_most and share.low >= LOW_SHARE_FOR_UNANSWERED and (marks != marks[0]).any():
            return "unanswered"
        is_harmful = share.low * self._blank_count >= LOW_RATIO_FOR_DOUBT * count
        return "in doubt" if is_most or is_many or is_harmful else "none"


def as_unanswered(samples: Samples) -> Samples:
    """Read each blank as a question mark. Picked rows are no fair pile, so those are dropped."""
    samples = replace(samples, labels=["" if cell == BLANK else cell for cell in samples.labels])
    return samples.answered() if samples.picked else samples


def _stacked(sample: RowSample) -> tuple[Array, list[str]]:
    rows = [sample[digest] for digest in sorted(sample)]
    return np.array([features for features, _ in rows]), [cell for _, cell in rows]


def _draw(digests: Array) -> Array:
    """Draw rows by their digests, each once, so that neither order nor batches matter."""
    return np.unique(digests, return_index=True)[1][:MOST_ROWS_JUDGED]


def _marks(cells: Sequence[str]) -> Array:
    names = {name for cell in set(cells) for name in names_in(cell, class_finder([]))}
    return marks_of(cells, sorted(names) or [NONE]) > 0  # A label may itself be called "none".

"""The rows that are put before a person: in rounds, as hits of a search, or by their answers."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, largest
from tgg.core.data.rows import NONE
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.labelling.entries import OUR_COLUMNS, Entries, Entry, rows_of
from tgg.labelling.labels_file import LabelsFile
from tgg.labelling.pile import Pile
from tgg.model.deciding import ask, probabilities_of
from tgg.model.picking.picking import GROUPED, GUESSES_A_ROW, RANDOM, candidates_in, round_of
from tgg.model.picking.sheet import sheet_of
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import PICKED, SUGGESTED, Samples
from tgg.read.samples.targets import OneTarget

MOST_ROWS_IN_A_GROUP = 9


@dataclass(frozen=True)
class Row:
    """A row to label. `key` is a digest of its content, and `guesses` are likeliest first."""

    key: str
    id: str
    text: str | None
    path: Path | None
    guesses: list[str]


@dataclass(frozen=True)
class Group:
    """Rows to answer at once. With no `suggested` class, they may be of a new one."""

    suggested: str | None
    rows: list[Row]


class Offers:
    """Remembers each row that it has shown, how it was picked, and what was suggested for it."""

    def __init__(self, pile: Pile, file: LabelsFile) -> None:
        self.pile, self.file = pile, file
        self._shown: dict[int, tuple[Samples, str, str]] = {}

    def round(self, classifier: Classifier | None, size: int, left: Collection[int]) -> list[Group]:
        """`left` are rows that the person passed over, which stay out as answered ones do."""
        (pile, rare), entries = self.pile.rows(), self.file.entries().values()
        answered = rows_of(
            (e for e in entries if len(e.row) and e.answer is not None), pile.take([])
        )
        rows = unlabelled_rows(pile)
        done = unlabelled_rows(answered).joined(rows.take(np.isin(rows.digests, list(left))))
        if not (candidates := candidates_in(rows, classifier, done, rare)):
            return []
        groups, by_class = [], defaultdict(list)
        for how, picks in round_of(candidates, size, candidates.places):
            offered = self.show(pile.take(places := candidates.places[picks]), classifier, how)
            if how == RANDOM:
                self._count_as_random(rows.digests[: places.max(initial=0)])
            if how == GROUPED:
                groups.append(Group(None, offered))
                continue
            for row in offered:
                by_class[self._shown[int(row.key)][2]].append(row)
        suggested = [
            Group(name, members[start : start + MOST_ROWS_IN_A_GROUP])
            for name, members in sorted(by_class.items(), key=lambda pair: (-len(pair[1]), pair[0]))
            for start in range(0, len(members), MOST_ROWS_IN_A_GROUP)
        ]
        return suggested + groups

    def show(self, rows: Samples, classifier: Classifier | None, how: str = "") -> list[Row]:
        """Encoded rows with the model's guesses. `how` is kept if they are answered."""
        guesses, suggested = [list[str]()] * len(rows), [""] * len(rows)
        if classifier and len(rows):
            shares, head = probabilities(classifier, rows), head_for(classifier.encoding)
            guesses = np.array(classifier.names, object)[largest(shares, GUESSES_A_ROW)[0]].tolist()
            answers = head.decide(classifier, shares, classifier.everyone, 1)[0][:, 0]
            suggested = [cell or NONE for cell in answers]
        for at, key in enumerate(rows.digests):
            if how or key not in self._shown:
                self._shown[key] = rows.take([at]), how, suggested[at]
        return [self.row(key, names) for key, names in zip(rows.digests, guesses, strict=True)]

    def row(self, key: int, guesses: list[str]) -> Row:
        cells = (self.file.entries().get(key) or self.entry(key, {})).cells
        path = self.file.path.parent / cells["path"] if cells.get("path") else None
        if (
            key in self._shown
            and (items := self._shown[key][0].items)
            and isinstance(items[0], Path)
        ):
            path = items[0]
        name = cells.get("id", "").removesuffix(f" #{key}")
        return Row(str(key), name, cells.get("text"), path, guesses)

    def digest(self, key: str) -> int:
        """Of a row that the file or the pile has."""
        digest = int(key) if key.removeprefix("-").isdecimal() and len(key) <= 20 else None
        if digest is not None and (digest in self._shown or digest in self.file.entries()):
            return digest
        if digest is None or digest not in (rows := self.pile.rows()[0]).digests:
            raise TggError(
                f'the pile has no row with the key "{key[:40]}". Take keys from a round.'
            )
        self._shown[digest] = rows.take([rows.digests.index(digest)]), "", ""
        return digest

    def entry(self, key: int, entries: Entries) -> Entry:
        """A new line, with no answer, for a row that was shown."""
        row, how, suggested = self._shown[key]
        sheet = sheet_of(row, [suggested], self.pile.encoding.row_columns, OneTarget())
        cells = {name: str(column[0]) for name, column in sheet.items()}
        # `tgg fit` wants every id once, and another pile may have used this one.
        if not cells["id"] or any(e.cells.get("id") == cells["id"] for e in entries.values()):
            cells["id"] = f"{cells['id']} #{key}"
        ours = dict.fromkeys(OUR_COLUMNS, "") | {SUGGESTED: suggested, PICKED: how}
        return Entry(cells | ours, row)

    def remember(self, key: int, entry: Entry) -> None:
        """Keep the row of a line that leaves the file, so that it can be answered again."""
        if len(entry.row):
            self._shown.setdefault(key, (entry.row, entry.cells[PICKED], entry.cells[SUGGESTED]))

    def _count_as_random(self, digests: Array) -> None:
        """The draw has passed these rows. Without those that were picked before it came to them,
        which are the hard ones, it would be too easy a sample.
        """
        with self.file.changing() as entries:
            for key in entries.keys() & digests.tolist():
                entries[key] = entries[key].but({PICKED: RANDOM})


def probabilities(classifier: Classifier, rows: Samples) -> Array:
    return probabilities_of(classifier, rows.features, ask(classifier, None, None))

"""Labelling a random sample on the page. The model neither suggests its answers nor learns them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import Any, NoReturn

from tgg.core.base.digests import digests_of
from tgg.core.base.errors import TggError
from tgg.core.writing.drafts import locked
from tgg.core.writing.files import atomic
from tgg.core.writing.privacy import barriers_of
from tgg.core.writing.spreadsheet import as_typed, save_csv
from tgg.encoders.pins import silenced
from tgg.labelling.labelling import ROWS_A_ROUND, Answers, as_answer
from tgg.labelling.offers import Group, Row
from tgg.labelling.progress import Progress
from tgg.labelling.undo import Step
from tgg.model.model import Place, load
from tgg.read.samples.labels import BLANK
from tgg.read.samples.photos import PhotoFinder
from tgg.read.samples.sample_table import is_sample, read_labels
from tgg.read.samples.samples import PICKED, class_finder
from tgg.read.samples.targets import targets_for
from tgg.read.tables.tables import read_chunks
from tgg.score.pages.rendering import thumbnail

# By a row's key: its answer before a step, and after it.
Changes = dict[str, tuple[str | None, str | None]]


class Checking:
    """Offers the rows of a file from `tgg next --random`, and writes the answers into that file.

    It has the methods of a `Labelling`. A skip lasts only as long as this does.
    """

    is_sample = has_model = True
    has_new_classes = was_changed = knows_meanings = False
    descriptions: Mapping[str, str] = {}
    notices = ()

    def __init__(self, model: Place, sample: Place) -> None:
        self.model, self.labels = Path(model), Path(sample)
        classifier = load(model)._classifier
        self._names, self._encoding = classifier.names, classifier.encoding
        self._targets, self.several = targets_for(self._encoding), self._encoding.several
        self._lock, self._status, self._skipped = RLock(), tuple[int, ...](), set[str]()
        self._steps: dict[tuple[str, bool], list[Changes]] = defaultdict(list)
        self._read()

    @staticmethod
    def takes(source: Any) -> bool:
        """Whether a source is such a file."""
        path = Path(source) if isinstance(source, str | PathLike) else Path()
        with suppress(TggError, OSError), silenced("tgg"):
            return path.suffix.lower() == ".csv" and is_sample(next(read_chunks(path, [PICKED])))
        return False

    @property
    def classes(self) -> list[str]:
        find = class_finder(self._names)
        given = (
            name
            for cell in self.answers().values()
            if cell
            for name in self._targets.names(cell, find)
        )
        return [*self._names, *dict.fromkeys(name for name in given if find(name) is None)]

    def answers(self) -> dict[str, str]:
        with self._lock:
            self._read()
            return dict.fromkeys(self._skipped, "") | self._answers

    def next_round(self, size: int = ROWS_A_ROUND, without: Collection[str] = ()) -> list[Group]:
        """In the file's own order, which is random."""
        done = {*self.answers(), *without}
        return [Group(None, [row]) for key, row in self._rows.items() if key not in done][:size]

    def answer(
        self, answers: Answers, expected: Answers | None = None, *, by: str = ""
    ) -> list[str]:
        with self._lock, locked(self.labels):
            now, names = self.answers(), self.classes
            refused = [k for k in answers if expected is not None and now.get(k) != expected.get(k)]
            changes: Changes = {}
            for row in self.rows([key for key in answers if key not in refused]):
                typed = answers[row.key]
                changes[row.key] = (
                    now.get(row.key),
                    typed and as_answer(typed, names, self._targets),
                )
            self._write({key: new for key, (_, new) in changes.items()})
            self._steps[by, True] += [changes] * bool(changes)
            self._steps[by, False].clear()
        return refused

    def undo(self, *, by: str = "") -> Step | None:
        return self._take_back(by, True)

    def redo(self, *, by: str = "") -> Step | None:
        return self._take_back(by, False)

    def rows(self, keys: Collection[str]) -> list[Row]:
        if set(keys) - self._rows.keys():
            raise TggError(f"{self.labels}: it has no such row any more. Load the page again.")
        return [self._rows[key] for key in keys]

    def rows_with(self, answer: str) -> list[Row]:
        find = class_finder(self.classes)
        pairs = self.answers().items()
        return self.rows(
            [k for k, c in pairs if c == answer or (c and answer in self._targets.names(c, find))]
        )

    def picture(self, key: str, side: int) -> bytes:
        return thumbnail(self.rows([key])[0].path, side, self._encoding.scales)

    def progress(self, wait: bool = True) -> Progress:
        cells, find = list(self.answers().values()), class_finder(self.classes)
        given = [self._targets.names(cell, find) for cell in cells if cell]
        counts = dict.fromkeys(self.classes, 0) | Counter(name for names in given for name in names)
        note = "This is a random sample. The model suggests nothing, and learns none of it."
        totals = len(given), given.count([]), cells.count(""), len(self._rows)
        return Progress(counts, *totals, encoded=1.0, estimate=None, curve=[], note=note)

    def learn(self) -> None:
        """Nothing: the sample must stay new to the model."""

    def encode_more(self) -> bool:
        return False

    def suspects(self) -> list[Group]:
        return []

    def checked(self) -> set[str]:
        return set()

    def search(self, *_: Any, **__: Any) -> NoReturn:
        raise TggError("a sample is labelled row by row. Search and change classes on the pile.")

    rename = describe = search

    def _take_back(self, by: str, is_undo: bool) -> Step | None:
        """A row that was answered elsewhere since stays as it is."""
        with self._lock, locked(self.labels):
            if not (steps := self._steps[by, is_undo]):
                return None
            now = self.answers()
            back = {k: (new, old) for k, (old, new) in steps[-1].items() if now.get(k) == new}
            self._write({key: old for key, (_, old) in back.items()})
            steps.pop()
            self._steps[by, not is_undo].append(back)
            return Step("", dict.fromkeys(map(int, back), (None, None)))

    def _read(self) -> None:
        found = self.labels.stat()
        if (status := (found.st_ino, found.st_mtime_ns, found.st_size)) == self._status:
            return
        self._lines: dict[str, list[str]] = {}
        self._rows: dict[str, Row] = {}
        self._answers: dict[str, str] = {}
        finder, seen = PhotoFinder(folder=self.labels.parent), Counter[str]()
        for chunk in read_chunks(self.labels, [PICKED]):
            chunk.require(["id", self._targets.column])
            self._titles, self._column = chunk.titles, chunk.positions[self._targets.column].at
            texts, paths = (
                chunk.text(n) if n in chunk else [""] * len(chunk) for n in ("text", "path")
            )
            said = zip(
                chunk.text("id"),
                texts,
                paths,
                read_labels(chunk)["labels"],
                chunk.cells,
                strict=True,
            )
            for name, text, path, label, cells in said:
                seen[name] += 1  # A key stays the same if a spreadsheet sorts the lines.
                key = str(digests_of([f"{name} {seen[name]}"])[0])
                photo = finder.path(as_typed(path)) if path else None
                self._rows[key] = Row(key, as_typed(name), as_typed(text) or None, photo, [])
                self._lines[key] = list(map(as_typed, cells))
                if label not in ("", BLANK):
                    self._answers[key] = as_answer(label, list(self._names), self._targets)
        self._status = status

    def _write(self, answers: Answers) -> None:
        lines = {key: list(cells) for key, cells in self._lines.items()}
        for key, answer in answers.items():
            lines[key][self._column] = answer or self._targets.unanswered
        with atomic(self.labels, barriers_of(self.labels)) as draft:
            save_csv(draft, [self._titles, *lines.values()])
        self._skipped = self._skipped - answers.keys() | {k for k, a in answers.items() if a == ""}

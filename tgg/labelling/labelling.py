"""Labelling a pile in rounds, with a model that learns between them. The page is built on this."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tgg.core.base import limits
from tgg.core.base.digests import lots
from tgg.core.base.errors import TggError, warn
from tgg.core.base.reading import Roles, reading_params
from tgg.core.data.dataset import NONE
from tgg.core.writing.privacy import barriers_of
from tgg.core.writing.spreadsheet import as_typed
from tgg.encoders.encoders import Runtime
from tgg.heads.choice import head_for
from tgg.labelling.labels_file import Entries, Entry, LabelsFile, check_labels_file, rows_of
from tgg.labelling.learner import Learner
from tgg.labelling.progress import Progress, classes_in, progress_of
from tgg.model.deciding import ask, likeliest
from tgg.model.examples import pile_for
from tgg.model.fitting import encoder_params, settings_with
from tgg.model.model import Place
from tgg.model.picking.picking import GROUPED, Candidates, candidates_in, round_of
from tgg.model.picking.sheet import listable, sheet_of
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import (
    CHECKED,
    LEARNED,
    PICKED,
    class_finder,
    pile_label,
)
from tgg.read.samples.targets import OneTarget, Targets
from tgg.read.sources.custom import from_pile
from tgg.score.pages.rendering import thumbnail

ROWS_A_ROUND, MOST_ROWS_IN_A_GROUP = 30, 9
Answers = Mapping[str, str | None]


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


class Labelling:
    """Offers rounds of a pile's rows, saves their answers, and teaches them to a model.

    The model at `model` is changed in place, or made once two classes have names.
    `labels` is the CSV that keeps the answers; by default, the model's name with -labels.csv.
    `params` are those of `fit`, for a model that does not exist yet.
    """

    def __init__(
        self,
        model: Place,
        pile: Any,
        labels: Place | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        device: str = "auto",
        encoder: Place | None = None,
        scheduler: str | None = None,
        columns: Roles = None,
        encoding: str | None = None,
    ) -> None:
        self.model = folder = Path(model)
        beside = folder if folder.name not in ("", "..") else folder.resolve()
        self.labels = Path(labels or beside.with_name(f"{beside.name}-labels.csv"))
        check_labels_file(self.labels)
        where = {"device": device, "fetch.scheduler": scheduler or ""}
        where |= reading_params(columns, encoding)
        settings = settings_with(where | encoder_params(encoder) | dict(params or {}))
        options: dict[str, Any] = {"device": device, "encoder": encoder, "scheduler": scheduler}
        options |= {"columns": columns, "encoding": encoding}
        self._learner = learner = Learner(folder, settings, options)
        if learner.model and learner.classifier:
            if params:
                warn(f"{folder}: it exists, so the params, which serve a new model, are not used.")
            runtime = learner.model._runtime
            self._encoding, self._pile = pile_for(learner.classifier, pile, runtime)
        else:
            self._encoding, self._pile = from_pile(pile, settings)
            runtime = Runtime(device, scheduler or "")
        self._pile, self._head = listable(self._pile), head_for(self._encoding)
        self._file = LabelsFile(self.labels, self._encoding, runtime, barriers_of(pile))
        self._places = {digest: place for place, digest in enumerate(self._pile.digests)}
        self._offered: dict[int, tuple[str, str]] = {}
        self.learn()

    @property
    def has_model(self) -> bool:
        return self._learner.model is not None

    @property
    def several(self) -> bool:
        """Whether an answer is any number of labels, joined by ";". With none, it is "none"."""
        return self._encoding.several

    @property
    def classes(self) -> list[str]:
        """The model's, and then any that it has yet to learn."""
        return classes_in(self._file.entries(), self._learner.classifier, self._head.targets)

    def next_round(self, size: int = ROWS_A_ROUND) -> list[Group]:
        """About `size` rows, of which a fifth are drawn at random, and then groups to name.

        It is empty once every row is answered.
        """
        limits.check("a round", "rows", size, limits.PICKS)
        classifier, entries = self._learner.classifier, self._file.entries().values()
        answered = [entry for entry in entries if len(entry.row) and entry.answer is not None]
        rows, done = map(unlabelled_rows, (self._pile, rows_of(answered, self._pile.take([]))))
        if not (candidates := candidates_in(rows, classifier, done)):
            return []
        names, groups, by_class = classifier.names if classifier else [], [], defaultdict(list)
        draws = lots(rows.digests[candidates.places], len(done))
        for how, picks in round_of(candidates, size, draws):
            offered = self._offer(candidates, picks, names, how)
            if how == GROUPED:
                groups.append(Group(None, offered))
                continue
            for row in offered:
                by_class[self._offered[int(row.key)][1]].append(row)
        suggested = [
            Group(name, members[start : start + MOST_ROWS_IN_A_GROUP])
            for name, members in sorted(by_class.items(), key=lambda pair: (-len(pair[1]), pair[0]))
            for start in range(0, len(members), MOST_ROWS_IN_A_GROUP)
        ]
        return suggested + groups

    def answer(self, answers: Answers, expected: Answers | None = None) -> list[str]:
        """By row's key: a class's name, new or known; "none"; "" to skip; None to take it back.

        They are on disk when this returns. A row whose answer is no longer the `expected` one has
        been answered elsewhere: it is left alone, and its key is returned.
        """
        names, refused = self.classes, []
        with self._file.changing() as entries:
            for key, name in answers.items():
                digest = self._digest(key)
                entry = entries.get(digest) or self._entry(digest, entries)
                now = entry.answer if digest in entries else None
                if expected is not None and now != expected.get(key):
                    refused.append(key)
                elif name is None and not entry.learned:
                    entries.pop(digest, None)
                else:
                    label = _as_answer(name or "", names, self._head.targets)
                    checked = "yes" if label and label == now else ""
                    entries[digest] = entry.but({"label": label, CHECKED: checked})
        return refused

    def answers(self) -> dict[str, str]:
        """By row's key, with "" for a skip."""
        entries = self._file.entries().items()
        return {str(digest): entry.label for digest, entry in entries if entry.answer is not None}

    def learn(self) -> None:
        """Teach the model the pile and the answers so far, and save it."""
        self._learner.learn(self._file, self._pile, self._encoding)

    def progress(self) -> Progress:
        return progress_of(self._file, self._pile, self._learner.classifier, self._head)

    def suspects(self) -> list[Group]:
        """Answers that are likely wrong, likeliest first. Giving one again clears it."""
        classifier, entries = self._learner.classifier, self._file.entries()
        if not classifier or len(classifier.evidence.kept) < 2:
            return []
        with classifier.sharing_cores():
            groups, doubted = [], self._head.suspects(classifier)
        for number, name in doubted:
            digest = int(classifier.evidence.kept.digests[number])
            entry = entries.get(digest) if digest in self._places else None
            if entry and entry.label == entry.learned and not entry.cells[CHECKED]:
                groups.append(Group(name, [self._row(self._places[digest], [name])]))
        return groups

    def picture(self, key: str, side: int) -> bytes:
        """A JPEG of at most that many pixels a side, or nothing where the row has no photo."""
        path = self._row(self._places[self._digest(key)], []).path
        return thumbnail(path, side, self._encoding.scales)

    def _digest(self, key: str) -> int:
        if not key.removeprefix("-").isdecimal() or len(key) > 20 or int(key) not in self._places:
            raise TggError(
                f'the pile has no row with the key "{key[:40]}". Take keys from a round.'
            )
        return int(key)

    def _offer(self, candidates: Candidates, picks: Any, names: list[str], how: str) -> list[Row]:
        places, classifier = candidates.places[picks], self._learner.classifier
        pairs = zip(places, candidates.guesses[picks], strict=True)
        rows = [self._row(place, [names[label] for label in guesses]) for place, guesses in pairs]
        suggested = [""] * len(rows)
        if classifier and rows:
            question = ask(classifier, None, None)
            answers = likeliest(classifier, self._pile.features[places], question, 1)[0][:, 0]
            suggested = [cell or NONE for cell in answers]
        self._offered |= {int(r.key): (how, cell) for r, cell in zip(rows, suggested, strict=True)}
        return rows

    def _row(self, place: int, guesses: list[str]) -> Row:
        pile = self._pile
        item = pile.items[place] if pile.items else None
        shown = (item if isinstance(item, str) else None, item if isinstance(item, Path) else None)
        return Row(str(pile.digests[place]), str(pile.ids[place]), *shown, guesses)

    def _entry(self, digest: int, entries: Entries) -> Entry:
        row = self._pile.take([self._places[digest]])
        how, suggested = self._offered.get(digest, ("", ""))
        sheet = sheet_of(row, [suggested], self._encoding.row_columns, OneTarget())
        cells = {name: str(column[0]) for name, column in sheet.items()}
        # `tgg fit` wants every id once, and another pile may have used this one.
        if not cells["id"] or any(
            entry.cells.get("id") == cells["id"] for entry in entries.values()
        ):
            cells["id"] = f"{cells['id']} #{digest}".strip()
        return Entry(cells | {PICKED: how, LEARNED: "", CHECKED: ""}, row)


def _as_answer(typed: str, names: list[str], targets: Targets) -> str:
    """The cell for what was typed. Labels stand in the order of `names`, so equal answers match."""
    if (typed := typed.strip()) in ("", targets.unanswered):
        return ""
    given = {_as_known(name, names) for name in targets.names(typed, class_finder(names))}
    return targets.cell([name for name in names if name in given])


def _as_known(typed: str, names: list[str]) -> str:
    """The spelling that `names` has of a typed name. A new name is appended to them."""
    name = as_typed(" ".join(str(typed).split()))
    limits.check("the class's name", "characters", len(name), limits.NAME_CHARACTERS)
    if (label := class_finder(names)(name)) is not None:
        return names[label]
    if pile_label(name):
        return name.lower()
    names.append(name)
    return name

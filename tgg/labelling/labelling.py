"""Labelling a pile in rounds, with a model that learns between them. The page is built on this."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from tgg.core.base import limits
from tgg.core.base.errors import TggError, warn
from tgg.core.base.progress import progress
from tgg.core.base.reading import Roles, reading_of, reading_params
from tgg.core.base.settings import Settings
from tgg.core.base.threads import numpy_on_one_thread
from tgg.core.base.vectors import Array
from tgg.core.writing.privacy import barriers_of
from tgg.encoders.adapting import adapted_to
from tgg.encoders.encoders import Runtime
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.labelling import browsing
from tgg.labelling.entries import Entries, Entry, EntryReader
from tgg.labelling.estimate import Estimate, estimates
from tgg.labelling.labels_file import LabelsFile, check_labels_file
from tgg.labelling.learner import Learner
from tgg.labelling.offers import Group, Offers, Row
from tgg.labelling.pile import Pile
from tgg.labelling.progress import Progress, classes_in, progress_of
from tgg.labelling.undo import Step, Steps, differences
from tgg.model.deciding import labels_of
from tgg.model.examples import encoding_to_teach
from tgg.model.fitting import encoder_params, settings_with
from tgg.model.model import Place
from tgg.model.picking.search import phrase_vector
from tgg.model.renaming import as_new_name, renamed
from tgg.model.teaching import Teaching
from tgg.read.samples.inputs import as_path, sample_batches
from tgg.read.samples.pile import sample_of, unlabelled_rows
from tgg.read.samples.samples import CHECKED, LEARNED, Samples, class_finder, pile_label
from tgg.read.samples.targets import Targets
from tgg.read.sources.custom import encoding_for_pile
from tgg.score.pages.rendering import thumbnail

ROWS_A_ROUND, HITS_A_SEARCH, SEARCHED = 30, 24, "search"
# Without `wait`, a scale is taken from so many photos, and so long is spent on encoding at first.
PHOTOS_FOR_A_SCALE, SECONDS_BEFORE_THE_FIRST_ROUND = 128, 12
Answers = Mapping[str, str | None]


class Labelling:
    """Offers rounds of a pile's rows, saves their answers, and teaches them to a model.

    The model at `model` is changed in place, or made once two classes have names.
    `labels` is the CSV that keeps the answers; by default, the model's name with -labels.csv.
    `params` are those of `fit`, for a model that does not exist yet. Without `wait`, it opens on a
    part of the pile, and `encode_more` does the rest. `by` tells people apart, for `undo`.
    """

    is_sample = False

    def __init__(
        self,
        model: Place,
        pile: Any,
        labels: Place | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        wait: bool = True,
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
        self._learner = Learner(
            folder, settings, options | {"columns": columns, "encoding": encoding}
        )
        if self.has_model and params:
            warn(f"{folder}: it exists, so the params, which serve a new model, are not used.")
        runtime = Runtime(
            device, scheduler or "", str(Path(encoder).resolve()) if encoder else None
        )
        self._pile = found = _opened(pile, self._learner.classifier, settings, runtime, wait)
        self._head = head_for(found.encoding)
        reader = EntryReader(self.labels.parent, found.encoding, runtime, found.moved, self._kept)
        self._file = LabelsFile(self.labels, reader, barriers_of(pile))
        self._offers, self._steps = (
            Offers(found, self._file),
            Steps(self._file, self._learner, found),
        )
        self._judged: tuple[Classifier | None, list[Estimate]] = None, []
        self._held_out: tuple[Classifier | None, Array | None] = None, None
        self._reloads = 0
        self.learn()

    @property
    def has_model(self) -> bool:
        return self._learner.classifier is not None

    @property
    def several(self) -> bool:
        """Whether an answer is any number of labels, joined by ";". With none, it is "none"."""
        return self._pile.encoding.several

    @property
    def knows_meanings(self) -> bool:
        """Whether it can search by meaning, and take descriptions."""
        return self._pile.encoding.shared == "names"

    @property
    def classes(self) -> list[str]:
        """The model's, and then any that it has yet to learn."""
        return classes_in(self._file.entries(), self._learner.classifier, self._head.targets)

    @property
    def has_new_classes(self) -> bool:
        """Whether the answers name a class that the model has yet to learn."""
        classifier = self._learner.classifier
        return len(self.classes) > (len(classifier.names) if classifier else 0)

    @property
    def descriptions(self) -> dict[str, str]:
        classifier = self._learner.classifier
        return dict(classifier.followed.descriptions) if classifier else {}

    @property
    def notices(self) -> list[str]:
        """What was done about changes from outside, oldest first."""
        return self._file.notices

    @property
    def was_changed(self) -> bool:
        """Whether someone else has written the file or the model since the last `learn`."""
        self._file.entries()
        return self._file.reloads != self._reloads or self._learner.was_changed

    def encode_more(self) -> bool:
        """Work on the pile for about a second. False once all of it is done."""
        return self._pile.step(self._learner.classifier)

    def next_round(self, size: int = ROWS_A_ROUND, without: Collection[str] = ()) -> list[Group]:
        """About `size` rows, of which a fifth are drawn at random, and then groups to name.

        The rows with the keys in `without` stay out. It is empty once every other is answered.
        """
        limits.check("a round", "rows", size, limits.PICKS)
        left = list(map(self._offers.digest, without))
        return self._offers.round(self._learner.classifier, size, left)

    def answer(
        self, answers: Answers, expected: Answers | None = None, *, by: str = ""
    ) -> list[str]:
        """By row's key: a class's name, new or known; "none"; "" to skip; None to take it back.

        They are on disk when this returns. A row whose answer is no longer the `expected` one has
        been answered elsewhere: it is left alone, and its key is returned.
        """
        names, refused = self.classes, []
        with self._file.changing() as entries:
            before = dict(entries)
            for key, name in answers.items():
                entry = entries.get(digest := self._offers.digest(key))
                if expected is not None and (entry and entry.answer) != expected.get(key):
                    refused.append(key)
                    continue
                if entry is None:
                    entry = self._as_in_model(self._offers.entry(digest, entries))
                    before |= {digest: entry} if entry.label else {}
                self._offers.remember(digest, entry)
                if name is None:
                    entries.pop(digest, None)
                else:
                    label = as_answer(name, names, self._head.targets)
                    checked = "yes" if label and label == entry.answer else ""
                    entries[digest] = entry.answered(label).but({CHECKED: checked})
        self._steps.note(Step("", differences(before, entries)), by)
        return refused

    def answers(self) -> dict[str, str]:
        """By row's key, with "" for a skip."""
        entries = self._file.entries().items()
        return {str(digest): entry.label for digest, entry in entries if entry.answer is not None}

    def rename(self, old: str, new: str, *, by: str = "") -> None:
        """Rename a class in the file and the model, or merge it into `new` where that exists."""
        targets, runtime = self._head.targets, self._pile.runtime
        with self._learner.holding():
            self.learn()
            names, new = self.classes, as_new_name(new)
            old, find = names[labels_of(names, old)[0]], class_finder(names)
            target = names[label] if (label := find(new)) is not None else old
            if target == old and pile_label(new):
                raise TggError(f'"{new}" marks rows of no class. Choose another name.')
            new = new if target == old else target
            order = list(dict.fromkeys(new if name == old == target else name for name in names))

            def relabel(entries: Entries) -> None:
                for key, entry in entries.items():
                    given = {names[find(n) or 0] for n in targets.names(entry.label, find)}
                    if old in given:
                        given = given - {old} | {new}
                        entries[key] = entry.answered(
                            targets.cell([n for n in order if n in given])
                        )

            what = (
                f'Renaming "{old}" to "{new}"' if target == old else f'Merging "{old}" into "{new}"'
            )
            self._change_class(what, lambda model: renamed(model, old, new, runtime), relabel, by)

    def describe(self, name: str, description: str, *, by: str = "") -> None:
        """Give a class a description, which counts beside its name."""
        with self._learner.holding():
            self.learn()
            if not (self.has_model and description.strip()):
                raise TggError("a description takes some words, and a model of two classes.")
            name = self.classes[labels_of(self.classes, name)[0]]

            def described(classifier: Classifier) -> Classifier:
                teaching = Teaching(classifier, self._pile.runtime)
                teaching.one_class(name, description, None)
                texts = (grown := teaching.finish()).followed.descriptions | {name: description}
                return replace(grown, followed=grown.followed.but(descriptions=texts))

            self._change_class(f'Describing "{name}"', described, lambda _: None, by)

    def undo(self, *, by: str = "") -> Step | None:
        """Take back the last answer, renaming or description since this was opened, if any.

        The result has the `keys` of the rows that changed, or says `what` was done to a class.
        """
        return self._steps.undo(by)

    def redo(self, *, by: str = "") -> Step | None:
        return self._steps.redo(by)

    def rows_with(self, answer: str) -> list[Row]:
        """The rows of a class, of "none", or with "" the skipped ones, least likely first."""
        classifier = self._learner.classifier
        if classifier and self._held_out[0] is not classifier:
            with classifier.sharing_cores():
                has_rows = len(classifier.evidence.kept) > 1
                self._held_out = classifier, self._head.held_out(classifier) if has_rows else None
        given = (self._file.entries(), self._pile, classifier, self._held_out[1])
        return self._offers.show(browsing.filed_under(answer, *given), classifier)

    def rows(self, keys: Collection[str]) -> list[Row]:
        return [self._offers.row(self._offers.digest(key), []) for key in keys]

    def search(
        self,
        words: str | None = None,
        *,
        meaning: str | None = None,
        like: str | None = None,
        size: int = HITS_A_SEARCH,
    ) -> list[Row]:
        """Rows with no label that hold the `words`, have a `meaning`, or are `like` a key's row."""
        limits.check("a search", "rows", size, limits.PICKS)
        pile, classifier, entries = self._pile, self._learner.classifier, self._file.entries()
        if like is not None:
            digest = self._offers.digest(like)
            if not len(row := (entries.get(digest) or self._offers.entry(digest, {})).row):
                raise TggError("that photo has gone. Choose another.")
            vector = pile.encoding.last_vectors(row.features)[0]
            found = browsing.most_like(vector, None, pile, entries, classifier, size)
        elif meaning is not None:
            vector = phrase_vector(meaning, pile.encoding, pile.runtime)
            found = browsing.most_like(vector, meaning, pile, entries, classifier, size)
        else:
            found = browsing.with_words(words or "", pile, entries, classifier, size)
        return self._offers.show(found, classifier, SEARCHED)

    def learn(self) -> None:
        """Bring the model and the file into agreement, with the pile so far, and save both."""
        self._file.entries()
        self._reloads = self._file.reloads
        self._learner.learn(self._file, self._pile)

    def progress(self, wait: bool = True) -> Progress:
        """The estimate takes seconds after each `learn`. Without `wait`, the last one is given."""
        classifier, entries = self._learner.classifier, self._file.entries()
        if wait and self._judged[0] is not classifier:
            self._judge(classifier, entries)
        return progress_of(entries, self._pile, classifier, self._judged[1])

    def suspects(self) -> list[Group]:
        """Answers that are likely wrong, likeliest first. Giving one again clears it."""
        classifier, entries = self._learner.classifier, self._file.entries()
        if not classifier or len(classifier.evidence.kept) < 2:
            return []
        with classifier.sharing_cores():
            groups, doubted = [], self._head.suspects(classifier)
        for number, name in doubted:
            entry = entries.get(digest := int(classifier.evidence.kept.digests[number]))
            if entry and entry.label == entry.cells[LEARNED] and not entry.cells[CHECKED]:
                self._offers.remember(digest, entry)
                groups.append(Group(name, [self._offers.row(digest, [name])]))
        return groups

    def checked(self) -> set[str]:
        """The keys of the answers that were given again, and so are in no doubt."""
        return {str(key) for key, entry in self._file.entries().items() if entry.cells[CHECKED]}

    def picture(self, key: str, side: int) -> bytes:
        """A JPEG of at most that many pixels a side, or nothing where the row has no photo."""
        return thumbnail(self.rows([key])[0].path, side, self._pile.encoding.scales)

    def _judge(self, classifier: Classifier | None, entries: Entries) -> None:
        """Today's figure shows at once. The curve is given up if the model changes meanwhile."""
        curve: list[Estimate] = []
        with numpy_on_one_thread():  # It runs beside the person's own work.
            for point in estimates(classifier, entries, self._pile.no_rows) if classifier else ():
                curve.insert(0, point)
                before = [old for old in self._judged[1] if old.labels < curve[-1].labels]
                self._judged = None, [*before[-3:], curve[-1]]
                if self._learner.classifier is not classifier:
                    return
        self._judged = classifier, curve

    def _change_class(
        self,
        what: str,
        in_model: Callable[[Classifier], Classifier],
        in_file: Callable[[Entries], None],
        by: str,
    ) -> None:
        """The model is first, since after a kill the file would follow it."""
        before = self._learner.snapshot()
        self._learner.change(in_model, self._file)
        with self._file.changing() as entries:
            lines = dict(entries)
            in_file(entries)
        self.learn()
        after = self._learner.snapshot()
        models = (before, after) if before and after else None
        self._steps.note(Step(what, differences(lines, entries), models), by)

    def _as_in_model(self, entry: Entry) -> Entry:
        """A new line with any answer that the model has for its row, for undo to go back to."""
        if not (classifier := self._learner.classifier):
            return entry
        (classes,) = classifier.evidence.answers(unlabelled_rows(entry.row))
        history = self._file.history
        learned = history.at(classifier.followed.versions.get(history.id)) or {}
        if classes is None or entry.row.digests[0] in learned:
            return entry
        return entry.answered(self._head.targets.cell([classifier.names[at] for at in classes]))

    def _kept(self, digest: int) -> Samples:
        """The row with that digest, if the model holds it."""
        classifier, no_rows = self._learner.classifier, self._pile.no_rows
        for rows in (classifier.evidence.kept, classifier.evidence.pile) if classifier else ():
            if len(found := rows.take(np.flatnonzero(rows.digests == digest)[:1])):
                return replace(no_rows, ids=[*found.ids], digests=[digest], features=found.features)
        return no_rows


def _opened(
    source: Any, classifier: Classifier | None, settings: Settings, runtime: Runtime, wait: bool
) -> Pile:
    source = list(source) if isinstance(source, Iterator) else source
    encoding = encoding_to_teach(classifier) if classifier else None
    batches = sample_batches(source, encoding, reading=reading_of(settings.fetch))
    listed = sample_of(
        batches, as_path(source, encoding), classifier.evidence.size if classifier else 0
    )
    items = listed.items
    if not wait and listed.kind == "photos":
        items = items[:: 1 + len(items) // PHOTOS_FOR_A_SCALE]
    encoding = adapted_to(encoding or encoding_for_pile(listed, settings), items)
    pile = Pile(source, listed, encoding, runtime)
    has_more = pile.step(classifier)  # The first step also loads the encoder.
    end = monotonic() + SECONDS_BEFORE_THE_FIRST_ROUND
    with progress(None, "encoding the pile", total=pile.work, disable=not wait) as bar:
        while has_more and (wait or monotonic() < end or not len(pile.sample())):
            has_more = pile.step(classifier)
            bar.update(pile.done - bar.n)
    return pile


def as_answer(typed: str, names: list[str], targets: Targets) -> str:
    """The cell for what was typed. Labels stand in the order of `names`, so equal answers match."""
    if (typed := typed.strip()) in ("", targets.unanswered):
        return ""
    given = {_as_known(name, names) for name in targets.names(typed, class_finder(names))}
    return targets.cell([name for name in names if name in given])


def _as_known(typed: str, names: list[str]) -> str:
    """The spelling that `names` has of a typed name. A new name is appended to them."""
    if (label := class_finder(names)(name := as_new_name(typed))) is not None:
        return names[label]
    if pile_label(name):
        return name.lower()
    names.append(name)
    return name

"""Keeps a stored model a function of its other evidence and a file of labels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import Origin
from tgg.core.writing.drafts import locked
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.storage.model_folder import ARRAYS, MANIFEST, checksum_in, has_model
from tgg.labelling.agreement import Comparison, follow_model
from tgg.labelling.entries import Entries, Entry, lessons_in, rows_of
from tgg.labelling.labels_file import LabelsFile
from tgg.labelling.pile import Pile
from tgg.model.fitting import model_of
from tgg.model.model import Model, check_destination, load
from tgg.model.renaming import renamed
from tgg.model.teaching import Teaching
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import LEARNED, Samples, class_finder, pile_label, spelling
from tgg.read.samples.targets import targets_for
from tgg.read.sources.custom import from_samples, with_pile


class Snapshot(NamedTuple):
    """A model to come back to. `origin` stands for its evidence but for the file and the pile."""

    classifier: Classifier
    origin: object


class Learner:
    """Teaches the model in `folder` a file's answers, or fits one to them with these `settings`.

    `classifier` is None until two classes have names. `origin` is replaced whenever the model
    changes other than by learning the file or the pile.
    """

    def __init__(self, folder: Path, settings: Settings, options: dict[str, Any]) -> None:
        self._folder, self._settings, self._options = folder, settings, options
        self._model: Model | None = None
        self._checksum: str | None = None
        self._pile_rows, self._lock, self.origin = 0, RLock(), object()
        check_destination(folder, force=False, may_be_taught=True)
        self._reload(None)

    @property
    def classifier(self) -> Classifier | None:
        return self._model._classifier if self._model else None

    @property
    def was_changed(self) -> bool:
        """Whether someone else has written the model since it was last read or written."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            return checksum_in(self._folder) != self._checksum
        finally:
            self._lock.release()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Make other writers of the model wait."""
        with self._lock, locked(self._folder):
            yield

    def learn(self, file: LabelsFile, pile: Pile) -> None:
        with self.holding():
            self._reload(pile.encoding)
            if classifier := self.classifier:
                follow_model(classifier, file, pile.no_rows)
            with file.changing() as entries:
                version = file.history.version
                found = classifier and Comparison(classifier, file, entries, pile.no_rows)
            sample = pile.sample()
            if classifier and found:
                taught = self._taught(classifier, found, entries, file, pile, sample)
            else:
                taught = self._fitted(entries, pile.encoding, sample)
            if taught is None:
                self._delete()
                return
            if taught is not classifier:
                versions = taught.followed.versions | (
                    {file.history.id: version} if version else {}
                )
                self._save(replace(taught, followed=taught.followed.but(versions=versions)), file)
            self._pile_rows = len(sample)
            _mark_learned(file, entries)

    def change(self, how: Callable[[Classifier], Classifier], file: LabelsFile) -> None:
        """Change the model's other evidence, while `holding` it."""
        if classifier := self.classifier:
            self._save(how(classifier), file)
            self.origin = object()

    def snapshot(self) -> Snapshot | None:
        return Snapshot(self.classifier, self.origin) if self.classifier else None

    def restore(self, snapshot: Snapshot, file: LabelsFile) -> None:
        self._save(snapshot.classifier, file)
        self.origin, self._pile_rows = snapshot.origin, 0

    def _save(self, classifier: Classifier, file: LabelsFile) -> None:
        model = Model(classifier, self._settings.device)
        model._checksums[self._folder.resolve()] = self._checksum
        model._barriers = file.barriers | (self._model or model)._barriers
        model.save(self._folder)
        self._model, self._checksum = model, checksum_in(self._folder)

    def _delete(self) -> None:
        """A model that only answers made goes when too few of them are left for one."""
        if self._model:
            for name in (MANIFEST, ARRAYS):
                (self._folder / name).unlink()
            self._model, self._checksum, self.origin = None, None, object()

    def _reload(self, encoding: Encoding | None) -> None:
        """`encoding` is what the pile and the file were encoded by."""
        if (checksum := checksum_in(self._folder)) == self._checksum and checksum:
            return
        model = load(self._folder, **self._options) if has_model(self._folder) else None
        if model and encoding and not _reads_alike(model._classifier.encoding, encoding):
            raise TggError(
                f"{self._folder}: the model now reads its rows in another way. "
                "Start labelling again."
            )
        self._model, self._checksum, self._pile_rows, self.origin = model, checksum, 0, object()

    def _taught(
        self,
        classifier: Classifier,
        found: Comparison,
        entries: Entries,
        file: LabelsFile,
        pile: Pile,
        sample: Samples,
    ) -> Classifier | None:
        """The same classifier where there is nothing to learn."""
        changed = [key for key in found.lessons if not found.is_as_learned(key)]
        lacking = [key for key in found.lessons if found.answers[key] is None]
        gone = {key: cells for key, cells in found.learned.items() if not _label(entries.get(key))}
        if not (changed or lacking or gone or len(sample) > self._pile_rows):
            return classifier
        for old, new in found.mended_names().items():
            classifier, self.origin = renamed(classifier, old, new, pile.runtime), object()
        pending = [found.lessons[key] for key in filter(found.differs, {*changed, *lacking})]
        pending.sort(key=lambda entry: entry.row.digests[0])
        answered = rows_of(pending, pile.no_rows)
        withdrawn = rows_of(lessons_in(file.entries_of(gone)).values(), pile.no_rows)
        emptied = _emptied(classifier, answered, withdrawn)
        if len(emptied) == len(classifier.names):
            return self._fitted(entries, pile.encoding, sample)
        if len(emptied):
            smaller = head_for(classifier.encoding).remove(classifier, emptied, False)
            classifier = smaller.edited_from(classifier)
        encoding = classifier.encoding.adapted_as(pile.encoding)
        teaching = Teaching(classifier, pile.runtime, encoding)
        teaching.samples(replace(answered, several=encoding.several, origin=Origin.PICKED))
        teaching.samples(sample, unlabelled_rows(withdrawn))
        grown = teaching.finish()
        made = (*grown.followed.classes, *grown.names[len(classifier.names) :])
        return replace(grown, followed=grown.followed.but(classes=made))

    def _fitted(self, entries: Entries, encoding: Encoding, pile: Samples) -> Classifier | None:
        usable = [e for e in lessons_in(entries).values() if pile.kind == "features" or e.row.items]
        if len({spelling(entry.label) for entry in usable if not pile_label(entry.label)}) < 2:
            return None
        rows = rows_of(usable, pile.take([]))
        items = [entry.row.items[0] for entry in usable] if pile.kind != "features" else []
        rows = replace(
            rows, items=items, digests=[], origin=Origin.PICKED, several=encoding.several
        )
        # The pile was encoded before there were labels, whose language may seem another.
        chosen = {"fetch.text_encoder": encoding.text_encoder} if encoding.text_rows else {}
        is_auto = self._settings.fetch.text_encoder == "auto"
        settings = self._settings.changed(chosen if is_auto else {})
        fetched = with_pile(from_samples(rows, settings, encoding), replace(pile, sampled_from=0))
        fitted = model_of(fetched.dataset, self._settings)[0]._classifier
        self.origin = object()
        return replace(fitted, edited=True, followed=fitted.followed.but(classes=(*fitted.names,)))


def _label(entry: Entry | None) -> str:
    return entry.label if entry else ""


def _emptied(classifier: Classifier, answered: Samples, withdrawn: Samples) -> Array:
    """The classes that only their rows stand for, and that would be left with none."""
    evidence, targets = classifier.evidence, targets_for(classifier.encoding)
    find = class_finder(evidence.names)
    staying = {find(name) for cell in answered.labels for name in targets.names(cell, find)}
    leaving = evidence.counts_among(unlabelled_rows(answered.joined(withdrawn)))
    by_rows_alone = ~evidence.dataset.described | (not classifier.encoding.describes)
    by_rows_alone = (by_rows_alone & (leaving > 0)) | np.isin(
        evidence.names, classifier.followed.classes
    )
    gone = np.flatnonzero(by_rows_alone & (leaving == evidence.counts))
    return np.array([label for label in gone if label not in staying], np.int64)


def _mark_learned(file: LabelsFile, learned: Entries) -> None:
    with file.changing() as entries:
        for key in learned.keys() & entries.keys():
            if entries[key].answer is None and learned[key].answer is None:
                del entries[key]
            elif entries[key].label == learned[key].label:
                entries[key] = entries[key].but({LEARNED: learned[key].label})


def _reads_alike(theirs: Encoding, ours: Encoding) -> bool:
    keys = {"features", "image_encoder", "text_rows", "several"}
    keys |= {"text_encoder"} if ours.text_rows else set()
    has_our_scales = not ours.scales or set(theirs.scales or ()) <= set(ours.scales)
    is_adapted_alike = has_our_scales and theirs.notice in (None, ours.notice)
    return is_adapted_alike and theirs.model_dump(include=keys) == ours.model_dump(include=keys)

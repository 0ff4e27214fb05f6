"""Keeps a stored model in step with a file of labels, whoever else changes either."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings
from tgg.core.data.dataset import Encoding, Origin
from tgg.core.writing.drafts import locked
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.storage.model_folder import checksum_in, has_model
from tgg.labelling.labels_file import Entry, LabelsFile, rows_of
from tgg.model.fitting import model_of
from tgg.model.model import Model, check_destination, load
from tgg.model.teaching import Teaching
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import LEARNED, Samples, class_finder, pile_label, spelling
from tgg.read.samples.targets import targets_for
from tgg.read.sources.custom import from_samples, with_pile


class Learner:
    """Teaches the model in `folder` the answers that it lacks, or fits one with these `settings`.

    `model` is None until two classes have names.
    """

    def __init__(self, folder: Path, settings: Settings, options: dict[str, Any]) -> None:
        self._folder, self._settings, self._options = folder, settings, options
        self.model: Model | None = None
        self._checksum: str | None = None
        self._knows_pile = False
        self._encoding: Encoding | None = None
        self._added: set[str] = set()
        check_destination(folder, force=False, may_be_taught=True)
        self._reload()

    @property
    def classifier(self) -> Classifier | None:
        return self.model._classifier if self.model else None

    def learn(self, file: LabelsFile, pile: Samples, encoding: Encoding) -> None:
        """Teach and save the model, and only then mark the answers as learned in the file."""
        with locked(self._folder):
            self._encoding = encoding  # What the pile and the file were encoded by.
            self._reload()
            entries = {key: entry for key, entry in file.entries().items() if len(entry.row)}
            pending = self._pending(list(entries.values()), pile)
            if self._knows_pile and not pending:
                return
            if not (model := self._taught(list(entries.values()), pending, pile)):
                return
            model._checksums[self._folder.resolve()] = self._checksum
            model._barriers |= file.barriers
            model.save(self._folder)
            self.model, self._checksum, self._knows_pile = model, checksum_in(self._folder), True
            with file.changing() as now:
                for key, entry in entries.items():
                    if entry.answer is None and key in now and now[key].answer is None:
                        del now[key]
                    elif key in now:
                        now[key] = now[key].but({LEARNED: entry.label})
                    elif entry.label:  # It was taken back meanwhile.
                        now[key] = entry.but({"label": "", LEARNED: entry.label})

    def _reload(self) -> None:
        if (checksum := checksum_in(self._folder)) != self._checksum or not checksum:
            model = load(self._folder, **self._options) if has_model(self._folder) else None
            is_rescaled = model and self._encoding and not _adapted_alike(model, self._encoding)
            if is_rescaled or (self.model and not (model and _read_alike(model, self.model))):
                raise TggError(
                    f"{self._folder}: the model has gone, or now reads its rows in another way. "
                    "Start labelling again."
                )
            self.model = model
            self._checksum, self._knows_pile = checksum, False

    def _pending(self, entries: list[Entry], pile: Samples) -> list[Entry]:
        """The answers to teach: those that changed, and those of rows that the model lacks.

        So an old answer neither undoes a later `tgg add`, nor brings back a removed class.
        """
        if not (classifier := self.classifier):
            return entries
        find, rows = class_finder(classifier.names), rows_of(entries, pile.take([]))
        targets = targets_for(classifier.encoding)
        lacking = classifier.evidence.labels_of(unlabelled_rows(rows)) < 0

        def is_known(label: str) -> bool:
            found = [find(name) is not None for name in targets.names(label, find)]
            return all(found) and bool(found if targets.exclusive else label)

        return [
            entry
            for entry, lacks in zip(entries, lacking, strict=True)
            if entry.label != entry.learned or (lacks and is_known(entry.label))
        ]

    def _taught(self, entries: list[Entry], pending: list[Entry], pile: Samples) -> Model | None:
        no_rows, classifier = pile.take([]), self.classifier
        emptied = self._emptied(classifier, pending, no_rows) if classifier else []
        if not self.model or not classifier or len(emptied) == len(classifier.names):
            usable = (entry for entry in entries if pile.kind == "features" or entry.row.items)
            return self._fitted([entry for entry in usable if entry.label], pile)
        if emptied:
            labels = np.flatnonzero(np.isin(classifier.names, emptied))
            classifier = head_for(classifier.encoding).remove(classifier, labels, False)
        encoding = classifier.encoding.adapted_as(self._encoding or classifier.encoding)
        teaching = Teaching(classifier, self.model._runtime, encoding)
        withdrawn = rows_of([entry for entry in pending if not entry.label], no_rows)
        answered = rows_of([entry for entry in pending if entry.label], no_rows)
        teaching.samples(replace(answered, several=encoding.several, origin=Origin.PICKED))
        teaching.samples(pile, unlabelled_rows(withdrawn))
        self.model._classifier = grown = teaching.finish()
        self._added |= set(grown.names) - set(classifier.names)
        return self.model

    def _emptied(self, classifier: Classifier, pending: list[Entry], no_rows: Samples) -> list[str]:
        """The classes that only their rows stood for, and whose rows have all been taken away."""
        evidence, rows = classifier.evidence, rows_of(pending, no_rows)
        targets, find = targets_for(classifier.encoding), class_finder(evidence.names)
        staying = {spelling(name) for cell in rows.labels for name in targets.names(cell, find)}
        leaving = evidence.counts_among(unlabelled_rows(rows))
        by_rows_alone = np.isin(evidence.names, list(self._added)) | ~evidence.dataset.described
        by_rows_alone |= not classifier.encoding.describes
        gone = np.flatnonzero(by_rows_alone & (leaving > 0) & (leaving == evidence.counts))
        return [evidence.names[at] for at in gone if spelling(evidence.names[at]) not in staying]

    def _fitted(self, entries: list[Entry], pile: Samples) -> Model | None:
        if len({spelling(entry.label) for entry in entries if not pile_label(entry.label)}) < 2:
            return None
        rows = rows_of(entries, pile.take([]))
        items = [entry.row.items[0] for entry in entries] if pile.kind != "features" else []
        rows = replace(
            rows, ids=range(1, len(rows) + 1), items=items, digests=[], origin=Origin.PICKED
        )
        rows = replace(rows, several=bool(self.model and self.model.several))
        fetched = with_pile(from_samples(rows, self._settings, self._encoding), pile)
        model = model_of(fetched.dataset, self._settings)[0]
        model._classifier = replace(model._classifier, edited=True)
        self._added = set(model.classes_)
        return model


def _adapted_alike(model: Model, ours: Encoding) -> bool:
    theirs = model._classifier.encoding
    has_our_scales = not ours.scales or set(theirs.scales or ()) <= set(ours.scales)
    return has_our_scales and theirs.notice in (None, ours.notice)


def _read_alike(*models: Model) -> bool:
    keys = {"features", "image_encoder", "text_encoder", "text_rows"}
    return len({model._classifier.encoding.model_dump_json(include=keys) for model in models}) == 1

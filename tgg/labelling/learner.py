"""Keeps a stored model in step with a file of labels, whoever else changes either."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings
from tgg.core.writing.drafts import locked
from tgg.encoders.pixels import Scales
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.storage.model_folder import checksum_in, has_model
from tgg.labelling.journal import Entry, Journal, rows_of
from tgg.model.fitting import model_of
from tgg.model.model import Model, check_destination, load
from tgg.model.teaching import Teaching
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import LEARNED, Samples, class_finder, pile_label, spelling
from tgg.read.samples.targets import targets_for
from tgg.read.sources.custom import from_samples, with_pile


class Learner:
    """`model` is None until two classes have names. `settings` are those of a new one."""

    def __init__(self, folder: Path, settings: Settings, options: dict[str, Any]) -> None:
        self._folder, self._settings, self._options = folder, settings, options
        self.model: Model | None = None
        self._checksum: str | None = None
        self._knows_pile = False
        self._scales: Scales = ()
        self._added: set[str] = set()
        check_destination(folder, force=False, may_be_taught=True)
        self._reload()

    @property
    def classifier(self) -> Classifier | None:
        return self.model._classifier if self.model else None

    def learn(self, journal: Journal, pile: Samples, scales: Scales) -> None:
        """The model is saved before the file says so. Learning a label twice does no harm."""
        with locked(self._folder):
            self._scales = scales  # Those that the pile and the file were encoded by.
            self._reload()
            entries = {key: own for key, own in journal.entries().items() if len(own.row)}
            pending = self._pending(list(entries.values()), pile)
            if self._knows_pile and not pending:
                return
            if not (model := self._taught(list(entries.values()), pending, pile)):
                return
            model._checksums[self._folder.resolve()] = self._checksum
            model._barriers |= journal.barriers
            model.save(self._folder)
            self.model, self._checksum, self._knows_pile = model, checksum_in(self._folder), True
            with journal.changing() as now:
                for key, own in entries.items():
                    if own.answer is None and key in now and now[key].answer is None:
                        del now[key]
                    elif key in now:
                        now[key] = now[key].but({LEARNED: own.label})
                    elif own.label:  # It was taken back meanwhile.
                        now[key] = own.but({"label": "", LEARNED: own.label})

    def _reload(self) -> None:
        if (checksum := checksum_in(self._folder)) != self._checksum or not checksum:
            model = load(self._folder, **self._options) if has_model(self._folder) else None
            scales = model._classifier.encoding.scales if model else ()
            is_rescaled = self._scales and not set(scales or ()) <= set(self._scales)
            if is_rescaled or (self.model and not (model and _read_alike(model, self.model))):
                raise TggError(
                    f"{self._folder}: the model has gone, or now reads its rows in another way. "
                    "Start labelling again."
                )
            self.model = model
            self._checksum, self._knows_pile = checksum, False

    def _pending(self, entries: list[Entry], pile: Samples) -> list[Entry]:
        """A label that was learned is not taught over one that `tgg add` has given since, and
        does not bring back a class that was removed. It is taught to a model that never had it.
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
            own
            for own, lacks in zip(entries, lacking, strict=True)
            if own.label != own.learned or (lacks and is_known(own.label))
        ]

    def _taught(self, entries: list[Entry], pending: list[Entry], pile: Samples) -> Model | None:
        nothing, classifier = pile.take([]), self.classifier
        emptied = self._emptied(classifier, pending, nothing) if classifier else []
        if not self.model or not classifier or len(emptied) == len(classifier.names):
            usable = (own for own in entries if pile.kind == "features" or own.row.items)
            return self._fitted([own for own in usable if own.label], pile)
        if emptied:
            labels = np.flatnonzero(np.isin(classifier.names, emptied))
            classifier = head_for(classifier.encoding).remove(classifier, labels, False)
        scales = self._scales or classifier.encoding.scales or self._scales
        encoding = classifier.encoding.with_scales(scales)
        teaching = Teaching(classifier, self.model._runtime, encoding)
        withdrawn = rows_of([own for own in pending if not own.label], nothing)
        answered = rows_of([own for own in pending if own.label], nothing)
        teaching.samples(replace(answered, several=encoding.several))
        teaching.samples(pile, unlabelled_rows(withdrawn))
        self.model._classifier = grown = teaching.finish()
        self._added |= set(grown.names) - set(classifier.names)
        return self.model

    def _emptied(self, classifier: Classifier, pending: list[Entry], nothing: Samples) -> list[str]:
        """The classes that only their rows stood for, and whose rows have all been taken away."""
        evidence, rows = classifier.evidence, rows_of(pending, nothing)
        targets, find = targets_for(classifier.encoding), class_finder(evidence.names)
        staying = {spelling(name) for cell in rows.labels for name in targets.names(cell, find)}
        leaving = evidence.counts_among(unlabelled_rows(rows))
        passing = np.isin(evidence.names, list(self._added)) | ~evidence.dataset.described
        passing |= not classifier.encoding.describes
        gone = np.flatnonzero(passing & (leaving > 0) & (leaving == evidence.counts))
        return [evidence.names[at] for at in gone if spelling(evidence.names[at]) not in staying]

    def _fitted(self, entries: list[Entry], pile: Samples) -> Model | None:
        if len({spelling(own.label) for own in entries if not pile_label(own.label)}) < 2:
            return None
        rows = rows_of(entries, pile.take([]))
        items = [own.row.items[0] for own in entries] if pile.kind != "features" else []
        rows = replace(rows, ids=range(1, len(rows) + 1), items=items, digests=[])
        rows = replace(rows, several=bool(self.model and self.model.several))
        fetched = with_pile(from_samples(rows, self._settings, self._scales), pile)
        model = model_of(fetched.dataset, self._settings)[0]
        model._classifier = replace(model._classifier, edited=True)
        self._added = set(model.classes_)
        return model


def _read_alike(*models: Model) -> bool:
    keys = {"features", "image_encoder", "text_encoder", "text_rows"}
    return len({own._classifier.encoding.model_dump_json(include=keys) for own in models}) == 1

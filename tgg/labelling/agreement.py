"""Where a file of labels and a model differ, and which of the two has changed.

A model notes the version of the file that it learned. A line that differs from that version was
changed in the file. Where the line is as it was and the model differs, the model was changed, by
`tgg add`, `rename` or `remove`.
"""

from collections import defaultdict

from tgg.core.base.errors import many
from tgg.core.base.slips import slips
from tgg.heads.classifier.classifier import Classifier
from tgg.labelling.entries import Entries, Stamp, lessons_in, rows_of
from tgg.labelling.history import Lines
from tgg.labelling.labels_file import LabelsFile
from tgg.read.samples.pile import unlabelled_rows
from tgg.read.samples.samples import LEARNED, Samples, class_finder, spelling
from tgg.read.samples.targets import targets_for


class Comparison:
    """A file's `entries`, beside the lines that a model has `learned`, and its `answers` now."""

    def __init__(
        self, classifier: Classifier, file: LabelsFile, entries: Entries, no_rows: Samples
    ) -> None:
        self._classifier, self._file = classifier, file
        self._targets, self._find = targets_for(classifier.encoding), class_finder(classifier.names)
        self.lessons = lessons_in(entries)
        readable = {key: entry for key, entry in entries.items() if len(entry.row)}
        self._rows = rows = unlabelled_rows(rows_of(readable.values(), no_rows))
        self.answers = dict(zip(readable, classifier.evidence.answers(rows), strict=True))
        self.learned = self._learned(entries)

    def differs(self, key: int) -> bool:
        found = map(self._find, self._targets.names(self.lessons[key].label, self._find))
        return self.answers[key] is None or set(found) != set(self.answers[key] or ())

    def is_as_learned(self, key: int) -> bool:
        return key in self.learned and self.learned[key]["label"] == self.lessons[key].label

    def changed_in_model(self) -> dict[int, str | None]:
        """The model's answers for lines that it has outgrown, with None where the class went."""
        evidence, found = self._classifier.evidence, dict[int, str | None]()
        places = dict(zip(self.answers, evidence.find(self._rows), strict=True))
        for key in filter(self.differs, filter(self.is_as_learned, self.lessons)):
            names = self._targets.names(self.lessons[key].label, self._find)
            if (answer := self.answers[key]) is None:
                found |= {key: None} if None in map(self._find, names) else {}
            # A model takes two rows that are all but equal for one.
            elif places[key] < 0 or evidence.kept.digests[
                places[key]
            ] not in self.lessons.keys() - {key}:
                found[key] = self._targets.cell([evidence.names[label] for label in answer])
        return found

    def mended_names(self) -> dict[str, str]:
        """The classes whose every row was given, outside, a new name that is one slip away."""
        outside, changes = self._file.history.edited_outside(), defaultdict(list)
        for key, cells in self.learned.items():
            now = self.lessons[key].label if key in self.lessons and key in outside else ""
            before, after = (set(self._targets.names(c, self._find)) for c in (cells["label"], now))
            for name in before - after:
                changes[name].append(sorted(after - before))
        found: dict[str, str] = {}
        for old, (first, *others) in changes.items():
            label, new = self._find(old), first[0] if len(first) == 1 else ""
            is_whole = label is not None and self._classifier.counts[label] == 1 + len(others)
            is_slip = new and (slips([new], [old]) or spelling(new) == spelling(old))
            if is_whole and is_slip and self._find(new) in (None, label):
                found |= {old: new} if all(names == first for names in others) else {}
        return found

    def _learned(self, entries: Entries) -> Lines:
        history, versions = self._file.history, self._classifier.followed.versions
        lines = history.at(versions.get(history.id))
        # Without its history, or from an earlier release, a file itself says what was learned.
        is_earlier = not any(Stamp.of(entry.cells) for entry in entries.values())
        has_some = any(answer is not None for answer in self.answers.values())
        if lines is None and (history.id in versions or (is_earlier and has_some)):
            lines = {key: e.cells | {"label": e.cells[LEARNED]} for key, e in entries.items()}
        return {key: cells for key, cells in (lines or {}).items() if cells["label"]}


def follow_model(classifier: Classifier, file: LabelsFile, no_rows: Samples) -> None:
    """Write into the file what was changed in the model since it last learned."""
    with file.changing() as entries:
        changes = Comparison(classifier, file, entries, no_rows).changed_in_model()
        for key, label in changes.items():
            if label is None:
                del entries[key]
            else:
                entries[key] = entries[key].answered(label)
    if gone := list(changes.values()).count(None):
        file.tell(f"Back in the pile, as their class was removed: {many(gone, 'row')}.")
    if moved := len(changes) - gone:
        file.tell(f"Changed to agree with tgg add, rename or remove: {many(moved, 'answer')}.")

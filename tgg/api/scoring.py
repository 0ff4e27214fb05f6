"""`tgg score`: how a model does on labelled rows, and when to trust it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tgg.api.ranking import cores_for
from tgg.base.errors import TggError, did_you_mean, warn
from tgg.base.files import as_json
from tgg.base.outputs import Output
from tgg.base.privacy import Barriers, barriers_of
from tgg.base.reading import UTF8
from tgg.classifier.classifier import Classifier
from tgg.encoders.encoders import Runtime
from tgg.evaluation.judging import UNKNOWN, Batch, Judged, judge
from tgg.evaluation.scorecard import counted, scorecard
from tgg.evaluation.suspects import count_strong
from tgg.readers.samples.inputs import as_path
from tgg.readers.samples.labelled import read_labelled
from tgg.readers.samples.samples import THINGS, Samples, class_finder, kind_of, pile_label
from tgg.readers.tables.roles import LABELS
from tgg.report.examples import (
    EXAMPLES,
    GROUPS,
    SUSPECT_COLUMNS,
    Example,
    as_csv,
    listed_mistakes,
    photos_in,
    shown_of,
    suspects_csv,
    with_names,
)
from tgg.report.folder import PAGE, SUSPECTS
from tgg.report.score_page import Call, score_notes, score_page, score_summary

FIGURES, MISTAKES, RECORD = "scores.json", "mistakes.csv", ".scored.json"
UNKNOWN_LABELS_WITH_EXAMPLES = 1_000


class Scores:
    """`accuracy` is the mean over classes, in percent, or None where no label was known.

    `figures` is what scores.json holds, and `suspects` and `mistakes` what their files do.
    """

    def __init__(self, judged: Judged, labels: "_Labels", classifier: Classifier, call: Call):
        threshold = (classifier.unknown_below, classifier.tells_unknown)
        figures = scorecard(judged.verdicts, labels.names, *threshold)
        figures["unknown"]["labels"] = labels.unknown()
        figures |= {
            "suspects": len(judged.suspects),
            "strong_suspects": count_strong(judged.suspects),
        }
        evidence = classifier.evidence
        undigested = evidence.size - len(evidence.kept) - len(evidence.rest.digests)
        figures["notes"] = score_notes(figures, undigested, judged.passed_over)
        self.figures: dict[str, Any] = call.names | figures
        self.accuracy: float | None = figures["accuracy"]
        self._suspects = with_names(judged.suspects, labels.names)
        self.suspects = self._suspects[SUSPECT_COLUMNS].reset_index(drop=True)
        wrong = counted(judged.mistakes, figures["test_rows_only"])
        wrong = with_names(wrong, labels.names).assign(known=wrong["label"] != UNKNOWN)
        self._mistakes = wrong.assign(label=wrong["label"].where(wrong["known"], wrong["given"]))
        self.mistakes = listed_mistakes(self._mistakes)
        self._strangers, self._call = labels.examples, call
        self.barriers = barriers_of(call.input, photos_in(judged.suspects, judged.mistakes))

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, verbose: bool = False) -> str:
        return score_summary(self.figures, self._call, verbose)

    def write(self, folder: str | PathLike[str], force: bool = False) -> Path:
        """Write the figures, the two lists and the page, and return the page's path."""
        examples = (self._suspects, self._mistakes, self._strangers)
        return write_scores(self, folder, score_page(self.figures, self._call, *examples), force)


def scores_output(folder: str | PathLike[str], force: bool, barriers: Barriers) -> Output:
    """Checked, so that a folder which cannot be written is refused before any work."""
    if Path(folder).is_file():
        raise TggError(f"{folder}: that is a file. Give a folder for the scores.")
    output = Output(Path(folder), force, barriers, RECORD)
    output.check([FIGURES, PAGE, SUSPECTS, MISTAKES])
    return output


def write_scores(scores: Any, folder: str | PathLike[str], page: bytes, force: bool) -> Path:
    files = {
        PAGE: page,
        SUSPECTS: suspects_csv(scores.suspects),
        MISTAKES: as_csv(scores.mistakes),
        FIGURES: as_json(scores.figures),
    }
    scores_output(folder, force, scores.barriers).write(files)
    return Path(folder, PAGE)


def score_model(
    classifier: Classifier,
    runtime: Runtime,
    source: Any,
    labels: Any = None,
    model: Path | None = None,
) -> Scores:
    known, encoding = _Labels(classifier.names), classifier.encoding
    call = call_of(classifier, runtime, source, model)
    batches = read_labelled(source, encoding, runtime, classifier.names, labels)
    with cores_for(classifier):
        judged = judge(classifier, known.numbered(batches, call.names["input"]))
    return Scores(judged, known, classifier, call)


def call_of(classifier: Classifier, runtime: Runtime, source: Any, model: Path | None) -> Call:
    encoding, reading = classifier.encoding, classifier.encoding.reading
    flags = ["--encoder", runtime.folder] if runtime.folder else []
    flags += [f"--{r}-column={reading.columns[r][0]}" for r in reading.named if r not in LABELS]
    flags += [] if reading.encoding == UTF8 else ["--encoding", reading.encoding]
    return Call(model, as_path(source, encoding), THINGS[kind_of(encoding)], flags, encoding.scales)


class _Labels:
    """Turns labels into class numbers, and keeps count of those that the model does not know."""

    def __init__(self, names: list[str]) -> None:
        self.names, self._find = names, class_finder(names)
        self.examples: dict[str, list[Example]] = {}
        self._counts: Counter[str] = Counter()
        self.blank = 0

    def numbered(self, batches: Iterable[Samples], place: str) -> Iterator[Batch]:
        found = False
        for batch in filter(len, map(self._labelled, batches)):
            numbers = {label: self._find(label) for label in set(batch.labels)}
            shown = shown_of(batch)
            for row, label in enumerate(batch.labels):
                if numbers[label] is None:
                    self._note(label, Example(batch.ids[row], shown[row]))
            columns = {
                "id": pd.Series(list(batch.ids), dtype=object),
                "shown": pd.Series(shown, dtype=object),
                "label": [
                    UNKNOWN if numbers[own] is None else numbers[own] for own in batch.labels
                ],
                "given": pd.Series(batch.labels, dtype=object),
                "picked": batch.picked,
                "is_test": [side == "test" for side in batch.splits] or False,
            }
            found = True
            yield pd.DataFrame(columns), batch.as_rows(np.array(columns["label"]))
        if not found:
            raise TggError(
                f"{place}: every label is blank, so nothing can be scored. Fill some in."
            )
        if self.blank:
            warn(f"{place}: {self.blank:,} rows have no label, and are not scored.")

    def _labelled(self, batch: Samples) -> Samples:
        self.blank += batch.labels.count("")
        return batch.answered() if self.blank else batch

    def unknown(self) -> list[dict[str, Any]]:
        def hint(at: int, label: str) -> str:
            return "" if at >= GROUPS or pile_label(label) else did_you_mean(label, self.names)

        return [
            {"label": label, "rows": rows, "hint": hint(at, label)}
            for at, (label, rows) in enumerate(self._counts.most_common())
        ]

    def _note(self, label: str, example: Example) -> None:
        self._counts[label] += 1
        if len(self._counts) <= UNKNOWN_LABELS_WITH_EXAMPLES and self._counts[label] <= EXAMPLES:
            self.examples.setdefault(label, []).append(example)

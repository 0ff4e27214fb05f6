"""`tgg score`: how a model does on labelled rows, and when to trust it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tgg.api.ranking import cores_for
from tgg.base.errors import TggError, did_you_mean, warn
from tgg.base.files import check_replaceable, locked, read_json, write_bytes
from tgg.classifier.classifier import Classifier
from tgg.encoders.encoders import Runtime
from tgg.evaluation.judging import UNKNOWN, Batch, Judged, judge
from tgg.evaluation.scorecard import counted, scorecard
from tgg.evaluation.suspects import count_strong
from tgg.readers.samples.inputs import as_path
from tgg.readers.samples.labelled import read_labelled
from tgg.readers.samples.samples import Samples, class_finder
from tgg.report.examples import (
    EXAMPLES,
    GROUPS,
    SUSPECT_COLUMNS,
    Example,
    is_suspects_csv,
    suspects_csv,
    with_names,
)
from tgg.report.folder import PAGE, SUSPECTS
from tgg.report.rendering import LONGEST_TEXT, shortened
from tgg.report.score_page import GENERATOR, score_notes, score_page, score_summary

FIGURES = "scores.json"
UNKNOWN_LABELS_WITH_EXAMPLES = 1_000


class Scores:
    """`accuracy` is the mean over classes, in percent, or None where no label was known.

    `figures` is what scores.json holds, and `suspects` what suspects.csv does.
    """

    def __init__(
        self, judged: Judged, labels: "_Labels", classifier: Classifier, name: str
    ) -> None:
        figures = scorecard(judged.verdicts, labels.names, classifier.calibration.unknown_below)
        figures["unknown"]["labels"] = labels.unknown()
        figures |= {
            "suspects": len(judged.suspects),
            "strong_suspects": count_strong(judged.suspects),
        }
        figures["notes"] = score_notes(
            figures, len(classifier.evidence.kept), int(classifier.counts.sum()), judged.passed_over
        )
        self.figures: dict[str, Any] = {"written_by": GENERATOR, "input": name} | figures
        self.accuracy: float | None = figures["accuracy"]
        self._suspects = with_names(judged.suspects, labels.names)
        self.suspects = self._suspects[SUSPECT_COLUMNS].reset_index(drop=True)
        rows = counted(judged.examples, figures["test_rows_only"])
        self._mistakes = with_names(rows[rows["label"] != rows["guess"]], labels.names)
        self._strangers = labels.examples

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        return score_summary(self.figures)

    def write(self, folder: str | PathLike[str], force: bool = False) -> Path:
        """Write scores.json, suspects.csv and report.html, and return the page's path."""
        folder = Path(folder)
        check_scores_folder(folder, force)
        figures = json.dumps(self.figures, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
        files = {
            PAGE: score_page(self.figures, self._suspects, self._mistakes, self._strangers),
            SUSPECTS: suspects_csv(self.suspects),
            FIGURES: figures.encode(errors="backslashreplace"),
        }
        with locked(folder / FIGURES):
            for name, content in files.items():
                write_bytes(folder / name, content)
        return folder / PAGE


def score_model(
    classifier: Classifier, runtime: Runtime, source: Any, labels: Any = None
) -> Scores:
    known = _Labels(classifier.names)
    name = (
        path.resolve().name if (path := as_path(source, classifier.encoding)) else "the rows given"
    )
    batches = known.numbered(read_labelled(source, classifier.encoding, runtime, labels), name)
    with cores_for(classifier):
        judged = judge(classifier, batches)
    return Scores(judged, known, classifier, name)


def check_scores_folder(folder: str | PathLike[str], force: bool = False) -> None:
    """Refuse a folder in which writing scores would lose something else."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise TggError(f"{folder}: that is a file. Give a folder for the scores.")
    check_replaceable(folder / FIGURES, "a file of scores", _is_figures, force)
    check_replaceable(folder / PAGE, "a page of scores", _is_page, force)
    # A project's reports folder has a list of this kind, but also a page that is refused above.
    check_replaceable(folder / SUSPECTS, "a list of suspects", is_suspects_csv, force)


def _is_figures(path: Path) -> bool:
    return bool(read_json(path)["written_by"] == GENERATOR)


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return f'<meta name="generator" content="{GENERATOR}">'.encode() in file.read(400)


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
            shown = [
                shortened(item, LONGEST_TEXT)
                if isinstance(item, str)
                else item
                if isinstance(item, Path)
                else None
                for item in batch.items or [None] * len(batch)
            ]
            for row, label in enumerate(batch.labels):
                if numbers[label] is None:
                    self._note(label, Example(batch.ids[row], shown[row]))
            columns = {
                "id": pd.Series(list(batch.ids), dtype=object),
                "shown": pd.Series(shown, dtype=object),
                "label": [
                    UNKNOWN if numbers[own] is None else numbers[own] for own in batch.labels
                ],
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
        return batch.take(np.flatnonzero(list(map(bool, batch.labels)))) if self.blank else batch

    def unknown(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "rows": rows, "hint": did_you_mean(label, self.names * (at < GROUPS))}
            for at, (label, rows) in enumerate(self._counts.most_common())
        ]

    def _note(self, label: str, example: Example) -> None:
        self._counts[label] += 1
        if len(self._counts) <= UNKNOWN_LABELS_WITH_EXAMPLES and self._counts[label] <= EXAMPLES:
            self.examples.setdefault(label, []).append(example)

"""What `tgg score` gives, whichever head measured it, and the files that it writes."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from tgg.core.base.errors import TggError, printable
from tgg.core.base.reading import AND, UTF8
from tgg.core.data.dataset import Encoding
from tgg.core.writing.files import as_json
from tgg.core.writing.outputs import Output
from tgg.core.writing.privacy import PUBLIC, Barriers, barriers_of
from tgg.encoders.encoders import Runtime
from tgg.read.samples.inputs import as_path
from tgg.read.samples.samples import THINGS, kind_of
from tgg.read.tables.roles import LABEL_COLUMNS
from tgg.score.measures.rechecks import paired_check, threshold_check
from tgg.score.pages.examples import (
    as_csv,
    listed_changes,
    listed_mistakes,
    listed_suspects,
    photos_in,
)
from tgg.score.pages.recheck_words import Section, comparison_section, threshold_section
from tgg.score.pages.score_page import ScoreContext

PAGE, FIGURES, SUSPECTS, MISTAKES = "report.html", "scores.json", "suspects.csv", "mistakes.csv"
CHANGED, SCORES_RECORD = "changed.csv", ".scored.json"


class Scores:
    """How a model did on labelled rows.

    `accuracy` is in percent: the mean over classes, or with several labels a row the micro F1. It
    is None where no label was known. `figures` is what scores.json holds, and `suspects`,
    `mistakes` and `changed` what their files do.
    """

    def __init__(
        self,
        context: ScoreContext,
        figures: dict[str, Any],
        accuracy: float | None,
        suspects: pd.DataFrame,
        mistakes: pd.DataFrame,
        summary: Callable[[bool], str],
        page: Callable[..., bytes],
    ) -> None:
        self.figures, self.accuracy = figures, accuracy
        self.suspects = listed_suspects(suspects)
        self.mistakes = listed_mistakes(mistakes)
        self.changed: pd.DataFrame | None = None
        self._summary, self._page, self._context = summary, page, context
        self._sections: list[Section] = []
        self._barriers = barriers_of(context.input, photos_in(suspects, mistakes))

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, verbose: bool = False) -> str:
        added = (f"{part.title}: {' '.join(part.lines)}" for part in self._sections)
        return "\n".join([self._summary(verbose), *map(printable, added)])

    def check_threshold(self, answers: pd.DataFrame, threshold: float) -> None:
        """Add whether it holds. `answers` are as `answers_on` gives them."""
        if not len(fair := answers[~answers["picked"] & ~answers["met"]]):
            raise TggError(
                f"{self._context.names['input']}: every row was picked for labelling, or the model "
                "has learned from it, so none can test a threshold. Draw a sample of new rows with "
                "tgg next --random."
            )
        found = threshold_check(fair["trusted"].to_numpy(), fair["right"].to_numpy(), threshold)
        self.figures["review_below"] = found
        left_out = len(answers) - len(fair)
        self._sections.append(threshold_section(found, self._context.thing, left_out))

    def compare(self, both: pd.DataFrame, left_out: int, name: str) -> None:
        """Add how it differs from the model of that `name`, on rows from `side_by_side`."""
        found = paired_check(both["right"].to_numpy(), both["right_before"].to_numpy())
        self.figures["against"] = found = {"model": name, "left_out": left_out} | found
        changed = both[both["answer"] != both["answer_before"]]
        self.changed = listed_changes(changed)
        self._barriers |= barriers_of(photos_in(changed))
        self._sections.append(comparison_section(found, self._context.thing, changed))

    def write(self, folder: str | PathLike[str], force: bool = False) -> Path:
        """Write the figures, the two lists and the page, and return the page's path."""
        files = {
            PAGE: self._page(sections=self._sections),
            SUSPECTS: as_csv(self.suspects.round({"doubt": 2})),
            MISTAKES: as_csv(self.mistakes),
            FIGURES: as_json(self.figures),
        }
        files |= {} if self.changed is None else {CHANGED: as_csv(self.changed)}
        scores_output(folder, force, self._barriers).write(files)
        return Path(folder, PAGE)


def scores_output(folder: str | PathLike[str], force: bool, barriers: Barriers = PUBLIC) -> Output:
    output = Output(Path(folder), force, barriers, SCORES_RECORD)
    return writable(output, "scores", [FIGURES, PAGE, SUSPECTS, MISTAKES])


def writable(output: Output, what: str, names: list[str]) -> Output:
    """Refuse a folder that cannot take those files. Call it before the work too."""
    if output.path.is_file():
        raise TggError(f"{output.path}: that is a file. Give a folder for the {what}.")
    output.check(names)
    return output


def context_of(
    encoding: Encoding, runtime: Runtime, source: Any, model: Path | None
) -> ScoreContext:
    """What was scored, with the flags that `tgg predict` would need to read the same input."""
    reading = encoding.reading
    flags = ["--encoder", runtime.folder] if runtime.folder else []
    flags += [
        f"--{role}-column={name}"
        for role in reading.named
        if role not in LABEL_COLUMNS
        for name in reading.columns[role][0].split(AND)
    ]
    flags += [] if reading.encoding == UTF8 else ["--encoding", reading.encoding]
    thing = THINGS[kind_of(encoding)]
    return ScoreContext(model, as_path(source, encoding), thing, flags, encoding.scales)

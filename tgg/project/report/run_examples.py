"""The rows that a run's report shows: mistakes of its hardest classes, and suspect labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tgg.core.base import layout
from tgg.core.base.errors import TggError, many, warn
from tgg.core.base.reading import reading_of
from tgg.core.base.settings import Settings
from tgg.core.data.dataset import Info
from tgg.heads.one.judging import judge_kept
from tgg.heads.storage.model_file import read_model
from tgg.read.samples.labelled import shown_for
from tgg.score.measures.suspects import count_strong
from tgg.score.pages.examples import (
    EXAMPLES_A_GROUP,
    Example,
    examples_of,
    first_suspects,
    with_names,
)

HARDEST_CLASSES_WITH_EXAMPLES = 6
Hardest = list[tuple[dict[str, Any], list[Example]]]


@dataclass(frozen=True)
class TrainingSuspects:
    """The training labels in doubt, how many are in strong doubt, and which rows were checked."""

    listed: pd.DataFrame
    strong: int
    scope: str


def training_suspects() -> TrainingSuspects | None:
    """Judge the rows that the project's model keeps. None where it has none that can be."""
    folder = layout.MODEL if layout.MODEL.exists() else layout.TRAINED
    if not folder.exists():
        return None
    classifier = read_model(folder)
    try:
        judged = judge_kept(classifier)
    except TggError:
        return None
    kept, rows = len(judged.verdicts), int(classifier.counts.sum())
    listed = with_names(judged.suspects, classifier.names)
    scope = f"Each of the model's {many(rows, 'row')} is judged with itself left out."
    if kept < rows:
        scope = f"{kept:,} of {rows:,} rows were checked; tgg score on the source checks more."
    return TrainingSuspects(listed, count_strong(listed), scope)


def run_examples(
    info: Info,
    settings: Settings,
    classes: pd.DataFrame,
    predictions: pd.DataFrame,
    suspects: TrainingSuspects | None,
) -> tuple[Hardest, list[Example]]:
    """Each of the hardest classes with a few of its mistakes, and the first suspects."""
    wrong = predictions[predictions["label"] != predictions["gzsl"]]
    hardest = (
        classes[classes["accuracy"] < 100].head(HARDEST_CLASSES_WITH_EXAMPLES).to_dict("records")
    )
    groups = [
        examples_of(wrong[wrong["label"] == hard["class"]].head(EXAMPLES_A_GROUP), answer="gzsl")
        for hard in hardest
    ]
    groups.append(first_suspects(suspects.listed) if suspects else [])
    found = shown_in_source(info, settings, [str(row.id) for group in groups for row in group])
    *mistakes, doubted = (
        [row._replace(shown=found.get(str(row.id))) for row in group] for group in groups
    )
    # Bare row numbers would add nothing to the table of classes.
    shown = [(hard, rows if found else []) for hard, rows in zip(hardest, mistakes, strict=True)]
    return shown, doubted


def shown_in_source(info: Info, settings: Settings, ids: list[str]) -> dict[str, Path | str]:
    """Each of these rows' photo or text, read from the source again, by its id."""
    if not (ids and (info.encoding.image_encoder or info.encoding.text_rows)):
        return {}
    try:
        found = shown_for(Path(settings.source), ids, reading_of(settings.fetch))
    except (TggError, OSError) as error:
        warn(f"the report shows no photos or texts, as the source cannot be read: {error}")
        return {}
    return found

"""Rows as people see them: photos or texts on a page, and the list of suspect labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tgg.core.writing.spreadsheet import csv_bytes
from tgg.read.samples.labelled import Shown
from tgg.read.samples.samples import Samples
from tgg.score.measures.suspects import STRONG_DOUBT, count_strong

SUSPECT_COLUMNS = ["id", "label", "suggested", "doubt"]
MISTAKE_COLUMNS = ["id", "label", "prediction", "probability"]
# A page's section shows so many groups, with so many rows in view and the others behind a click.
GROUPS_SHOWN, EXAMPLES_A_GROUP, MOST_EXAMPLES_A_GROUP = 12, 4, 200
FEWEST_SUSPECTS_SHOWN, MOST_SUSPECTS_SHOWN = 6, 48


class Example(NamedTuple):
    """One row on a page: its photo or text, and the words to put under it."""

    id: object
    shown: Shown
    label: str | None = None
    answer: str | None = None
    remark: str = ""


def examples_of(rows: pd.DataFrame, label: str = "", answer: str = "") -> list[Example]:
    """A table's rows as examples. `label` and `answer` name the columns to put under each."""
    return [
        Example(row["id"], row.get("shown"), row.get(label), row.get(answer), row.get("remark", ""))
        for row in rows.to_dict("records")
    ]


def first_suspects(suspects: pd.DataFrame) -> list[Example]:
    count = np.clip(count_strong(suspects), FEWEST_SUSPECTS_SHOWN, MOST_SUSPECTS_SHOWN)
    first = suspects.head(count)
    remarks = np.where(first["doubt"] > STRONG_DOUBT, "strong doubt", "")
    return examples_of(first.assign(remark=remarks), "label", "suggested")


def shown_of(samples: Samples) -> list[Shown]:
    """What a page can show of each row."""
    shown = [item if isinstance(item, str | Path | bytes) else None for item in samples.items]
    return shown or [None] * len(samples)


def listed_mistakes(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.assign(prediction=rows["guess"], probability=rows["confidence"].astype(float))
    return _with_texts(table[MISTAKE_COLUMNS].round({"probability": 6}), rows)


def listed_suspects(rows: pd.DataFrame) -> pd.DataFrame:
    return _with_texts(rows[SUSPECT_COLUMNS], rows)


def listed_changes(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.assign(before=rows["answer_before"], after=rows["answer"])
    return _with_texts(table[["id", "label", "before", "after"]], rows)


def _with_texts(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    if any(isinstance(shown, str) for shown in rows.get("shown", ())):
        table = table.assign(text=rows["shown"].to_numpy())
    return table.reset_index(drop=True)


def with_names(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    name_of = np.array(names, object)
    numbered = [column for column in ("label", "guess", "suggested") if column in rows]
    return rows.assign(**{column: name_of[rows[column].to_numpy(int)] for column in numbered})


def suspects_line(strong: int, listed: int) -> str:
    slight = listed - strong
    return f"Your labels: {strong:,} in strong doubt, and {slight:,} in slight doubt"


def suspects_csv(suspects: pd.DataFrame) -> bytes:
    return as_csv(listed_suspects(suspects).round({"doubt": 2}))


def as_csv(table: pd.DataFrame) -> bytes:
    return csv_bytes([list(table), *table.itertuples(index=False)])


def photos_in(*tables: pd.DataFrame) -> list[Path]:
    """The paths of the photos that a page may show of these rows."""
    return [shown for table in tables for shown in table["shown"] if isinstance(shown, Path)]

"""Rows as people see them: photos or texts on a page, and the list of suspect labels."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tgg.base.spreadsheet import append_rows
from tgg.evaluation.suspects import count_strong
from tgg.readers.samples.labelled import Shown
from tgg.report.rendering import many

SUSPECT_COLUMNS = ["id", "label", "suggested", "doubt"]
GROUPS, EXAMPLES = 12, 4
FEWEST_SUSPECTS, MOST_SUSPECTS = 6, 48


class Example(NamedTuple):
    id: object
    shown: Shown
    label: str | None = None
    answer: str | None = None


def examples_of(rows: pd.DataFrame, label: str = "", answer: str = "") -> list[Example]:
    """`label` and `answer` name the columns to put under each row."""
    return [
        Example(row["id"], row.get("shown"), row.get(label), row.get(answer))
        for row in rows.to_dict("records")
    ]


def first_suspects(suspects: pd.DataFrame) -> list[Example]:
    count = np.clip(count_strong(suspects), FEWEST_SUSPECTS, MOST_SUSPECTS)
    return examples_of(suspects.head(count), "label", "suggested")


def with_names(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    name_of = np.array(names, object)
    numbered = [column for column in ("label", "guess", "suggested") if column in rows]
    return rows.assign(**{column: name_of[rows[column].to_numpy(int)] for column in numbered})


def suspects_line(strong: int, listed: int) -> str:
    slight = listed - strong
    return f"Suspects: {many(strong, 'label')} in strong doubt, and {slight:,} in slight doubt"


def suspects_csv(suspects: pd.DataFrame) -> bytes:
    rows = suspects[SUSPECT_COLUMNS].round({"doubt": 2}).itertuples(index=False)
    append_rows(sheet := io.StringIO(), [SUSPECT_COLUMNS, *rows])
    return sheet.getvalue().encode(errors="backslashreplace")


def is_suspects_csv(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(200).strip() == ",".join(SUSPECT_COLUMNS).encode()

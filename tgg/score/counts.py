"""What `tgg count` gives, and the files that it writes."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from tgg.core.writing.outputs import Output
from tgg.core.writing.privacy import PUBLIC, Barriers
from tgg.score.pages.count_page import Counted, Part, count_page, count_summary
from tgg.score.pages.examples import as_csv
from tgg.score.pages.score_page import ScoreContext
from tgg.score.scores import PAGE, writable

COUNTS, COUNTS_BY = "counts.csv", "counts_by.csv"
COUNTS_RECORD = ".counted.json"


class Counts:
    """How much there is of each class, the largest first.

    `table` is counts.csv, and `by` is counts_by.csv or None. Shares are in percent. `checked` is
    the number of checked rows. `changes` says in words which differences are more than noise.
    """

    def __init__(self, counted: Counted, context: ScoreContext, barriers: Barriers) -> None:
        self._counted, self._context, self._barriers = counted, context, barriers
        self.table, self.checked = self._table(counted.whole), counted.whole.checked
        self.changes, self.by = counted.changes, None
        if counted.parts:
            tables = {p.name: self._table(p).assign(checked=p.checked) for p in counted.parts}
            title = counted.by + "_" * (counted.by in [*self.table, "checked"])
            self.by = pd.concat(tables, names=[title]).reset_index(0).reset_index(drop=True)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        return count_summary(self._counted, self._context)

    def write(self, folder: str | PathLike[str], force: bool = False) -> Path:
        """Write the tables and the page, and return the page's path."""
        tables = {COUNTS: self.table} | ({} if self.by is None else {COUNTS_BY: self.by})
        files = {
            name: as_csv(table.astype(object).where(table.notna(), ""))
            for name, table in tables.items()
        }
        files[PAGE] = count_page(self._counted, self._context)
        counts_output(folder, force, self._barriers).write(files)
        return Path(folder, PAGE)

    def _table(self, part: Part) -> pd.DataFrame:
        order = self._counted.order
        share, low, high = (100 * end[order] for end in part.shares)
        return pd.DataFrame(
            {
                "class": [self._counted.names[at] for at in order],
                "rows": np.round(share * part.rows / 100).astype(int),
                "share": share.round(2),
                # Outwards, so that rounding leaves the truth inside.
                "low": np.floor((100 * low).round(6)) / 100,
                "high": np.ceil((100 * high).round(6)) / 100,
            }
        )


def counts_output(folder: str | PathLike[str], force: bool, barriers: Barriers = PUBLIC) -> Output:
    return writable(Output(Path(folder), force, barriers, COUNTS_RECORD), "counts", [PAGE, COUNTS])

"""Scores for several labels a row, and the labels that are probably wrong or missing."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from tgg.core.base.vectors import Array
from tgg.score.measures.agreement import log_odds
from tgg.score.measures.suspects import MOST_SUSPECTS
from tgg.score.measures.trust import Figures


def each_label(names: Sequence[str], truth: Array, shares: Array, given: Array) -> list[Figures]:
    """Each label's scores in percent, or None with no rows. The arrays are (rows, labels)."""
    counts = zip(truth.sum(axis=0), given.sum(axis=0), (truth & given).sum(axis=0), strict=True)
    return [
        {
            "name": names[at],
            "rows": int(rows),
            "given": int(said),
            "right": int(right),
            "precision": _percent(right, said),
            "recall": _percent(right, rows),
            "f1": _percent(2 * right, rows + said),
            "average_precision": _percent(average_precision_score(truth[:, at], shares[:, at]), 1)
            if rows
            else None,
        }
        for at, (rows, said, right) in enumerate(counts)
    ]


def overall(labels: Sequence[Figures]) -> Figures:
    """Scores over these labels together. The two means leave out labels that no row has."""
    rows, given, right = (sum(label[key] for label in labels) for key in ("rows", "given", "right"))
    present = [label for label in labels if label["rows"]]
    return {
        "micro_f1": _percent(2 * right, rows + given) if rows else None,
        "macro_f1": _percent(sum(label["f1"] for label in present), 100 * len(present)),
        "map": _percent(sum(label["average_precision"] for label in present), 100 * len(present)),
        "precision": _percent(right, given),
        "recall": _percent(right, rows),
    }


def by_kind(labels: Sequence[Figures], has_rows: Array) -> Figures:
    """Scores over all labels, and apart for those with training rows and those held out."""
    sides = {"seen": has_rows, "held_out": ~has_rows}
    return overall(labels) | {
        kind: overall(list(compress(labels, side))) for kind, side in sides.items()
    }


def doubted(truth: Array, shares: Array) -> pd.DataFrame:
    """Each `row` and `label` on which the model's log odds, its `doubt`, are against the person.

    People miss a label far more often than they give a rare one by mistake. So one that they gave
    is in doubt only as far as the model finds it less likely there than on an average row.
    """
    usual = np.minimum(0.5, (truth.sum(axis=0) + 1) / (len(truth) + 2))
    rows, labels = np.nonzero(np.where(truth, shares < usual, shares > 0.5))
    said = shares[rows, labels].astype(np.float64)
    even = np.where(truth[rows, labels], usual[labels], 0.5)
    doubts = np.abs(log_odds(said, 1 - said) - log_odds(even, 1 - even))
    table = pd.DataFrame(
        {"row": rows, "label": labels, "has": truth[rows, labels], "doubt": doubts}
    )
    return table.sort_values("doubt", ascending=False, kind="stable").head(MOST_SUSPECTS)


def _percent(part: float, whole: float) -> float | None:
    return round(100 * float(part) / float(whole), 2) if whole else None

"""The figures of `tgg score`, as scores.json holds them. docs/scoring.md names the keys."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tgg.core.data.scores import class_accuracy
from tgg.score.measures import trust
from tgg.score.measures.per_class import confusions
from tgg.score.measures.promise import review_thresholds
from tgg.score.measures.trust import Figures

UNKNOWN_LABEL = -1  # The label of a row whose class the model lacks.
MOST_CONFUSED_PAIRS = 100


def _counted(verdicts: pd.DataFrame, on_test: bool) -> pd.DataFrame:
    """The rows that the figures count: the test rows where there is a split, and else all."""
    return verdicts[verdicts["is_test"]] if on_test else verdicts


def scorecard(
    verdicts: pd.DataFrame, names: Sequence[str], unknown_below: float, tells_unknown: bool
) -> Figures:
    is_known = verdicts["label"] != UNKNOWN_LABEL
    on_test = bool((verdicts["is_test"] & is_known).any())
    rows = _counted(verdicts[is_known], on_test)
    labels, confidence = rows["label"].to_numpy(), rows["confidence"].to_numpy()
    right = labels == rows["guess"].to_numpy()
    cosines = (part["closeness"].dropna().to_numpy() for part in (rows, verdicts[~is_known]))
    fair = _counted(verdicts[verdicts["fair"]], on_test)
    is_right = (fair["label"] == fair["guess"]).to_numpy()
    review = review_thresholds(fair["trusted"].to_numpy(), is_right)
    of_no_class = fair.loc[fair["label"] == UNKNOWN_LABEL, "trusted"].to_numpy(float)
    for promise in review:
        passed = int((of_no_class >= promise["threshold"]).sum()) if promise["rows"] else None
        promise["unknown_passed"] = passed
    pairs = confusions(rows["label"], rows["guess"])
    return trust.mean_accuracy(labels, right) | {
        "row_accuracy": trust.percent(right.mean()) if len(rows) else None,
        "rows": len(rows),
        "rows_read": len(verdicts),
        "test_rows_only": on_test,
        "trained_on": int(verdicts["trained_on"].sum()),
        "trained_on_and_scored": int(rows["trained_on"].sum()),
        "model_classes": len(names),
        "calibration": trust.calibration(confidence, right),
        "review": review,
        "review_rows": len(fair),
        "review_unknown_rows": len(of_no_class),
        "unknown": {
            "rows": int((~is_known).sum()),
            "has_threshold": tells_unknown,
            "thresholds": trust.unknown_thresholds(next(cosines), next(cosines), unknown_below),
        },
        "confused": [
            {"label": names[label], "taken_for": names[guess], "rows": int(count)}
            for label, guess, count in pairs.head(MOST_CONFUSED_PAIRS).itertuples(index=False)
        ],
        "classes": _classes(labels, right, pairs, names),
    }


def _classes(
    labels: np.ndarray, right: np.ndarray, pairs: pd.DataFrame, names: Sequence[str]
) -> list[Figures]:
    """A record for each class that has rows, hardest first."""
    commonest = pairs.drop_duplicates("label").set_index("label")["guess"].to_dict()
    rows, shares = class_accuracy(labels, right)
    classes = [
        {
            "name": names[label],
            "rows": int(rows[label]),
            "accuracy": trust.percent(shares[label]),
            "interval": trust.interval(shares[label], rows[label]),
            "taken_for": names[commonest[label]] if label in commonest else None,
        }
        for label in np.flatnonzero(rows).tolist()
    ]
    return sorted(classes, key=lambda record: (record["accuracy"], -record["rows"]))

"""Each class's accuracy, and what it is most often taken for."""

from collections.abc import Mapping

import pandas as pd


def per_class(predictions: pd.DataFrame, seen: Mapping[str, bool]) -> pd.DataFrame:
    """Among all classes, hardest first. `predictions` has the columns label and gzsl."""
    right = predictions["label"] == predictions["gzsl"]
    table = right.groupby(predictions["label"]).agg(rows="size", accuracy="mean")
    mistakes = predictions[~right].groupby(["label", "gzsl"]).size().rename("times").reset_index()
    commonest = mistakes.sort_values("times", ascending=False, kind="stable").drop_duplicates(
        "label"
    )
    table = table.join(commonest.set_index("label")).fillna({"gzsl": "", "times": 0})
    return pd.DataFrame(
        {
            "class": table.index,
            "kind": ["seen" if seen[name] else "unseen" for name in table.index],
            "rows": table["rows"],
            "accuracy": (100 * table["accuracy"]).round(1),
            "taken_for": table["gzsl"],
            "times": table["times"].astype(int),
        }
    ).sort_values("accuracy", kind="stable")

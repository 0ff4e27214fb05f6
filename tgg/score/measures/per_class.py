"""Each class's accuracy, and what it is most often taken for."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from tgg.core.data.scores import class_accuracy


def confusions(labels: pd.Series, guesses: pd.Series) -> pd.DataFrame:
    """Each wrong pair of `label` and `guess` with its number of `rows`, commonest first."""
    wrong = pd.DataFrame({"label": labels, "guess": guesses})[labels != guesses]
    counts = wrong.groupby(["label", "guess"]).size()
    return counts.sort_values(ascending=False, kind="stable").reset_index(name="rows")


def per_class(predictions: pd.DataFrame, seen: Mapping[str, bool]) -> pd.DataFrame:
    """The table of data/per_class.csv, hardest first, from the columns `label` and `gzsl`."""
    labels, guesses = predictions["label"], predictions["gzsl"]
    numbers, names = pd.factorize(labels, sort=True)
    rows, shares = class_accuracy(numbers, (labels == guesses).to_numpy(bool))
    commonest = confusions(labels, guesses).drop_duplicates("label").set_index("label")
    columns = {
        "class": names,
        "kind": ["seen" if seen[name] else "unseen" for name in names],
        "rows": rows,
        "accuracy": np.round(100 * shares, 1),
        "taken_for": [commonest["guess"].get(name, "") for name in names],
        "times": [commonest["rows"].get(name, 0) for name in names],
    }
    return pd.DataFrame(columns).sort_values("accuracy", kind="stable")

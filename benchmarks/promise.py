"""`python -m benchmarks.promise FOLDER`: how often a threshold of `tgg score` holds on other rows.

The folder has names/, pile.csv with answers.csv, test.csv and off-topic.csv, all of texts.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

import tgg

LABELS, CHECKED, OFF_TOPIC, MODELS, DRAWS = 600, 600, 1 / 8, 2, 20


def main(folder: Path, encoder: str) -> None:
    params, random = {"fetch.text_encoder": encoder}, np.random.default_rng(0)
    pile = pd.read_csv(folder / "pile.csv").merge(pd.read_csv(folder / "answers.csv"))
    off = pd.read_csv(folder / "off-topic.csv").assign(label="none")
    rows = pd.concat([pd.read_csv(folder / "test.csv"), off], ignore_index=True)[["text", "label"]]
    strange, found = (rows["label"] == "none").to_numpy(), []
    for _ in range(MODELS):
        model = tgg.fit(folder / "names", text=True, params=params)
        model.add_classes(examples=pile.sample(LABELS, random_state=random))
        for _ in range(DRAWS):
            checked, weights = np.zeros(len(rows), bool), np.zeros(len(rows))
            for kind, share in ((strange, OFF_TOPIC), (~strange, 1 - OFF_TOPIC)):
                checked[random.choice(np.flatnonzero(kind), int(share * CHECKED), False)] = True
                weights[kind & ~checked] = share / (kind & ~checked).sum()
            if threshold := model.score(rows[checked]).figures["review"][1]["threshold"]:
                answers = model.predict_frame(rows, review_below=threshold)
                passing = weights * ~answers["review"]
                right = np.average(answers["prediction"] == rows["label"], weights=passing)
                found.append((1, right >= 0.95, 100 * passing.sum() / (MODELS * DRAWS)))
    table = pd.DataFrame(found, columns=["offered", "held", "% of other rows that pass"])
    print(f"\nFor 95%, in {MODELS * DRAWS} draws. A draw with no threshold passes no rows.")
    print(tabulate([list(table.sum())], list(table), floatfmt=".1f"))
    model = tgg.fit(folder / "names", text=True, params=params, unlabelled=folder / "pile.csv")
    far = 100 * (model.predict(rows, unknown=True) == "unknown")
    caught, lost = far[strange][strange.sum() // 2 :].mean(), far[~strange].mean()
    print(f"With names and the pile, --unknown catches {caught:.1f}%, and loses {lost:.1f}%.")
    found_by_kind, classes = [], model.classes_
    for count in (2, 5, len(classes)):
        names = sorted(random.choice(classes, count, False))
        known = pile[pile["label"].isin(names)]
        asked = pd.concat([rows[rows["label"].isin(names)], off[len(off) // 2 :]])
        for kind, each in (("names", 0), ("pile", 0), ("1 label", 1), ("16 labels", 16)):
            model = tgg.fit(classes=names, text=True, params=params)
            if each:
                model.add_classes(examples=known.groupby("label").head(each))
            elif kind == "pile":
                model.add_unlabelled(list(known["text"]))
            found_by_kind.append((count, kind, *_reviewed(model, asked.reset_index())))
    heads = ["classes", "has", "% off topic at 0.8", "% that pass", "% of right ones marked"]
    print(tabulate(found_by_kind, heads, floatfmt=".1f"))


def _reviewed(model: tgg.Model, rows: pd.DataFrame) -> list[float]:
    answers, strange = model.predict_frame(rows["text"], review_below=0.8), rows["label"] == "none"
    sure, marked = answers["probability"] >= 0.8, answers["review"]
    good = sure & (answers["prediction"] == rows["label"])
    return [100 * part.mean() for part in (sure[strange], ~marked[strange], marked[good])]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.encoder)

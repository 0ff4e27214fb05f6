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
            alone = model.score(rows[checked]).figures["review"][1]
            for name, own in (("alone", alone), ("the pair", alone["with_unknown"])):
                if own and own["rows"]:
                    options = {
                        "review_below": own["threshold"],
                        "unknown": own.get("unknown_below"),
                    }
                    answers = model.predict_frame(rows, **options)
                    passing = weights * ~answers["review"]
                    right = np.average(answers["prediction"] == rows["label"], weights=passing)
                    found.append((name, 1, right >= 0.95, 100 * passing.sum() / (MODELS * DRAWS)))
    table = pd.DataFrame(found, columns=["", "offered", "held", "% of other rows that pass"])
    print(f"\nFor 95%, in {MODELS * DRAWS} draws. A draw with no threshold passes no rows.")
    print(tabulate(table.groupby("").sum(), "keys", floatfmt=".1f"))
    model = tgg.fit(folder / "names", text=True, params=params, unlabelled=folder / "pile.csv")
    far = 100 * (model.predict(rows, unknown=True) == "unknown")
    caught, lost = far[strange][strange.sum() // 2 :].mean(), far[~strange].mean()
    print(f"With names and the pile, --unknown catches {caught:.1f}%, and loses {lost:.1f}%.")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    arguments = parser.parse_args()
    main(arguments.folder, arguments.encoder)

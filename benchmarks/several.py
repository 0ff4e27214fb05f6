"""Several labels a row: accuracy beside a logistic regression for each label, and a large fit."""

import os
import resource
import tempfile
import time
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from tabulate import tabulate

import tgg
from tgg.core.base.vectors import Array, unit

TRIALS = {"nlupp-banking": (0, 100, None), "aquarium": (0, 30, None)}
PARAMS = {"fetch.text_encoder": "sentence-transformers/all-MiniLM-L6-v2"}
STRENGTHS = (1, 10, 100, 1_000)


def peer(train: Array, marks: Array, test: Array, truth: Array) -> float:
    """With balanced classes, and the strength that is best on the test rows."""

    def given(strength: float, column: Array) -> Array:
        if column.all() or not column.any():
            return np.full(len(test), column[0])
        model = LogisticRegression(C=strength, class_weight="balanced", max_iter=500)
        return np.asarray(model.fit(train, column).predict(test))

    answers = (
        np.array([given(strength, marked) for marked in marks.T]).T for strength in STRENGTHS
    )
    return 100 * max(f1_score(truth, answer, average="micro") for answer in answers)


def accuracy(data: Path, scratch: Path) -> None:
    lines = []
    for name, counts in TRIALS.items():
        rows = pd.read_csv(data / name / "samples.csv", keep_default_na=False)
        if "path" in rows:
            rows["path"] = [str(data / name / path) for path in rows["path"]]
        (classes := pd.read_csv(data / name / "classes.csv")).to_csv(scratch / "classes.csv")
        train, test = (rows[rows["split"] == side] for side in ("train", "test"))
        test.to_csv(asked := scratch.with_name("test.csv"))
        for count in counts:
            train[:count].to_csv(scratch / "samples.csv")
            with redirect_stdout(None):
                model = tgg.fit(scratch, params=PARAMS)
            figures, names = model.score(asked).figures, list(classes["name"])
            ours = [figures[key] for key in ("micro_f1", "macro_f1", "map")]
            width, sides = len(model._classifier.encoding.features), []
            for path, table in (
                ((scratch / "samples.csv", train[:count]), (asked, test)) if count != 0 else ()
            ):
                features = np.concatenate([batch for _, batch in model.read(path)])
                marks = np.array([np.isin(names, cell.split(";")) for cell in table["labels"]])
                sides += [unit(features[:, :width]), marks]
            lines.append([name, len(train[:count]), *ours, peer(*sides) if sides else None])
    headers = ["data", "rows", "micro F1", "macro F1", "mAP", "logistic regression's micro F1"]
    print(tabulate(lines, headers, floatfmt=".1f"))


def scale(rows: int, labels: int, width: int) -> None:
    random = np.random.default_rng(0)
    marks = random.random((rows, labels)) < 0.03
    features = random.standard_normal((rows, width), np.float32)
    features += marks.astype(np.float32) @ random.standard_normal((labels, width), np.float32) / 4
    start = time.perf_counter()
    tgg.TGGClassifier().fit(features, marks)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    seconds = time.perf_counter() - start
    print(f"{rows:,} rows of {width:,} columns, {labels} labels: {seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "scale"])
    if parser.parse_args().what == "scale":
        scale(10_000, 100, 3_072)
    else:
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "source")).mkdir()
            accuracy(Path(os.environ["TGG_DATASETS"]), source)

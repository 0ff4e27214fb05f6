"""`python -m benchmarks.languages [--encoder NAME] [SET...]`: a text encoder in five languages.

It gives the mean over classes with names alone, and with four rows a class in five draws.
TGG_DATASETS names the folder that holds the sets.
"""

import io
import logging
import os
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import tgg

LANGUAGES = ("english", "german", "spanish", "turkish", "chinese")
SETS = (
    *(f"topics/{name}" for name in LANGUAGES),
    "slurp-pile",
    "banking77-pile",
    "complaints-pile",
)
DRAWS, ROWS_A_CLASS = 5, 4


def measure(folder: Path, params: dict[str, str], scratch: Path) -> tuple[float, float]:
    pile, answers, test = (pd.read_csv(folder / f"{n}.csv") for n in ("pile", "answers", "test"))
    pile, scores = pile.merge(answers), []
    (scratch / "classes.csv").write_bytes((folder / "names/classes.csv").read_bytes())
    for seed in (None, *range(DRAWS)):
        if seed is not None:
            drawn = pile.sample(frac=1, random_state=seed).groupby("label").head(ROWS_A_CLASS)
            drawn.to_csv(scratch / "samples.csv", index=False)
        with redirect_stdout(io.StringIO()):
            model = tgg.fit(scratch, text=True, params=params)
        scores.append(100 * balanced_accuracy_score(test["label"], model.predict(test)))
    return scores[0], float(np.mean(scores[1:]))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--encoder")
    options = parser.parse_args()
    logging.getLogger("tgg").setLevel(logging.ERROR)
    params = {"fetch.text_encoder": options.encoder} if options.encoder else {}
    for name in options.sets:
        with TemporaryDirectory() as scratch:
            found = measure(Path(os.environ["TGG_DATASETS"], name), params, Path(scratch))
        print(f"{name}: {found[0]:.1f}, {found[1]:.1f}", flush=True)


if __name__ == "__main__":
    main()

"""`python -m benchmarks.counting [PILE...]`: how often the intervals of `tgg count` hold.

A model of 200 picked labels counts a pile's test rows, of which 150 are checked in each draw.
"""

import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from benchmarks.labels import World
from benchmarks.uneven import LABELS, ROUND
from tgg.score.measures.trust import interval

DRAWS, CHECKED, LARGEST = 300, 150, 5


def measure(world: World) -> list[float]:
    model = world.model(world.pile)
    for _ in range(LABELS[-1] // ROUND):
        new = model.next(world.pile, ROUND)["id"].to_numpy() - 1
        model.add_classes(examples=world.pile[new], labels=world.answers[new])
    truth = 100 * pd.Series(world.truth).value_counts(normalize=True)
    holds, widths, errors = [], [], []
    for seed in range(DRAWS):
        drawn = np.random.default_rng(seed).choice(len(world.test), CHECKED, replace=False)
        checked = pd.DataFrame({"id": drawn + 1, "label": world.truth[drawn]})
        found = model.count(world.test, checked).table.set_index("class").loc[truth.index]
        alone = [np.ptp(interval(np.mean(world.truth[drawn] == n), CHECKED)) for n in truth.index]
        holds.append(truth.between(found["low"], found["high"]))
        widths.append((found["high"] - found["low"]) / alone)
        errors.append((found["share"] - truth).abs().sum() / 2)
    unchecked = model.count(world.test).table.set_index("class")["share"]
    held = 100 * np.mean(holds, axis=0)
    largest = [held[:LARGEST].mean(), np.mean(widths, axis=0)[:LARGEST].mean()]
    off = [unchecked.sub(truth, fill_value=0).abs().sum() / 2, np.mean(errors)]
    return [*largest, held[LARGEST:].mean(), held.min(), *off]


def main() -> None:
    logging.getLogger("tgg").setLevel(logging.ERROR)
    titles = ["Largest hold, %", "Width to Wilson's", "Others hold, %", "Worst class, %"]
    titles += ["Misplaced unchecked, %", "Checked, %"]
    for name in sys.argv[1:] or ("complaints", "slurp"):
        found = measure(World(Path(os.environ["TGG_DATASETS"], f"{name}-pile")))
        print(tabulate([[name, *found]], titles, floatfmt=".2f"), flush=True)


if __name__ == "__main__":
    main()

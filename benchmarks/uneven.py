"""`python -m benchmarks.uneven [PILE...]`: rows right and the mean over classes, on real piles.

Labels come in rounds of 25 from `tgg next`. TGG_DATASETS names the folder that holds the piles.
"""

import logging
import os
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from tabulate import tabulate

from benchmarks.labels import World
from tgg.core.base.vectors import Array

PILES = ("slurp", "complaints", "banking77", "grocery")
LABELS, ROUND = (0, 50, 100, 200), 25


def both(world: World, guesses: Array) -> str:
    scores = (score(world.truth, guesses) for score in (accuracy_score, balanced_accuracy_score))
    return ", ".join(f"{100 * score:.1f}" for score in scores)


def measure(world: World) -> list[list[str]]:
    model, picks = world.model(world.pile), np.empty(0, np.int64)
    ours, peer = [both(world, model.predict(world.test))], [""]
    while len(picks) < LABELS[-1]:
        new = model.next(world.pile, ROUND)["id"].to_numpy() - 1
        model.add_classes(examples=world.pile[new], labels=world.answers[new])
        if len(picks := np.append(picks, new)) in LABELS:
            ours.append(both(world, model.predict(world.test)))
            peer.append(both(world, world.logistic(picks, accuracy_score)))
    model = world.model().add_classes(examples=world.pile, labels=world.answers)
    ours.append(both(world, model.predict(world.test)))
    peer.append(both(world, world.logistic(np.arange(len(world.pile)), accuracy_score)))
    print(model.summary().splitlines()[1])
    promise = model.score(world.test, world.truth).figures["review"][0]
    print(f"{promise['precision']}% precision is promised for {promise['share']:.1f}% of the rows.")
    alone = both(world, world.names.predict(world.test))
    return [["TGG", alone, *ours], ["Logistic regression", "", *peer]]


def main() -> None:
    logging.getLogger("tgg").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)  # scikit-learn's, at so few rows a class.
    for name in sys.argv[1:] or PILES:
        lines = measure(World(Path(os.environ["TGG_DATASETS"], f"{name}-pile")))
        print(tabulate(lines, [name, "Names alone", *map(str, LABELS), "Every label"]), flush=True)


if __name__ == "__main__":
    main()

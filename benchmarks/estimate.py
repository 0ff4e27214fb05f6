"""`python -m benchmarks.estimate [PILE...]`: how often the labelling page's 95% interval holds.

Each run labels another half of a real pile, and the truth is the model's accuracy on the other
half. TGG_DATASETS names the folder that holds the piles.
"""

import logging
import os
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tabulate import tabulate

import tgg
from benchmarks.labels import World

PILES, RUNS, ROUNDS, MOST_ROWS = ("slurp", "complaints", "grocery"), 20, (2, 4), 1_000


def main() -> None:
    logging.getLogger("tgg").setLevel(logging.ERROR)
    found = defaultdict(list)
    for name in sys.argv[1:] or PILES:
        world = World(Path(os.environ["TGG_DATASETS"], f"{name}-pile"))
        for seed in range(RUNS):
            order = (random := np.random.default_rng(seed)).permutation(len(world.pile))
            pile, others = np.split(order, [min(MOST_ROWS, len(order) // 2)])
            with TemporaryDirectory() as folder:
                world.model().save(model := Path(folder, "model"))
                # Rows are drawn by their digests, so each run needs others.
                (given := world.pile[pile])[:, 0] += random.normal(0, 1e-5, len(pile))
                labelling = tgg.Labelling(model, given)
                for number in range(1, ROUNDS[-1] + 1):
                    rows = [row for group in labelling.next_round() for row in group.rows]
                    labelling.answer({r.key: world.answers[pile[int(r.id) - 1]] for r in rows})
                    labelling.learn()
                    if number in ROUNDS and (said := labelling.progress().estimate):
                        right = tgg.load(model).predict(world.pile[others]) == world.answers[others]
                        truth = 100 * right.mean()
                        holds = 100 * (said.low <= truth <= said.high)
                        found[name, number].append([said.labels, holds, said.accuracy - truth])
    table = [[*key, *np.mean(runs, axis=0)] for key, runs in found.items()]
    print(tabulate(table, ["Pile", "Rounds", "Labels", "Holds, %", "Mean error"], floatfmt=".1f"))


if __name__ == "__main__":
    main()

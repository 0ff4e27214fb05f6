"""`python -m benchmarks.together`: what `--together` adds to rows right, by the kind of batch."""

import logging
import os
from pathlib import Path

import numpy as np
from tabulate import tabulate

from benchmarks.labels import SETS, World

DRAWS = 30


def gains(world: World) -> list[float]:
    """For all test rows, those of four classes and of one, and any 30. It has names alone."""
    model, random = world.names, np.random.default_rng(0)
    alone, found = model.predict(world.test) == world.truth, []

    def gain(rows: np.ndarray) -> float:
        right = model.predict(world.test[rows], together=True) == world.truth[rows]
        return float(100 * (right.mean() - alone[rows].mean()))

    for _ in range(DRAWS):
        names = random.permutation(np.unique(world.truth))
        batches = [np.flatnonzero(np.isin(world.truth, names[:count])) for count in (4, 1)]
        found.append([*map(gain, batches), gain(random.permutation(len(alone))[:30])])
    return [100 * alone.mean(), gain(np.arange(len(alone))), *np.mean(found, axis=0)]


if __name__ == "__main__":
    logging.getLogger("tgg").setLevel(logging.ERROR)
    folder = Path(os.environ["TGG_DATASETS"])
    lines = [[name, *gains(World(folder / f"{name}-pile"))] for name in SETS]
    print(tabulate(lines, ["Alone", "All", "Four classes", "One class", "30 rows"], floatfmt=".1f"))

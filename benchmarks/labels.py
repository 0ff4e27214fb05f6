"""`python -m benchmarks.labels`: accuracy against labels, with known answers playing the person.

TGG_DATASETS names a folder that holds banking77-pile and grocery-pile. It redraws the docs' curves.
"""

import copy
import io
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import ParameterGrid
from tabulate import tabulate

import tgg
from benchmarks.workspace import ROOT
from tgg.core.base.vectors import Array, unit
from tgg.core.writing.files import write_bytes
from tgg.project.report.figures import curve_figure

SETS = {"banking77": "BANKING77, MiniLM", "grocery": "Grocery, SigLIP 2"}
ENCODER = {"fetch.text_encoder": "sentence-transformers/all-MiniLM-L6-v2"}
DRAWS, LABELS_A_CLASS, STRENGTHS = 5, (0, 1, 2, 3, 4), (1, 10, 100, 1_000)


class World:
    def __init__(self, folder: Path) -> None:
        pile, test = (next(folder.glob(f"{name}.*")) for name in ("pile", "test"))
        is_text = pile.suffix == ".csv"
        with redirect_stdout(io.StringIO()):
            self.names = tgg.fit(folder / "names", text=is_text, params=ENCODER)
        ids, self.pile = self._read(pile)
        answers = pd.read_csv(folder / "answers.csv", dtype=str, index_col="id")["label"]
        self.answers = answers[list(map(str, ids))].to_numpy(object)
        self.test = self._read(test)[1]
        self.truth = (pd.read_csv if is_text else pd.read_parquet)(test)["label"].to_numpy(object)
        off_topic = folder / "off-topic.csv"
        self.off_topic = self._read(off_topic)[1][250:] if off_topic.exists() else None
        self.classes = len(self.names.classes_)

    def _read(self, path: Path) -> tuple[Array, Array]:
        ids, features = zip(*self.names.read(path), strict=True)
        return np.concatenate(ids), np.concatenate(features)

    def model(self, pile: Array | None = None) -> tgg.Model:
        model = copy.deepcopy(self.names)
        return model if pile is None else model.add_unlabelled(pile)

    def accuracy(self, model: tgg.Model) -> float:
        return 100 * balanced_accuracy_score(self.truth, model.predict(self.test))

    def rounds(self, model: tgg.Model, count: int) -> Iterator[Array]:
        """Of half a row a class. Yields all the picks so far, after every second round."""
        picks = np.empty(0, np.int64)
        for number in range(1, count + 1):
            new = (
                model.next(self.pile, number * self.classes // 2 - len(picks))["id"].to_numpy() - 1
            )
            model.add_classes(examples=self.pile[new], labels=self.answers[new])
            picks = np.append(picks, new)
            if number % 2 == 0:
                yield picks

    def logistic(
        self, picks: Array, score: Callable[..., float] = balanced_accuracy_score
    ) -> Array:
        """Its answers on the encoder's last vector, with the settings that `score` best on the test
        rows, which flatters it.
        """
        last = self.names._classifier.encoding.last_vectors
        rows, labels, test = (
            unit(last(self.pile[picks])),
            self.answers[picks],
            unit(last(self.test)),
        )
        grid = ParameterGrid({"C": STRENGTHS, "class_weight": [None, "balanced"]})
        fits = (LogisticRegression(**params, max_iter=500).fit(rows, labels) for params in grid)
        return max((fit.predict(test) for fit in fits), key=lambda found: score(self.truth, found))


def curves(world: World) -> dict[str, list[float]]:
    lines: dict[str, list[float]] = {}
    for name, pile in (("The pile and tgg next", world.pile), ("tgg next alone", None)):
        model, peer = world.model(pile), [np.nan]
        lines[name] = [world.accuracy(model)]
        for picks in world.rounds(model, 2 * LABELS_A_CLASS[-1]):
            lines[name].append(world.accuracy(model))
            peer.append(100 * balanced_accuracy_score(world.truth, world.logistic(picks)))
        lines[f"Logistic regression, on the picks of {name[0].lower()}{name[1:]}"] = peer
    for name, pile in (("The pile, random picks", world.pile), ("Random picks", None)):
        draws = []
        for seed in range(DRAWS):
            model, order = (
                world.model(pile),
                np.random.default_rng(seed).permutation(len(world.pile)),
            )
            draws.append([world.accuracy(model)])
            for new in order[: LABELS_A_CLASS[-1] * world.classes].reshape(-1, world.classes):
                model.add_classes(examples=world.pile[new], labels=world.answers[new])
                draws[-1].append(world.accuracy(model))
        lines[name] = np.mean(draws, axis=0).tolist()
    return lines


def odd_piles(world: World) -> dict[str, list[float]]:
    """What each kind of pile changes, from names alone, on test rows of all classes."""
    found: dict[str, list[float]] = {}
    for seed in range(DRAWS):
        random, alone = np.random.default_rng(seed), world.accuracy(world.names)
        places = dict(
            zip(random.permutation(world.names.classes_), range(world.classes), strict=True)
        )
        ranks, luck = (
            np.array([places[name] for name in world.answers]),
            random.random(len(world.pile)),
        )
        piles = {
            "four classes": world.pile[ranks < 4],
            "half of the classes": world.pile[ranks < world.classes / 2],
            "the nth class keeps 4/n of its rows": world.pile[luck < 4 / (ranks + 1)],
            "500 rows": (some := world.pile[luck.argsort()[:500]]),
        }
        if world.off_topic is not None:
            piles["the same, and 250 off topic"] = np.vstack([some, world.off_topic])
        for name, pile in piles.items():
            found.setdefault(name, []).append(world.accuracy(world.model(pile)) - alone)
    return found


def withheld(world: World) -> Iterator[str]:
    """How many of the withheld classes the first picks of one row a class meet."""
    for first in range(4):
        gone = world.names.classes_[first::4]
        model = world.model().remove_classes(list(gone)).add_unlabelled(world.pile)
        picks = model.next(world.pile, world.classes)["id"].to_numpy() - 1
        yield f"{len(set(world.answers[picks]) & set(gone))} of {len(gone)}"


def main() -> None:
    logging.getLogger("tgg").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)  # scikit-learn's, at so few rows a class.
    for name, title in SETS.items():
        world = World(Path(os.environ["TGG_DATASETS"], f"{name}-pile"))
        print(f"\n{title}. Withheld classes met: {', '.join(withheld(world))}")
        changes = [(kind, np.mean(gains), min(gains)) for kind, gains in odd_piles(world).items()]
        print(tabulate(changes, ["A pile of", "Mean change", "Worst"], floatfmt="+.1f"))
        lines = curves(world)
        headers = ["Labels a class", *map(str, LABELS_A_CLASS)]
        print(
            tabulate([[key, *curve] for key, curve in lines.items()], headers, floatfmt=".1f"),
            flush=True,
        )
        drawn = {key: [*zip(LABELS_A_CLASS, curve, strict=True)] for key, curve in lines.items()}
        drawn = {key: curve for key, curve in drawn.items() if not key.startswith("Logistic")}
        write_bytes(ROOT / f"docs/pile_{name}.png", curve_figure(drawn, f"{title}: test rows"))


if __name__ == "__main__":
    main()

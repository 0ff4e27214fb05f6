"""A model's verdict on each of a stream of labelled rows. No row is judged by its own label."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from tgg.base.vectors import Array, blocks, lengths
from tgg.classifier.classifier import Classifier
from tgg.evaluation.agreement import column_scales
from tgg.evaluation.suspects import Suspects, against_labels

# A table with the columns id, shown, is_test and label (a class's number, or UNKNOWN); features.
Batch = tuple[pd.DataFrame, Array]
UNKNOWN = -1
# All that is held of every row: 18 bytes.
VERDICT = {"label": "i4", "guess": "i4", "confidence": "f4", "closeness": "f4"}
VERDICT |= {"is_test": "?", "trained_on": "?"}
SKETCH_WIDTH = 6
# Of a column's spread: room for another machine's encoder, or a table's rounding.
SAME_WITHIN = 2e-3


@dataclass(frozen=True)
class Judged:
    """`verdicts` has every row; `suspects` and `examples` have a bounded number, with their ids."""

    verdicts: pd.DataFrame
    suspects: pd.DataFrame
    examples: pd.DataFrame


class RowFinder:
    """Finds rows among a model's own by their features, as ids differ from one file to the next."""

    def __init__(self, kept: Array) -> None:
        self._kept = kept
        if len(kept):
            self._scale = column_scales(kept)
            directions = np.random.default_rng(0).normal(size=(kept.shape[1], SKETCH_WIDTH))
            self._sketch = directions / self._scale[:, None]
            parts = [kept[block] @ self._sketch for block in blocks(*kept.shape)]
            self._tree = KDTree(np.concatenate(parts))

    def __call__(self, features: Array) -> Array:
        """Each row's place among the kept rows, or -1."""
        if not len(self._kept):
            return np.full(len(features), -1)
        nearest = self._tree.query(features @ self._sketch)[1]
        gaps = lengths((features - self._kept[nearest]) / self._scale)
        # Among a few columns, different rows often lie that close by chance.
        within = SAME_WITHIN if features.shape[1] > SKETCH_WIDTH else 1e-6
        return np.where(gaps <= within * np.sqrt(features.shape[1]), nearest, -1)


def judge(classifier: Classifier, batches: Iterable[Batch]) -> Judged:
    """There must be at least one row."""
    return _gather(_verdicts(classifier, batches))


def judge_kept(classifier: Classifier) -> Judged:
    """The rows that the model keeps, of which there must be at least one."""
    kept = classifier.kept
    numbers = np.arange(len(kept))
    columns = {"id": kept.ids, "label": kept.labels, "number": numbers, "kept": numbers}
    return _gather(_left_out(classifier, pd.DataFrame(columns).assign(is_test=False)))


def _gather(judged: Iterator[Batch]) -> Judged:
    verdicts, suspects = [], None
    for rows, features in judged:
        verdicts.append(rows[list(VERDICT)].astype(VERDICT).to_records(index=False))
        suspects = suspects or Suspects(features.shape[1])
        known = rows["label"].to_numpy() != UNKNOWN
        suspects.add(rows[known], features[known])
    assert suspects
    return Judged(pd.DataFrame(np.concatenate(verdicts)), suspects.ranked(), suspects.examples())


def _verdicts(classifier: Classifier, batches: Iterable[Batch]) -> Iterator[Batch]:
    allowed, find = np.arange(len(classifier.counts)), RowFinder(classifier.kept.features)
    waiting, done = [], 0
    for table, features in batches:
        places = find(features)
        table = table.assign(number=np.arange(done, done + len(table)), kept=places)
        done += len(table)
        if (places >= 0).any():
            waiting.append(table[places >= 0])
        new = np.flatnonzero(places < 0)
        for block in blocks(len(new), len(allowed)):
            part = features[new[block]]
            rows = _with_verdicts(table.iloc[new[block]], classifier.probabilities(part, allowed))
            yield rows.assign(closeness=classifier.closeness(part, allowed), trained_on=False), part
    if waiting:
        yield from _left_out(classifier, pd.concat(waiting).sort_values("kept", kind="stable"))


def _left_out(classifier: Classifier, table: pd.DataFrame) -> Iterator[Batch]:
    """`table` is in the order of its column `kept`, the rows' places among the model's."""
    places = table["kept"].to_numpy()
    for part, probabilities in classifier.left_out():
        start, stop = np.searchsorted(places, [part.start, part.stop])
        for block in blocks(stop - start, probabilities.shape[1]):
            rows = table.iloc[start:stop].iloc[block]
            own = rows["kept"].to_numpy()
            rows = _with_verdicts(rows, probabilities[own - part.start])
            # A class lies nearer to its own rows than to new ones, so their cosine says nothing.
            yield rows.assign(closeness=np.nan, trained_on=True), classifier.kept.features[own]


def _with_verdicts(rows: pd.DataFrame, probabilities: Array) -> pd.DataFrame:
    rivals, odds = against_labels(probabilities, rows["label"].to_numpy())
    guesses, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    return rows.assign(guess=guesses, confidence=confidence, rival=rivals, odds=odds)

"""A second opinion from the texts' own words: a linear SVM on their TF-IDF.

A product's code or a drug's name means little to an encoder, and may be all that tells two classes
apart.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # Its parts are slow to import, and load on first use.

from tgg.core.base.vectors import Array, by_blocks
from tgg.core.evidence.evidence import Evidence
from tgg.encoders.prose import WORD_NUMBERS, WORD_STEP, word_number, words
from tgg.heads.classifier.terms.opinion import Opinion

# Each class is a fit of its own, so more would take minutes.
MOST_CLASSES_FOR_WORDS, MOST_WORDS = 300, 30_000
FEWEST_ROWS = 50  # On fewer, held-out rows give it a weight by chance.
# The SVM's C, and the cosines that a unit of its margin is worth before it is weighed.
STRENGTH, MARGIN_IN_COSINES = 0.5, 0.25


@dataclass(frozen=True)
class Words(Opinion):
    """`numbers` are those of the words that it knows, which stand in a row's last `columns`.

    The first of the `rarities` and `weights` is zero, and stands for every other word.
    """

    cost_nats = 0.01

    numbers: Array
    rarities: Array  # (1 + words,)
    weights: Array  # (1 + words, classes), times the rarities
    classes: Array
    columns: int
    kept: float = 0.0
    gain: float = 1.0

    @classmethod
    def fit(cls, evidence: Evidence) -> "Words | None":
        columns, count = evidence.dataset.info.encoding.words, len(evidence.names)
        if not columns or count > MOST_CLASSES_FOR_WORDS or evidence.size < FEWEST_ROWS:
            return None
        rows = evidence.kept.take(evidence.kept.features[:, -columns] > 0)
        given, classes = _numbers(rows.features, columns), rows.counts(count) > 0
        numbers, with_word = np.unique(given[given > 0], return_counts=True)
        common = np.sort(np.argsort(-with_word, kind="stable")[:MOST_WORDS])
        common = common[with_word[common] > 1]
        if classes.sum() < 2 or not len(common):
            return None
        rarities = np.append(0, 1 + np.log((1 + len(rows)) / (1 + with_word[common])))
        places = _places(numbers[common])[given.astype(np.int64)].astype(np.int32)
        weights = np.zeros((len(rarities), count), np.float32)
        weights[:, classes] = MARGIN_IN_COSINES * _svm(places, rarities, rows.labels)
        rarities = rarities.astype(np.float32)
        return cls(numbers[common], rarities, weights * rarities[:, None], classes, columns)

    @cached_property
    def places(self) -> Array:
        return _places(self.numbers)

    def can_read(self, features: Array) -> Array:
        return features[:, -self.columns] > 0

    def alone(self, features: Array) -> Array:
        def margins(numbers: Array) -> Array:
            places = _taken(self.places, numbers)
            length = np.sqrt((_taken(self.rarities, places) ** 2).sum(axis=1, keepdims=True))
            return _taken(self.weights, places).sum(axis=1) / np.maximum(length, 1e-6)

        numbers = _numbers(features, self.columns)
        if isinstance(numbers, np.ndarray):  # Short texts leave most columns empty.
            numbers = numbers[:, numbers.any(axis=0)]
        return by_blocks(margins, numbers, numbers.shape[1] * len(self.classes))

    def leads(self, text: str, first: int, second: int) -> list[tuple[str, float]]:
        """What each of the text's words adds to one class's lead over another, largest first."""
        found = words(text)[: self.columns] if self.classes[[first, second]].all() else []
        places = self.places[list(map(word_number, found))].astype(np.int64)
        length = max(float(np.linalg.norm(self.rarities[places])), 1e-6)
        leads = self.gain * (self.weights[places, first] - self.weights[places, second]) / length
        totals = defaultdict[str, float](
            float
        )  # A word's stem and its marks count towards the word.
        for word, lead in zip(found, leads.tolist(), strict=True):
            stem = word.split()[0].removesuffix("-")
            totals[
                next((w for w in found if w.startswith(stem)), stem) if word[-1] == "-" else stem
            ] += lead
        return sorted((pair for pair in totals.items() if pair[1]), key=lambda pair: -abs(pair[1]))


def _numbers(features: Array, columns: int) -> Array:
    return np.minimum(
        np.maximum(np.floor(features[:, -columns:] / WORD_STEP + 0.5), 0), WORD_NUMBERS - 1
    )


def _places(numbers: Array) -> Array:
    """Each word's place in the tables, by its number."""
    places = np.zeros(WORD_NUMBERS, np.float32)
    places[numbers.astype(np.int64)] = 1 + np.arange(len(numbers))
    return places


def _taken(table: Array, index: Any) -> Array:
    """The table's rows at an index of floats, which an export may be tracing."""
    return (
        np.take(table, index.astype(np.int64), axis=0)
        if isinstance(index, np.ndarray)
        else index.rows_of(table)
    )


def _svm(places: Array, rarities: Array, labels: Array) -> Array:
    """(1 + words, classes that have rows). Every class weighs the same, as in the other terms."""
    from sklearn.preprocessing import normalize  # Slow to import, and predicting never needs it.
    from sklearn.svm import LinearSVC

    cells = tuple(index.astype(np.int32) for index in np.nonzero(places))
    given = (rarities[places[cells]], (cells[0], places[cells]))
    matrix = normalize(scipy.sparse.csr_array(given, (len(places), len(rarities))))
    svm = LinearSVC(
        C=STRENGTH,
        class_weight="balanced",
        fit_intercept=False,
        random_state=0,
        dual=True,
        tol=1e-2,
    )
    with warnings.catch_warnings(action="ignore"):  # Of classes with one row, for instance.
        weights = svm.fit(matrix, labels).coef_
    return (np.vstack([-weights, weights]) if len(weights) == 1 else weights).T

"""The rows of a pile that are most like a phrase."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, unit
from tgg.core.data.dataset import Encoding
from tgg.encoders import prose
from tgg.encoders.encoders import Runtime
from tgg.read.classes.descriptions import name_vectors
from tgg.read.samples.samples import Samples

# Over nine phrases on SLURP's pile, it adds 4 to 17% more right hits, by the encoder.
WORDS_IN_COSINES = 0.6


def phrase_vector(phrase: str, encoding: Encoding, runtime: Runtime) -> Array:
    if encoding.shared != "names":
        raise TggError(
            "this model cannot search by meaning, as no encoder puts phrases among its rows. "
            "That takes texts, or photos through a model with a text tower, such as SigLIP 2."
        )
    if not phrase.strip():
        raise TggError("the phrase to search for is blank. Give a few words.")
    plain = encoding.model_copy(update={"prompt": "NAME"}) if encoding.text_rows else encoding
    return name_vectors([phrase.strip()], plain, runtime)[0]


def likeness(rows: Samples, vector: Array, encoding: Encoding, centre: Array | int = 0) -> Array:
    return unit(encoding.last_vectors(rows.features) - centre) @ unit(vector - centre)


def phrase_scores(rows: Samples, phrase: str, vector: Array, encoding: Encoding) -> Array:
    """The cosine, and for texts a bonus for the share of the phrase's words that they hold.

    An encoder may take "book a taxi" to be about books, or about booking anything.
    """
    cosines, wanted = likeness(rows, vector, encoding), prose.words(phrase)
    if rows.kind != "texts" or not wanted or not len(rows):
        return cosines
    each = (set(prose.words(text)) for text in rows.items)
    held = np.array([[word in words for word in wanted] for words in each])
    weights = (1 + np.log((1 + len(rows)) / (1 + held.sum(axis=0)))) ** 2  # Rare words count most.
    return cosines + WORDS_IN_COSINES * held @ weights / weights.sum()


def best_rows(batches: Iterable[Samples], score: Callable[[Samples], Array], count: int) -> Samples:
    """The `count` different rows that score highest, best first. One at -inf is left out."""
    best, scores = None, np.empty(0)
    for batch in batches:
        batch = replace(batch, digests=batch.row_digests().tolist())
        both, scores = best.joined(batch) if best else batch, np.append(scores, score(batch))
        distinct = np.sort(np.unique(both.digests, True)[1])
        stay = distinct[np.argsort(-scores[distinct], kind="stable")][:count]
        stay = stay[scores[stay] > -np.inf]
        best, scores = both.take(stay), scores[stay]
    if best is None:
        raise TggError("the pile has no row that can be read. Give photos, texts or a table.")
    return best

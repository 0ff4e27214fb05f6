"""Predictions as columns, a batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from tgg.core.base.progress import progress
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.head import Question
from tgg.model.deciding import likeliest
from tgg.read.samples.samples import Samples

if TYPE_CHECKING:
    from pandas import DataFrame

SHUFFLED_CELLS = 32_000_000
Columns = dict[str, list[Any]]
Answered = tuple[Samples, Columns]


def tabulated(
    classifier: Classifier, samples: Iterable[Samples], question: Question, top: int
) -> Iterator[Answered]:
    titles = head_for(classifier.encoding).columns(top, len(question.allowed))
    with progress(None, "predicting", unit=" rows") as bar:
        for batch in _pooled(samples) if question.together else samples:
            names, shares = likeliest(classifier, batch.features, question, top)
            columns: Columns = {"id": list(batch.ids)}
            for rank, (name_title, share_title) in enumerate(titles):
                rounded = shares[:, rank].round(6).astype(object)
                rounded[np.isnan(shares[:, rank])] = None
                columns |= {name_title: names[:, rank].tolist(), share_title: rounded.tolist()}
            if question.review_below is not None:  # A row with no answer has NaN, and so is marked.
                trusted = classifier.trusted(batch.features, shares[:, 0])
                columns["review"] = (~(trusted >= question.review_below)).tolist()
            bar.update(len(batch))
            yield batch, columns


def counted(batches: Iterable[Answered], tally: Counter[str]) -> Iterator[Answered]:
    for samples, columns in batches:
        blank = columns["prediction"].count(None)
        unknown, review = columns["probability"].count(None) - blank, sum(columns.get("review", []))
        tally.update(rows=len(samples), blank=blank, unknown=unknown, review=review)
        yield samples, columns


def as_frame(batches: Iterable[Answered]) -> "DataFrame":
    import pandas as pd  # Slow to import.

    first, *others = (columns for _, columns in batches)
    columns = {
        name: list(chain(cells, *(other[name] for other in others)))
        for name, cells in first.items()
    }
    kinds = {"probability": float, "prediction": object, "label": object, "review": bool}
    return pd.DataFrame(
        {
            name: pd.Series(cells, dtype=kinds.get(name.split("_")[0]))
            for name, cells in columns.items()
        }
    )


def _pooled(batches: Iterable[Samples]) -> Iterator[Samples]:
    """Join batches into pools for `--together`. The last pool is never a small remainder."""
    waiting: list[Samples] = []
    for batch in batches:
        waiting.append(batch)
        if sum(held.features.size for held in waiting) > 2 * SHUFFLED_CELLS:
            pool = Samples.joined(*waiting)
            waiting = [pool.take(range(len(pool) // 2, len(pool)))]
            yield pool.take(range(len(pool) // 2))
    yield Samples.joined(*waiting)

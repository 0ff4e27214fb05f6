"""Finding rows: those with some answer, and open ones that are like a phrase or a row."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array
from tgg.core.data.rows import NONE
from tgg.heads.classifier.classifier import Classifier
from tgg.labelling.entries import Entries, rows_of
from tgg.labelling.offers import probabilities
from tgg.labelling.pile import Pile
from tgg.model.picking.picking import are_open
from tgg.model.picking.search import best_rows, likeness, phrase_scores
from tgg.read.samples.pile import distinct, unlabelled_rows
from tgg.read.samples.samples import Samples, class_finder, spelling
from tgg.read.samples.targets import targets_for
from tgg.read.tables.cells import fold_text


def filed_under(
    answer: str, entries: Entries, pile: Pile, classifier: Classifier | None, held_out: Array | None
) -> Samples:
    """The rows with a class, with "none", or with "" for a skip. The least likely are first.

    They are the file's, and any others of the pile that the model was given.
    """
    targets, find = targets_for(pile.encoding), class_finder(classifier.names if classifier else [])
    wanted = {spelling(name) for name in targets.names(answer, find) or [answer]}

    def has(label: str) -> bool:
        return bool(wanted & set(map(spelling, targets.names(label, find) or [label])))

    filed = (e for e in entries.values() if len(e.row) and e.answer is not None and has(e.label))
    rows = rows_of(filed, pile.no_rows)
    if not classifier:
        return rows
    others, evidence = pile.rows()[0], classifier.evidence
    given = evidence.answers(unlabelled_rows(others))
    others = others.take(
        at
        for at, (key, classes) in enumerate(zip(others.digests, given, strict=True))
        if classes is not None
        and key not in entries
        and has(targets.cell([evidence.names[label] for label in classes]))
    )
    rows = _in_turn(rows, others)
    if not len(rows):
        return rows
    shares, places = probabilities(classifier, rows), evidence.find(unlabelled_rows(rows))
    if held_out is not None and len(held_out):  # The model is sure of every row that it was taught.
        shares = np.where(places[:, None] < 0, shares, np.nan_to_num(held_out[places]))
    if (label := find(answer)) is not None:
        return rows.take(np.argsort(shares[:, label], kind="stable"))
    closeness = classifier.closeness(rows.features, classifier.everyone)
    return rows.take(np.argsort(-closeness, kind="stable")) if answer in ("", NONE) else rows


def _in_turn(filed: Samples, others: Samples) -> Samples:
    """Join lines' rows, which bring no items, and the pile's, which may need theirs."""
    items = [None] * len(filed) + others.items if others.items else []
    both = replace(filed, groups=[]).joined(replace(others, groups=[]))
    return replace(
        both, items=items, places=[], groups=filed.groups + (others.groups or [""] * len(others))
    )


def with_words(
    text: str, pile: Pile, entries: Entries, classifier: Classifier | None, count: int
) -> Samples:
    """Open rows of the whole pile whose text, or else whose id, holds every word."""
    if not (words := fold_text(text).split()):
        raise TggError("there is nothing to search for. Type a few words.")

    def hits() -> Iterator[Samples]:
        for batch in pile.batches():
            items = batch.items or batch.ids
            texts = (
                i if isinstance(i, str) else str(k) for i, k in zip(items, batch.ids, strict=True)
            )
            found = [at for at, t in enumerate(map(fold_text, texts)) if all(w in t for w in words)]
            for start in range(0, len(found), count):
                yield pile.encode(batch.take(found[start : start + count]))

    rows = pile.no_rows
    for part in filter(len, hits()):
        rows = distinct(
            rows.joined(part.take(np.flatnonzero(_are_open(part, entries, classifier))))
        )
        if len(rows) >= count:
            break
    return rows.take(range(min(count, len(rows))))


def most_like(
    vector: Array,
    phrase: str | None,
    pile: Pile,
    entries: Entries,
    classifier: Classifier | None,
    count: int,
) -> Samples:
    """Open rows among those encoded. With no `phrase`, the vector is a row's."""
    encoding, rows = pile.encoding, pile.rows()[0]
    if phrase is None:
        scores = likeness(rows, vector, encoding, encoding.last_vectors(rows.features).mean(axis=0))
    else:
        scores = phrase_scores(rows, phrase, vector, encoding)
    scores = np.where(_are_open(rows, entries, classifier), scores, -np.inf)
    return best_rows([rows], lambda _: scores, count)


def _are_open(rows: Samples, entries: Entries, classifier: Classifier | None) -> Array:
    """A skipped row is open to a search."""
    labelled = [key for key, entry in entries.items() if entry.label]
    return are_open(unlabelled_rows(rows), classifier) & ~np.isin(rows.digests, labelled)

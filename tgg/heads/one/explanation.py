"""Why a row went to one class and not to the next."""

from collections.abc import Sequence

import numpy as np

from tgg.core.base.vectors import Array, largest, softmax, unit
from tgg.core.data.dataset import Column
from tgg.core.data.rows import Rows
from tgg.core.space.space import Space
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.basis import CORRECTIONS, COSINE, KERNEL, NETWORK, SHIFT, WORDS
from tgg.heads.classifier.terms.catalogue import TERMS
from tgg.heads.classifier.terms.corrections import Corrections
from tgg.heads.classifier.terms.network import Propagation
from tgg.heads.classifier.terms.words import Words
from tgg.heads.explanation import Explanation, RestsOn, strongest_rows
from tgg.heads.head import Question

MOST_WORDS_SHOWN = 8


def explained(
    classifier: Classifier, features: Array, text: str, question: Question, top: int
) -> Explanation:
    allowed, queries = question.allowed, classifier.parts(features[None])
    offsets = classifier.offsets(allowed, question.new_share)
    temperature, parts = classifier.temperature(allowed), dict[str, Array]()
    for name, values in queries.parts.items():
        title = TERMS[name].title or name
        parts[title] = parts.get(title, 0) + values[0, allowed] / temperature
    parts |= {"offset": offsets / temperature} if offsets.any() else {}
    (order,), (shares,) = largest(softmax(np.sum([*parts.values()], axis=0)[None]), max(top, 2))
    labels, row, space = allowed[order], queries.rows[0], classifier.space
    names, cosines = [classifier.names[label] for label in labels], queries.parts[COSINE][0]
    nearest = list(zip(names, shares.tolist(), cosines[labels].tolist(), strict=True))[:top]
    columns = classifier.encoding.columns
    attributes = separating_attributes(space, columns, row, labels[:2]) if len(labels) > 1 else []
    shown = {title: values[order[:top]].tolist() for title, values in parts.items()}
    rests_on = _rests_on(classifier, space.fold.train, row, labels[0])
    remarks = [_ranking_remark(nearest, shown)]
    if not rests_on:
        remarks.append(f'It rests on the prototype of "{names[0]}", not on single rows.')
    words, term = [], classifier.terms.get(WORDS)
    if isinstance(term, Words) and len(labels) > 1:
        words = [(word, lead / temperature) for word, lead in term.leads(text, *labels[:2])]
    wording = (names[0], "nearest classes", remarks, words[:MOST_WORDS_SHOWN])
    return Explanation(nearest, attributes[:top], shown, rests_on, *wording)


def _ranking_remark(nearest: list[tuple[str, float, float]], parts: dict[str, list[float]]) -> str:
    text = "Classes are ranked by score, which is the sum of the columns after it."
    cosines = [cosine for *_, cosine in nearest]
    if closest := cosines.index(max(cosines)):
        leads = {name: values[0] - values[closest] for name, values in parts.items()}
        part = max(leads, key=leads.__getitem__)
        text += (
            f'\n"{nearest[closest][0]}" has a higher cosine, but "{nearest[0][0]}" '
            f'gains {leads[part]:.3f} on it from "{part}".'
        )
    return text


def _rests_on(classifier: Classifier, kept: Rows, row: Array, winner: int) -> RestsOn:
    """Of the winner's rows that act on their own, those with the strongest edges to the row."""
    terms = classifier.terms
    acting = np.full(len(kept), KERNEL in terms or SHIFT in terms)
    if isinstance(network := terms.get(NETWORK), Propagation):
        acting[network.singles.rows[network.singles.rows >= 0]] = True
    rows = kept.take(acting & (kept.labels == winner))
    if isinstance(term := terms.get(CORRECTIONS), Corrections):
        near = (1 - term.rows.features @ row < 3 * term.reaches) & (term.rows.labels == winner)
        rows = rows.joined(term.rows.take(near & ~np.isin(term.rows.digests, rows.digests)))
    return strongest_rows(rows.ids, rows.features @ row, classifier.names[winner])


def separating_attributes(
    space: Space, columns: Sequence[Column], row: Array, two: Array
) -> list[tuple[str, str, str, float]]:
    """The attributes in which two classes differ, strongest evidence for the first at the top.

    The evidence is how much the first's anchor loses its lead, in cosine with the projected row,
    when the two classes swap that attribute.
    """
    pair = space.described.descriptions[two]
    ends = np.cumsum([len(column.categories) or 1 for column in columns], dtype=np.int64)
    spans = zip(columns, np.split(np.arange(pair.shape[1]), ends[:-1]), strict=False)
    differing = [
        (column, span) for column, span in spans if np.ptp(pair[:, span], axis=0).max() > 0
    ]
    if not differing:
        return []
    trials = np.repeat(pair[None], len(differing) + 1, axis=0)
    for trial, (_, span) in zip(trials[1:], differing, strict=True):
        trial[:, span] = pair[::-1, span]
    model, named = space.geometry.anchors, np.tile(space.described.named[two], (len(trials), 1))
    anchors, _ = model.predict(*model.cues(np.concatenate(trials), named))
    leads = (unit(anchors) @ row).reshape(-1, 2) @ [1, -1]
    found = [
        (column.name, _shown(column, pair[0, span]), _shown(column, pair[1, span]), leads[0] - lead)
        for (column, span), lead in zip(differing, leads[1:].tolist(), strict=True)
    ]
    return [(*item[:3], float(item[3])) for item in sorted(found, key=lambda item: -item[3])]


def _shown(column: Column, values: Array) -> str:
    if column.kind == "number":
        return f"{values[0]:.4g}"
    if not np.isin(values, (0, 1)).all():
        return "blank"
    return (
        column.categories[values.argmax()] if column.categories else ["no", "yes"][int(values[0])]
    )

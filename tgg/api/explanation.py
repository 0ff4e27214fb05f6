"""Why a row went to one class and not to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tgg.api.ranking import Question, probabilities_of
from tgg.base.vectors import Array, largest, softmax, unit
from tgg.classifier.classifier import Classifier
from tgg.classifier.several.head import Several
from tgg.classifier.terms.basis import (
    CORRECTIONS,
    COSINE,
    DISCRIMINANT,
    KERNEL,
    NETWORK,
    SHIFT,
    VOTE,
)
from tgg.classifier.terms.corrections import Corrections
from tgg.classifier.terms.network import Propagation
from tgg.protocol.dataset import Column, Rows
from tgg.readers.samples.inputs import are_blank
from tgg.space.space import Space, fit_space

TITLES = {VOTE: "encoder's vote", KERNEL: "single rows", SHIFT: "single rows"}
TITLES |= {DISCRIMINANT: "rows alone"}
MOST_ROWS, SHARPNESS = 5, 20.0


@dataclass(frozen=True)
class Explanation:
    """`nearest` is (class, probability, cosine), likeliest first, and empty for a blank row.

    `parts` maps each part of the score to its value for those classes. A class's parts sum to its
    logit, so the sums fall in the order shown.
    `rests_on` is (training row's id, its class, weight), and empty where the prototype decides.
    `attributes` is (attribute, first class's value, second's, evidence for the first).
    """

    nearest: list[tuple[str, float, float]]
    attributes: list[tuple[str, str, str, float]]
    parts: dict[str, list[float]]
    rests_on: list[tuple[str, str, float]]


def explained(
    classifier: Classifier, rows: Array, question: Question, top: int
) -> list[Explanation]:
    allowed, share, columns = question.allowed, question.new_share, classifier.encoding.columns
    evidence, recipe, found = classifier.evidence, classifier.recipe, []
    space = fit_space(evidence, classifier.projection, recipe.choice, recipe.space)
    offsets, temperature = classifier.offsets(allowed, share), classifier.temperature(allowed)
    for features, is_blank in zip(rows, are_blank(rows, classifier.encoding), strict=True):
        if is_blank:
            found.append(Explanation([], [], {}, []))
            continue
        queries = classifier.parts(features[None])
        parts: dict[str, Array] = {}
        for name, values in queries.parts.items():
            title = TITLES.get(name, name)
            parts[title] = parts.get(title, 0) + values[0, allowed] / temperature
        parts |= {"offset": offsets / temperature} if offsets.any() else {}
        (order,), (shares,) = largest(softmax(np.sum([*parts.values()], axis=0)[None]), max(top, 2))
        labels, row = allowed[order], queries.rows[0]
        names, cosines = [classifier.names[label] for label in labels], queries.parts[COSINE][0]
        nearest = list(zip(names, shares.tolist(), cosines[labels].tolist(), strict=True))
        attributes = (
            separating_attributes(space, columns, row, labels[:2]) if labels[1:].size else []
        )
        shown = {title: values[order[:top]].tolist() for title, values in parts.items()}
        rests_on = _rests_on(classifier, space.fold.train, row, labels[0])
        found.append(Explanation(nearest[:top], attributes[:top], shown, rests_on))
    return found


def labels_explained(
    classifier: Several, rows: Array, question: Question, top: int
) -> list[Explanation]:
    """`rests_on` has the rows with the likeliest label that are most like this one."""
    allowed, kept, found = question.allowed, classifier.evidence.kept, []
    named = classifier.evidence.dataset.named
    for features, shares in zip(rows, probabilities_of(classifier, rows, question), strict=True):
        if np.isnan(shares).any():
            found.append(Explanation([], [], {}, []))
            continue
        queries, labels = (
            classifier.parts(features[None]),
            allowed[np.argsort(-shares[allowed])][:top],
        )
        cosines = 0 * shares if named is None else unit(np.nan_to_num(named)) @ queries.rows[0]
        nearest = [(classifier.names[at], float(shares[at]), float(cosines[at])) for at in labels]
        parts = {name: values[0, labels].tolist() for name, values in queries.parts.items()}
        rests_on, having = [], np.flatnonzero(kept.marked[:, labels[0]] > 0)
        if (term := classifier.regression) and len(having):
            cosines = term.points[having] @ term.likeness.points(features[None])[0]
            rests_on = _strongest(kept.ids[having], cosines, nearest[0][0])
        found.append(Explanation(nearest, [], parts, rests_on))
    return found


def _strongest(ids: Array, cosines: Array, name: str) -> list[tuple[str, str, float]]:
    (found,), (shares,) = largest(softmax(SHARPNESS * cosines)[None], MOST_ROWS)
    return [(str(key), name, share) for key, share in zip(ids[found], shares.tolist(), strict=True)]


def _rests_on(
    classifier: Classifier, kept: Rows, row: Array, winner: int
) -> list[tuple[str, str, float]]:
    """Of the winner's rows that act on their own, those with the strongest edges to the row."""
    terms = classifier.terms
    acting = np.full(len(kept), KERNEL in terms or SHIFT in terms)
    if isinstance(network := terms.get(NETWORK), Propagation):
        acting[network.singles.rows[network.singles.rows >= 0]] = True
    rows = kept.take(acting & (kept.labels == winner))
    if isinstance(own := terms.get(CORRECTIONS), Corrections):
        near = (1 - own.rows.features @ row < 3 * own.reaches) & (own.rows.labels == winner)
        rows = rows.joined(own.rows.take(near & ~np.isin(own.rows.digests, rows.digests)))
    return _strongest(rows.ids, rows.features @ row, classifier.names[winner]) if len(rows) else []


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

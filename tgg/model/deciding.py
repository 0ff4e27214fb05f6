"""From a caller's options and rows of features to probabilities and likeliest classes."""

from collections.abc import Iterator, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from tgg.core.base.errors import TggError, did_you_mean, some, warn, warn_once
from tgg.core.base.vectors import Array
from tgg.core.writing.spreadsheet import as_typed
from tgg.encoders.encoders import as_read
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.heads.classifier.terms.discriminant import has_inner
from tgg.heads.explanation import Explanation
from tgg.heads.head import Question
from tgg.read.samples.inputs import are_blank
from tgg.read.samples.samples import Samples, class_finder

UNKNOWN = "unknown"
Restriction = str | Sequence[Any] | None


def ask(
    classifier: Classifier,
    classes: Restriction,
    new_share: float | None,
    is_together: bool = False,
    unknown: bool | float | None = False,
    review_below: float | None = None,
) -> Question:
    """Check a caller's options against the model, and fill in its own thresholds."""
    if review_below is not None:
        _within("the probability below which a row is reviewed", review_below, 0, 1)
    allowed = _allowed(classifier, classes)
    is_given = {
        "--new-share": new_share is not None,
        "--together": is_together,
        "--unknown or --unknown-below": isinstance(unknown, float) or bool(unknown),
    }
    if given := [flag for flag in head_for(classifier.encoding).refused if is_given[flag]]:
        raise TggError(
            f"{given[0]} makes no sense for a model of several labels a row, which judges each "
            "label on its own, and may give none. Leave it off."
        )
    if new_share is not None:
        new_share = _within("the share of new classes", new_share, 0, 1)
        has_rows = classifier.counts[allowed] > 0
        if has_rows.all() or not has_rows.any():
            which = "all" if has_rows.all() else "none"
            warn(f"{which} of the classes have examples, so the share of new ones changes nothing.")
            new_share = None
    if unknown is None or isinstance(unknown, Integral | np.bool_):
        below = classifier.unknown_below if unknown else None
        if unknown and not classifier.tells_unknown:
            warn(
                "this model cannot tell unknown rows yet, as it has no rows to set a threshold by. "
                "Give it a pile (tgg add --unlabelled) or a few more labelled rows (tgg add "
                "--examples), or set your own threshold with --unknown-below."
            )
    else:
        below = _within("the cosine below which a row is unknown", unknown, -1, 1)
    if below is not None and UNKNOWN in classifier.names:
        raise TggError(f'the model has a class called "{UNKNOWN}". Leave that option off.')
    if is_together and not classifier.calibration.transductive:
        warn("rows taken together won nothing on this model's validation, so each goes alone.")
    return Question(allowed, new_share, bool(is_together), below, review_below)


def _within(what: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise TggError(f"{what} is {value!r}. Give a number from {low} to {high}.")
    return float(value)


def labels_of(names: Sequence[str], asked: Any) -> Array:
    """The sorted class numbers of one name, or of several."""
    find = class_finder(names)
    typed = [as_typed(str(name).strip()) for name in ([asked] if np.isscalar(asked) else asked)]
    for name in typed or [""]:
        if find(name) is None:
            hint = did_you_mean(name, names) or f" It has {some(names)}."
            raise TggError(f'the model has no class "{name}".{hint}')
    return np.unique(np.array([find(name) for name in typed]))


def probabilities_of(classifier: Classifier, features: Array, question: Question) -> Array:
    """(rows, classes), with zeros for the classes that are not allowed. A blank row has NaN."""
    probabilities = np.zeros((len(features), len(classifier.names)))
    probabilities[are_blank(features, classifier.encoding)] = np.nan
    with classifier.sharing_cores():
        # In single precision, the last digits would depend on the rows beside a row.
        for rows, part in _parts(classifier, features, question, np.float64):
            probabilities[np.ix_(rows, question.allowed)] = part
    return probabilities


def likeliest(
    classifier: Classifier, features: Array, question: Question, top: int
) -> tuple[Array, Array]:
    """Each row's answer and then any further names, and their probabilities.

    An unknown row's first probability is NaN. A blank row has None and NaN throughout.
    """
    head, allowed = head_for(classifier.encoding), question.allowed
    shape = (len(features), len(head.columns(top, len(allowed))))
    names, shares = np.empty(shape, object), np.full(shape, np.nan)
    with classifier.sharing_cores():
        for rows, part in _parts(classifier, features, question):
            names[rows], shares[rows] = head.decide(classifier, part, allowed, top)
            if question.unknown_below is not None:
                far = rows[classifier.closeness(features[rows], allowed) < question.unknown_below]
                names[far, 0], shares[far, 0] = UNKNOWN, np.nan
    return names, shares


def explanations(
    classifier: Classifier, rows: Samples, question: Question, top: int
) -> list[Explanation]:
    head, features = head_for(classifier.encoding), rows.features
    found = [Explanation()] * len(features)
    texts = as_read(rows.items if rows.kind == "texts" else [""] * len(rows), classifier.encoding)
    with classifier.sharing_cores():
        for row in _answerable(classifier, features):
            found[row] = head.explain(classifier, features[row], texts[row], question, top)
    return found


def _parts(
    classifier: Classifier, features: Array, question: Question, kind: type = np.float32
) -> Iterator[tuple[Array, Array]]:
    """Some rows' numbers, and their probabilities among the allowed classes, until all are done."""
    head, rows = head_for(classifier.encoding), _answerable(classifier, features)
    for batch in head.batches(classifier, rows, question):
        yield batch, head.probabilities(classifier, features[batch].astype(kind), question)


def _answerable(classifier: Classifier, features: Array) -> Array:
    """The numbers of the rows that are not blank."""
    filled = np.flatnonzero(~are_blank(features, classifier.encoding))
    layers = classifier.encoding.without_words(features)
    if classifier.uses_inner and not has_inner(layers, classifier.encoding.inner)[filled].all():
        problem = "some rows come without the encoder's inner layers"
        remedy = "Give the photos or texts, or the features that Model.read gives."
        if classifier.needs_inner:
            raise TggError(f"{problem}, which this model needs. {remedy}")
        warn_once(f"{problem}, so they are classified without them, less well. {remedy}")
    return filled


def _allowed(classifier: Classifier, classes: Restriction) -> Array:
    if classes is None:
        return np.arange(len(classifier.names))
    if not (isinstance(classes, str) and classes == "unseen"):
        return labels_of(classifier.names, classes)
    if not (unseen := classifier.evidence.new | (classifier.counts == 0)).any():
        raise TggError(
            "every class of this model has training rows, so none is unseen. "
            "Name the classes to choose from, or add one."
        )
    return np.flatnonzero(unseen)

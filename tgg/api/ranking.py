"""From a caller's options and rows of features to probabilities and likeliest classes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from tgg.base.devices import torch_has_the_cores
from tgg.base.errors import TggError, did_you_mean, some, warn, warn_once
from tgg.base.spreadsheet import as_typed
from tgg.base.vectors import Array, blocks, largest
from tgg.classifier.classifier import Classifier
from tgg.classifier.several.head import Several
from tgg.classifier.terms.discriminant import has_inner
from tgg.classifier.transductive import most_together, together
from tgg.readers.samples.inputs import are_blank
from tgg.readers.samples.samples import class_finder

UNKNOWN = "unknown"
Restriction = str | Sequence[Any] | None


@dataclass(frozen=True)
class Question:
    """Checked options. A row whose best cosine is under `unknown_below` is unknown."""

    allowed: Array
    new_share: float | None
    together: bool
    unknown_below: float | None
    review_below: float | None


def ask(
    classifier: Classifier,
    classes: Restriction,
    new_share: float | None,
    is_together: bool = False,
    unknown: bool | float | None = False,
    review_below: float | None = None,
) -> Question:
    if review_below is not None:
        within("the probability below which a row is reviewed", review_below, 0, 1)
    allowed = _allowed(classifier, classes)
    senseless = {
        "--new-share": new_share is not None,
        "--together": is_together,
        "--unknown or --unknown-below": isinstance(unknown, float) or bool(unknown),
    }
    if classifier.encoding.several and (given := [flag for flag in senseless if senseless[flag]]):
        raise TggError(
            f"{given[0]} makes no sense for a model of several labels a row, which judges each "
            "label on its own, and may give none. Leave it off."
        )
    if new_share is not None:
        new_share = within("the share of new classes", new_share, 0, 1)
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
        below = within("the cosine below which a row is unknown", unknown, -1, 1)
    if below is not None and UNKNOWN in classifier.names:
        raise TggError(f'the model has a class called "{UNKNOWN}". Leave that option off.')
    if is_together and not classifier.calibration.transductive:
        warn("rows taken together won nothing on this model's validation, so each goes alone.")
    return Question(allowed, new_share, bool(is_together), below, review_below)


def within(what: str, value: Any, low: float, high: float) -> float:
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


def cores_for(classifier: Classifier) -> AbstractContextManager[None]:
    """A model with no network is all NumPy, which then keeps its threads."""
    return torch_has_the_cores() if classifier.trained else nullcontext()


def probabilities_of(classifier: Classifier, features: Array, question: Question) -> Array:
    """(rows, classes), with zeros for the classes that are not allowed. A blank row has NaN."""
    probabilities = np.zeros((len(features), len(classifier.names)))
    probabilities[are_blank(features, classifier.encoding)] = np.nan
    with cores_for(classifier):
        # In single precision, the last digits would depend on the rows beside a row.
        for rows, part in _parts(classifier, features, question, np.float64):
            total = 1 if classifier.encoding.several else part.sum(axis=1, keepdims=True)
            probabilities[np.ix_(rows, question.allowed)] = part / total
    return probabilities


def likeliest(
    classifier: Classifier, features: Array, question: Question, count: int
) -> tuple[Array, Array]:
    """Each row's likeliest names, and their probabilities. An unknown row's first is NaN.

    A blank row has None and NaN throughout. With several labels a row, the whole answer is first,
    and then the likeliest labels, if more than one is asked for.
    """
    choices = np.array(classifier.names, object)[question.allowed]
    several, ranks = classifier.encoding.several, min(count, len(choices))
    ranks = 0 if several and count == 1 else ranks
    shape = (len(features), several + ranks)
    names, shares = np.empty(shape, object), np.full(shape, np.nan)
    with cores_for(classifier):
        for rows, part in _parts(classifier, features, question):
            columns, shares[rows, several:] = largest(part, ranks)
            names[rows, several:] = choices[columns]
            if isinstance(classifier, Several):
                given, shares[rows, 0] = classifier.decision(part, question.allowed)
                names[rows, 0] = classifier.cells(given, question.allowed)
            if question.unknown_below is not None:
                closeness = classifier.closeness(features[rows], question.allowed)
                far = rows[closeness < question.unknown_below]
                names[far, 0], shares[far, 0] = UNKNOWN, np.nan
    return names, shares


def _parts(
    classifier: Classifier, features: Array, question: Question, kind: type = np.float32
) -> Iterator[tuple[Array, Array]]:
    """Some rows' numbers, and their probabilities among the allowed classes, until all are done."""
    allowed, share = question.allowed, question.new_share
    filled = np.flatnonzero(~are_blank(features, classifier.encoding))
    if classifier.uses_inner and not has_inner(features, classifier.encoding.inner)[filled].all():
        if classifier.encoding.several:
            raise TggError(
                "some rows come without the encoder's inner layers, which this model needs. Give "
                "the photos or texts, or the features that Model.read gives."
            )
        warn_once(
            "some rows come without the encoder's inner layers, so they are classified without "
            "them, less well. Give the photos or texts, or the features that Model.read gives."
        )
    if not question.together:
        for block in blocks(len(filled), len(classifier.names)):
            rows = filled[block]
            yield rows, classifier.probabilities(features[rows].astype(kind), allowed, share)
    elif len(filled):
        # Files are often sorted by class, and each chunk should be like the whole.
        order = np.random.default_rng(0).permutation(filled)
        for chunk in np.array_split(order, -(-len(order) // most_together(len(classifier.names)))):
            rows = np.sort(chunk)
            yield rows, together(classifier, features[rows], allowed, share)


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

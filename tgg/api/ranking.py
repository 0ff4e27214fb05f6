"""From a caller's options and rows of features to probabilities and likeliest classes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from tgg.base.devices import torch_has_the_cores
from tgg.base.errors import TggError, did_you_mean, some, warn
from tgg.base.vectors import Array, blocks, largest
from tgg.classifier.model_file import Saved
from tgg.classifier.transductive import most_together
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


def ask(
    saved: Saved,
    classes: Restriction,
    new_share: float | None,
    together: bool = False,
    unknown: bool | float | None = False,
) -> Question:
    allowed = _allowed(saved, classes)
    if new_share is not None:
        new_share = within("the share of new classes", new_share, 0, 1)
        has_rows = saved.classifier.counts[allowed] > 0
        if has_rows.all() or not has_rows.any():
            which = "all" if has_rows.all() else "none"
            warn(f"{which} of the classes have examples, so the share of new ones changes nothing.")
            new_share = None
    if unknown is None or isinstance(unknown, Integral | np.bool_):
        below = saved.classifier.unknown_below if unknown else None
    else:
        below = within("the cosine below which a row is unknown", unknown, -1, 1)
    if below is not None and UNKNOWN in saved.names:
        raise TggError(f'the model has a class called "{UNKNOWN}". Leave that option off.')
    if together and not saved.classifier.known.calibration.transductive:
        warn("rows taken together won nothing on this model's validation, so each goes alone.")
    return Question(allowed, new_share, bool(together), below)


def within(what: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise TggError(f"{what} is {value!r}. Give a number from {low} to {high}.")
    return float(value)


def labels_of(names: Sequence[str], asked: Any) -> Array:
    """The sorted class numbers of one name, or of several."""
    find = class_finder(names)
    typed = [str(name).strip() for name in ([asked] if np.isscalar(asked) else asked)]
    for name in typed or [""]:
        if find(name) is None:
            hint = did_you_mean(name, names) or f" It has {some(names)}."
            raise TggError(f'the model has no class "{name}".{hint}')
    return np.unique(np.array([find(name) for name in typed]))


def cores_for(saved: Saved) -> AbstractContextManager[None]:
    """A model with no network is all NumPy, which then keeps its threads."""
    return torch_has_the_cores() if saved.classifier.network else nullcontext()


def probabilities_of(saved: Saved, features: Array, question: Question) -> Array:
    """(rows, classes), with zeros for the classes that are not allowed."""
    probabilities = np.zeros((len(features), len(saved.names)))
    with cores_for(saved):
        for rows, part in _parts(saved, features, question):
            total = part.sum(axis=1, keepdims=True, dtype=np.float64)
            probabilities[np.ix_(rows, question.allowed)] = part / total
    return probabilities


def likeliest(saved: Saved, features: Array, question: Question, count: int) -> tuple[Array, Array]:
    """Each row's likeliest names, and their probabilities. An unknown row's first is NaN."""
    choices = np.array(saved.names, object)[question.allowed]
    shape = (len(features), min(count, len(choices)))
    names, shares = np.empty(shape, object), np.empty(shape)
    with cores_for(saved):
        for rows, part in _parts(saved, features, question):
            columns, shares[rows] = largest(part, shape[1])
            names[rows] = choices[columns]
            if question.unknown_below is not None:
                closeness = saved.classifier.closeness(features[rows], question.allowed)
                far = rows[closeness < question.unknown_below]
                names[far, 0], shares[far, 0] = UNKNOWN, np.nan
    return names, shares


def _parts(saved: Saved, features: Array, question: Question) -> Iterator[tuple[Array, Array]]:
    """Some rows' numbers, and their probabilities among the allowed classes, until all are done."""
    classifier, allowed, share = saved.classifier, question.allowed, question.new_share
    if not question.together:
        for block in blocks(len(features), len(saved.names)):
            rows = np.arange(block.start, block.stop)
            yield rows, classifier.probabilities(features[block], allowed, share)
    elif len(features):
        # Files are often sorted by class, and each chunk should be like the whole.
        order = np.random.default_rng(0).permutation(len(features))
        for chunk in np.array_split(order, -(-len(order) // most_together(len(saved.names)))):
            rows = np.sort(chunk)
            yield rows, classifier.together(features[rows], allowed, share)


def _allowed(saved: Saved, classes: Restriction) -> Array:
    if classes is None:
        return np.arange(len(saved.names))
    if not (isinstance(classes, str) and classes == "unseen"):
        return labels_of(saved.names, classes)
    if not saved.classifier.unseen.any():
        raise TggError(
            "every class of this model has training rows, so none is unseen. "
            "Name the classes to choose from, or add one."
        )
    return np.flatnonzero(saved.classifier.unseen)

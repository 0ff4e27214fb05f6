"""Removing classes from a model, and saying what stays of them."""

from collections.abc import Sequence

import numpy as np

from tgg.core.base.errors import TggError, some, warn
from tgg.core.base.slips import slips
from tgg.core.evidence.names import NAMELESS
from tgg.core.writing.spreadsheet import as_typed
from tgg.heads.choice import head_for
from tgg.heads.classifier.classifier import Classifier
from tgg.model.deciding import labels_of
from tgg.read.samples.samples import class_finder


def without_classes(classifier: Classifier, asked: str | Sequence[str], forget: bool) -> Classifier:
    names = [as_typed(str(name).strip()) for name in ([asked] if np.isscalar(asked) else asked)]
    earlier = _removed_earlier(classifier, names) if forget else []
    present = [name for name in names if name not in earlier]
    labels = labels_of(classifier.names, present) if present or not earlier else np.empty(0, int)
    if len(labels) == len(classifier.names):
        raise TggError("that would remove every class of the model. Keep at least one.")
    smaller = head_for(classifier.encoding).remove(classifier, labels, forget)
    if earlier:
        warn(
            f"the model has no class {some(earlier)}. It keeps no removed class's name, so all "
            "that it learned with any removed class is erased."
        )
    if classifier.trained and not smaller.trained:
        warn("the network was trained with a removed class, so it is gone too. Fit again for one.")
    if classifier.counts[labels].any() and (traces := _traces(classifier, smaller)):
        remedy = "fit a new model" if smaller.recipe.frozen else "remove with --forget"
        warn(
            f"the name and rows are gone, but what was learned with them stays in the model's "
            f"{' and '.join(traces)}. To erase that, {remedy}."
        )
    return smaller.edited_from(classifier)


def _removed_earlier(classifier: Classifier, names: list[str]) -> list[str]:
    """A name one slip from a class's is not among them, or that class would seem to be erased."""
    find = class_finder(classifier.names)
    absent = [name for name in names if name and find(name) is None]
    for typed, known in slips(absent, classifier.names).items():
        raise TggError(
            f'the model has no class "{typed}". Did you mean "{known}"? To erase only what is left '
            "of classes that were removed earlier, give any name unlike the model's."
        )
    return absent


def _traces(before: Classifier, after: Classifier) -> list[str]:
    def unnamed(classifier: Classifier) -> int:
        return classifier.trained.names.count(NAMELESS) if classifier.trained else 0

    is_pooled = len(after.evidence.removed.names) > len(before.evidence.removed.names)
    stays = {
        "pooled statistics": is_pooled or after.recipe.frozen,
        "network": unnamed(after) > unnamed(before),
    }
    return [trace for trace in stays if stays[trace]]

"""Judging a model's own training rows, each by a model that was fitted without it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tgg.base.vectors import BLOCK_CELLS, Array, blocks, members_by_class, softmax, spaced
from tgg.classifier.calibration import fit_temperature
from tgg.classifier.classifier import Classifier
from tgg.classifier.knowledge import Parts
from tgg.classifier.stock import refitted, stock_of, without_rows

PARTS = 4


def left_out(classifier: Classifier) -> Iterator[tuple[slice, Array]]:
    """Blocks of the kept rows, with their probabilities among all classes.

    The prototypes and the vote judge them, since those are quick to fit again.
    """
    kept, everyone, recipe = classifier.kept, np.arange(len(classifier.counts)), classifier.recipe
    if not recipe or not len(kept):
        return
    stock = stock_of(classifier)
    plain = replace(classifier, recipe=recipe.model_copy(update={"parts": Parts()}))
    parts = np.empty(len(kept), np.int64)
    for label, members in enumerate(members_by_class(kept.labels, len(everyone))):
        groups = np.unique(kept.groups[members], return_inverse=True)[1]
        turns = groups if groups.any() else np.arange(len(members))
        parts[members] = (label + turns) % PARTS
    # A class with no description cannot be found again without its only row.
    parts[(stock.counts[kept.labels] == 1) & ~stock.described.known[kept.labels]] = -1
    judges = {-1: classifier}
    for part in np.unique(parts[parts >= 0]).tolist():
        rest = without_rows(stock, classifier, parts == part)
        usable = rest.counts.any() or stock.described.shared
        judges[part] = replace(refitted(plain, rest), network=None) if usable else classifier

    def scores_of(rows: Array | slice) -> Array:
        features, own = kept.features[rows], parts[rows]
        scores = np.empty((len(own), len(everyone)), np.float32)
        for part in np.unique(own).tolist():
            scores[own == part] = judges[part].logits(features[own == part], everyone)
        return scores

    # These judges lack the model's other parts, so its temperature is not theirs.
    sample = spaced(np.arange(len(kept)), max(1, BLOCK_CELLS // len(everyone) // 4))
    temperature, _ = fit_temperature(scores_of(sample), kept.labels[sample], np.ones(len(sample)))
    for block in blocks(len(kept), len(everyone)):
        probabilities = softmax(scores_of(block) / temperature)
        yield block, probabilities

"""Checking an export against its model, through the export's own script."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, lengths, spaced, unit
from tgg.export import predict
from tgg.heads.classifier.classifier import Classifier

ROWS, SAME_PROBABILITY, SAME_VECTOR, SAME_SHARE = 400, 0.01, 0.01, 0.99
TEXTS = ["Two  Words, and a café.", "A long text, which the encoder may have to cut short. " * 70]


def trial_texts(classifier: Classifier) -> list[str]:
    return [TEXTS[0], *spaced(np.array(classifier.names, object), 14), TEXTS[1]]


def trial_photos(folder: Path) -> list[Path]:
    """Two real photos that come with scikit-learn: one wide, and one tall and large."""
    from sklearn.datasets import load_sample_images

    wide, other = map(Image.fromarray, load_sample_images().images)
    wide.save(folder / "wide.png")
    other.resize((1_500, 2_100)).save(folder / "tall.jpg")
    return [folder / "wide.png", folder / "tall.jpg"]


def trial_rows(classifier: Classifier) -> Array:
    """The model's own rows, or its names, each mixed with another so that many are in doubt."""
    evidence, random = classifier.evidence, np.random.default_rng(0)
    rows = np.concatenate([spaced(own.features, ROWS) for own in (evidence.kept, evidence.pile)])
    if not len(rows):
        named, width = evidence.dataset.named, len(classifier.encoding.features)
        rows = random.normal(size=(ROWS, width)) if named is None else unit(np.nan_to_num(named))
        rows = np.pad(rows, [(0, 0), (0, evidence.inner)])
    first, second = rows[random.integers(len(rows), size=(2, ROWS))]
    return (first + random.uniform(0, 0.45, (ROWS, 1)) * (second - first)).astype(np.float32)


def check(folder: Path, classifier: Classifier, items: list[Any], vectors: Array) -> str:
    """`vectors` are the model's own, of the `items`. Gives a sentence on what was checked."""
    exported, rows, everyone = predict.Model(folder), trial_rows(classifier), classifier.everyone
    shares, closeness = exported.predict(list(rows))
    gaps = np.maximum(
        np.abs(shares - classifier.probabilities(rows, everyone)).max(axis=1),
        np.abs(closeness - classifier.closeness(rows, everyone)),
    )
    # A row between two of the network's neighbours may fall to either.
    if (same := int((gaps <= SAME_PROBABILITY).sum())) < SAME_SHARE * len(rows):
        raise _differs(f"the probabilities of {len(rows) - same} of {len(rows)} rows")
    said = f"Checked against the model: the same probabilities for {same} of {len(rows)} rows"
    if not items:
        return said + "."
    if not (lengths(exported.features(items) - vectors) <= SAME_VECTOR * lengths(vectors)).all():
        raise _differs("the encoder's vectors")
    return f"{said}, and the same vectors for {len(items)} {exported.about['takes']}."


def _differs(what: str) -> TggError:
    return TggError(
        f"the export differs from the model in {what}, so nothing was written. Use tgg serve."
    )

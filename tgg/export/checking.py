"""Checking an export against its model, through the export's own script."""

from operator import ne
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from tgg.core.base.errors import TggError
from tgg.core.base.vectors import Array, lengths, spaced, unit
from tgg.export import predict
from tgg.heads.classifier.classifier import Classifier
from tgg.read.samples.inputs import as_features

TRIAL_ROWS = 400
MOST_PROBABILITY_GAP, MOST_RELATIVE_VECTOR_GAP = 0.01, 0.01
# Not all, because a row between two of the network's neighbours may fall to either.
LEAST_SHARE_AGREEING = 0.99
MOST_RELATIVE_GAP_IN_8_BITS = 0.1  # A cosine of 0.995.


def trial_texts(classifier: Classifier) -> list[str]:
    long_text = "A long text, which the encoder may have to cut short. " * 70
    return ["Two  Words, and a café.", *spaced(np.array(classifier.names, object), 14), long_text]


def trial_photos(folder: Path) -> list[Path]:
    """Write two real photos that come with scikit-learn: wide, tall and large, and in parts."""
    from sklearn.datasets import load_sample_images

    wide, other = map(Image.fromarray, load_sample_images().images)
    wide.save(folder / "wide.png")
    other.resize((1_500, 2_100)).save(folder / "tall.jpg")
    parts = [photo.crop((at, 50, at + 240, 350)) for photo in (wide, other) for at in (0, 200, 400)]
    for at, part in enumerate(parts):
        part.save(folder / f"{at}.png")
    return [folder / "wide.png", folder / "tall.jpg", *sorted(folder.glob("?.png"))]


def trial_rows(classifier: Classifier) -> Array:
    """Make rows to check on: the model's rows or names, mixed in pairs so that many are unsure."""
    evidence, random = classifier.evidence, np.random.default_rng(0)
    parts = (evidence.kept, evidence.pile)
    rows = np.concatenate([spaced(part.features, TRIAL_ROWS) for part in parts])
    if not len(rows):
        named, width = evidence.dataset.named, len(classifier.encoding.features)
        shape = (TRIAL_ROWS, width)
        rows = random.normal(size=shape) if named is None else unit(np.nan_to_num(named))
        rows = np.pad(rows, [(0, 0), (0, classifier.encoding.extra)])
    first, second = rows[random.integers(len(rows), size=(2, TRIAL_ROWS))]
    mixed = (first + random.uniform(0, 0.45, (TRIAL_ROWS, 1)) * (second - first)).astype(np.float32)
    numbers = classifier.encoding.without_words(mixed)
    return np.hstack([numbers, first[:, numbers.shape[1] :]], dtype=np.float32)


def check(
    folder: Path, classifier: Classifier, items: list[Any], vectors: Array, small: bool
) -> str:
    """Raise unless the export answers as the model does, and say what was checked.

    `items` are photos or texts, and `vectors` are what the model's encoder makes of them.
    """
    exported, rows, everyone = predict.Model(folder), trial_rows(classifier), classifier.everyone
    shares, closeness = exported.predict(rows)
    gaps = np.maximum(
        np.abs(shares - classifier.probabilities(rows, everyone)).max(axis=1),
        np.abs(closeness - classifier.closeness(rows, everyone)),
    )
    if (same := int((gaps <= MOST_PROBABILITY_GAP).sum())) < LEAST_SHARE_AGREEING * len(rows):
        raise _differs(f"the probabilities of {len(rows) - same} of {len(rows)} rows")
    report = f"Checked against the model: the same probabilities for {same} of {len(rows)} rows"
    if not items:
        return report + "."
    errors = as_features(items, exported.encoding, exported)[:, : vectors.shape[1]] - vectors
    most = MOST_RELATIVE_GAP_IN_8_BITS if small else MOST_RELATIVE_VECTOR_GAP
    if not (lengths(errors) <= most * lengths(vectors)).all():
        raise _differs("the encoder's vectors" + " with --small" * small)
    things = f"{len(items)} {exported.about['takes']}"
    if not small:
        return f"{report}, and the same vectors for {things}."
    cosine = (unit(vectors) * unit(vectors + errors)).sum(axis=1).min()
    return (
        f"{report}. In 8 bits, the vectors of {things} keep a cosine of {cosine:.4f} or more. "
        f"Errors like theirs change {_answers_changed(exported, rows, errors)} of {len(rows)} "
        "answers, on rows like the model's own."
    )


def _answers_changed(exported: predict.Model, rows: Array, errors: Array) -> int:
    """A model keeps no photos or texts to encode again, so its rows get the errors of others."""
    shifted = rows.copy()
    shifted[:, : errors.shape[1]] += np.resize(errors, (len(rows), errors.shape[1]))
    before, after = (
        [predict.answer(exported.about, shares, 1, None)[0] for shares in exported.outputs(part)[0]]
        for part in (rows, shifted)
    )
    return sum(map(ne, before, after))


def _differs(what: str) -> TggError:
    return TggError(
        f"the export differs from the model in {what}, so nothing was written. Use tgg serve."
    )

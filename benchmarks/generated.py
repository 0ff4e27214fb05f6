"""Made-up data sets in xlsa17's format, of any shape, with features that follow descriptions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import savemat

from tgg.core.base.vectors import Array, blocks, unit


@dataclass(frozen=True)
class Shape:
    seen: int
    unseen: int
    seen_rows: int
    unseen_rows: int
    features: int
    attributes: int


CUB = Shape(150, 50, 59, 59, 1_000, 312)
SUN = Shape(645, 72, 20, 20, 2_048, 102)
IMAGENET = Shape(1_000, 20_000, 100, 5, 2_048, 500)


def features_for(labels: Array, descriptions: Array, width: int, noise: float = 3.0) -> Array:
    """Rows around class means that descriptions predict, though not exactly."""
    random = np.random.default_rng(0)
    centred = unit(descriptions - descriptions.mean(axis=0)).astype(np.float32)
    means = centred @ random.standard_normal((centred.shape[1], width), np.float32)
    means += 0.5 * random.standard_normal(means.shape, np.float32)
    features = np.empty((len(labels), width), np.float32)
    for block in blocks(len(labels), width):
        centres = means[labels[block]]
        features[block] = centres + noise * random.standard_normal(centres.shape, np.float32)
    return features


def write_generated(folder: Path, shape: Shape) -> Path:
    random = np.random.default_rng(1)
    classes = shape.seen + shape.unseen
    # Real descriptions have far fewer degrees of freedom than columns.
    factors = random.standard_normal((classes, 24)) @ random.standard_normal((24, shape.attributes))
    descriptions = unit(1 / (1 + np.exp(-factors / 4)))
    counts = np.where(np.arange(classes) < shape.seen, shape.seen_rows, shape.unseen_rows)
    labels = np.repeat(np.arange(classes), counts)
    numbers = np.arange(1, len(labels) + 1)
    is_seen, is_test = labels < shape.seen, numbers % 5 == 0
    splits = {
        "att": descriptions.T,
        "trainval_loc": numbers[is_seen & ~is_test],
        "test_seen_loc": numbers[is_seen & is_test],
        "test_unseen_loc": numbers[~is_seen],
    }
    folder.mkdir(parents=True)
    features = features_for(labels, descriptions, shape.features, shape.features**0.5 / 5)
    savemat(folder / "res101.mat", {"features": features.T, "labels": labels + 1}, oned_as="column")
    savemat(folder / "att_splits.mat", splits, oned_as="column")
    return folder

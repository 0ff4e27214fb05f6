"""The built-in data set: handwritten numbers from 00 to 99, described by display segments."""

from dataclasses import replace

import numpy as np

from tgg.core.base.vectors import Array
from tgg.core.data.dataset import Dataset, Encoding, Fetched, Info, number_columns
from tgg.core.data.rows import numbered_features, numbered_rows

SEGMENTS = ["top", "upper right", "lower right", "bottom", "lower left", "upper left", "middle"]
# The segments that each digit lights, by their places in that list.
LIT = ["012345", "12", "01346", "01236", "1256", "02356", "023456", "012", "0123456", "012356"]
SEEN_NUMBERS, TRAIN_ROWS, SEEN_TEST_ROWS, UNSEEN_TEST_ROWS = 70, 60, 15, 50
# A training row takes both images from one batch, which is its group, so no fold shares an image.
BATCHES = 5


def load_digits() -> Fetched:
    from sklearn.datasets import load_digits as load_images

    images, digits = load_images(return_X_y=True)
    random = np.random.default_rng(0)  # The data set is the same whatever the run's seed.
    seen = np.isin(np.arange(100), random.permutation(100)[:SEEN_NUMBERS])
    for_training = random.random(len(images)) < 2 / 3

    batch_of = for_training.cumsum() % BATCHES

    def write_numbers(labels: Array, batches: Array, allowed: list[Array]) -> Array:
        pools = [[np.flatnonzero(usable & (digits == d)) for d in range(10)] for usable in allowed]
        pairs = [
            [random.choice(pools[batch][digit]) for digit in divmod(label, 10)]
            for label, batch in zip(labels, batches, strict=True)
        ]
        return (images[pairs].reshape(len(labels), -1) / 16).astype(np.float32)

    train = np.repeat(np.flatnonzero(seen), TRAIN_ROWS)
    test = np.repeat(np.arange(100), np.where(seen, SEEN_TEST_ROWS, UNSEEN_TEST_ROWS))
    batches = np.arange(len(train)) % BATCHES
    features = [
        write_numbers(train, batches, [for_training & (batch_of == b) for b in range(BATCHES)]),
        write_numbers(test, np.zeros_like(test), [~for_training]),
    ]
    rows = numbered_rows(np.concatenate([train, test]), np.concatenate(features))
    rows = replace(rows, groups=np.concatenate([batches, rows.groups[len(train) :]]))
    lit = np.array([[str(segment) in on for segment in range(7)] for on in LIT], np.float32)
    descriptions = np.hstack([np.repeat(lit, 10, axis=0), np.tile(lit, (10, 1))])
    attributes = [f"{place} {segment}" for place in ("tens", "units") for segment in SEGMENTS]
    info = Info(
        name="digits",
        features="pixels of two 8 by 8 handwritten digits",
        descriptions="14 display segments",
        splits="built in",
        encoding=Encoding(
            features=numbered_features(128), columns=number_columns(attributes, descriptions)
        ),
    )
    dataset = Dataset(
        info,
        [f"{number:02}" for number in range(100)],
        descriptions,
        rows.take(slice(len(train))),
    )
    return Fetched(dataset, rows.take(slice(len(train), None)), rows.take(slice(0)))

"""Small data sets and quick settings for the tests."""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.io import savemat

from benchmarks.generated import features_for
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import class_means
from tgg.core.data.dataset import Dataset, Encoding, Fetched, Info, number_columns
from tgg.core.data.rows import numbered_features, numbered_rows
from tgg.heads.one.build import pipeline
from tgg.model.model import Model

QUICK = {
    "device": "cpu",
    "space.folds": 1,
    "space.shrinkage": [1.0],
    "space.gamma": [0.7],
    "space.ridge": [0.05],
    "synthesizer.steps": 5,
    "synthesizer.width": 32,
    "dummies.count": 20,
    "train.steps": 6,
    "train.check_every": 3,
    "train.gate_learning_rate": 0.1,
    "train.queries": 64,
    "reconstruct.folds": 1,
    "reconstruct.lambdas": [0.02],
    "reconstruct.rounds": 3,
    "evaluate.draws": 2,
}
# For tests of what runs and what it writes, which need no network that has learned.
QUICKEST = QUICK | {"train.steps": 2, "train.check_every": 2, "train.ways": 12, "train.shots": 2}


def one_fold():
    """Within this, validation takes a single fold, however small."""
    return patch.multiple("tgg.core.data.folds", ENOUGH_HELD_CLASSES=1, MOST_ROWS_FOR_EVERY_TURN=0)


def quick(**changes):
    return Settings().changed(QUICK | {k.replace("__", "."): v for k, v in changes.items()})


@cache
def toy(seen=24, unseen=8, rows=30, width=24, noise=1.0):
    descriptions = np.random.default_rng(5).random((seen + unseen, 6)).astype(np.float32)
    labels = np.repeat(np.arange(seen + unseen), rows)
    everything = numbered_rows(labels, features_for(labels, descriptions, width, noise))
    is_test = (labels >= seen) | (np.arange(len(labels)) % 5 == 0)
    encoding = Encoding(
        features=numbered_features(width), columns=number_columns(list("abcdef"), descriptions)
    )
    info = Info(name="toy", features="made up", descriptions="", splits="", encoding=encoding)
    names = [f"kind {number}" for number in range(seen + unseen)]
    dataset = Dataset(info, names, descriptions, everything.take(~is_test))
    return Fetched(dataset, everything.take(is_test), everything.take(slice(0)))


@cache
def named_toy(error=0.8):
    """Classes known only by vectors in the rows' own space, which miss their means by `error`."""
    fetched = toy()
    rows = fetched.dataset.train.joined(fetched.test)
    means = class_means(rows.features, rows.labels, 32)
    noise = np.random.default_rng(1).normal(size=means.shape) * error * means.std(axis=0).mean()
    named = (means + noise).astype(np.float32)
    return replace(fetched, dataset=replace(fetched.dataset, descriptions=named, named=named))


@cache
def toy_spaces():
    return pipeline.spaces_of(toy().dataset, quick())


@cache
def toy_classifier():
    return pipeline.fit(toy().dataset, None, quick()).classifier


def toy_model():
    return Model(toy_classifier(), "cpu")


def toy_frames(split=True):
    dataset, test = toy().dataset, toy().test
    classes = pd.DataFrame(dataset.descriptions.round(4), columns=list("abcdef"))
    classes.insert(0, "name", dataset.names)
    rows = dataset.train.joined(test)
    samples = pd.DataFrame(rows.features, columns=dataset.info.encoding.features)
    samples.insert(0, "label", np.array(dataset.names)[rows.labels])
    samples.insert(0, "id", [f"row{number}" for number in rows.ids])
    if split:
        samples["split"] = ["train"] * len(dataset.train) + ["test"] * len(test)
    return classes, samples


def write_custom(folder, classes, samples):
    folder.mkdir(parents=True, exist_ok=True)
    classes.to_csv(folder / "classes.csv", index=False)
    samples.to_csv(folder / "samples.csv", index=False)
    return folder


def xlsa_content():
    dataset, test = toy().dataset, toy().test
    rows = dataset.train.joined(test)
    rows = rows.take(np.argsort(rows.ids))
    is_seen, for_validation = dataset.seen[test.labels], dataset.train.labels < 6
    return {"features": rows.features.T.copy(), "labels": rows.labels + 1}, {
        "att": dataset.descriptions.T.copy(),
        "allclasses_names": np.array(dataset.names, object),
        "trainval_loc": dataset.train.ids.astype(np.uint16),
        "train_loc": dataset.train.ids[~for_validation],
        "val_loc": dataset.train.ids[for_validation],
        "test_seen_loc": test.ids[is_seen],
        "test_unseen_loc": test.ids[~is_seen],
    }


def write_xlsa(folder, features, splits):
    folder.mkdir(parents=True, exist_ok=True)
    savemat(folder / "res101.mat", features, oned_as="column")
    savemat(folder / "att_splits.mat", splits, oned_as="column")
    return folder


@cache
def pile_world(classes=12, rows=60, width=32):
    """Classes whose vectors are poor, and rows of them in a random order: (classes, rows)."""
    random = np.random.default_rng(2)
    means, labels = (
        random.normal(size=(classes, width)),
        random.permutation(classes * rows) % classes,
    )
    columns, names = numbered_features(width), np.array([f"kind {at}" for at in range(classes)])
    table = pd.DataFrame(means + 1.6 * random.normal(size=means.shape), columns=columns)
    features = means[labels] + 1.1 * random.normal(size=(len(labels), width))
    samples = pd.DataFrame(features.astype(np.float32), columns=columns)
    samples = samples.assign(id=[f"row{at}" for at in range(len(labels))], label=names[labels])
    return table.assign(name=names), samples


def write_pile_world(folder):
    """`names/`, a `pile.csv` of 480 rows and a `test.csv` of others. Gives the pile's answers."""
    classes, samples = pile_world()
    (folder / "names").mkdir()
    classes.to_csv(folder / "names/classes.csv", index=False)
    samples[:480].drop(columns="label").to_csv(folder / "pile.csv", index=False)
    samples[480:].to_csv(folder / "test.csv", index=False)
    return samples[:480].set_index("id")["label"]


SEVERAL = [f"tag {letter}" for letter in "abcdefghijkl"]


def several_frames(rows=600, width=32):
    """Each label adds its own direction to a row, and its vector is a blurred copy of that."""
    random = np.random.default_rng(0)
    directions = random.normal(size=(len(SEVERAL), width))
    marks, columns = random.random((rows, len(SEVERAL))) < 0.15, [f"f{at}" for at in range(width)]
    features = marks @ directions + random.normal(size=(rows, width)) * 1.1 + 1
    classes = pd.DataFrame(directions + random.normal(size=directions.shape) * 0.7, columns=columns)
    classes.insert(0, "name", SEVERAL)
    cells = [";".join(np.array(SEVERAL)[own]) for own in marks]
    samples = pd.DataFrame(features.round(4), columns=columns).assign(labels=cells)
    return classes.round(4), samples.assign(id=[f"r{at}" for at in range(rows)])


def write_several(folder, classes, samples):
    folder.mkdir(exist_ok=True)
    classes.to_csv(folder / "classes.csv", index=False)
    samples.to_csv(folder / "samples.csv", index=False)
    return folder

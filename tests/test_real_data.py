"""On real data, in the folder that TGG_DATASETS names. Skipped without it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from benchmarks.generated import features_for
from tests.made_up import quick
from tgg.core.base.settings import Settings
from tgg.core.base.vectors import nearest_others, unit
from tgg.heads.one.build import pipeline
from tgg.heads.one.evaluation import evaluate, inductive
from tgg.read.benchmarks.numberbatch import term_of, words_for
from tgg.read.benchmarks.xlsa import OFFICIAL_ROWS
from tgg.read.sources.sources import load_dataset

SHAPES = {"APY": (20, 12), "AWA1": (40, 10), "AWA2": (40, 10), "CUB": (150, 50)}
SHAPES |= {"SUN": (645, 72), "FLO": (82, 20)}


def labels_for(path):
    """Labels that fit a file of splits, with as many validation classes as its lists name."""
    splits, (seen, unseen) = loadmat(path), SHAPES[path.parent.name]
    rows = {key: splits[key].ravel().astype(int) - 1 for key in splits if key.endswith("_loc")}
    kinds = np.split(np.arange(seen + unseen), [seen - 20, seen])
    if "allclasses_names" in splits:
        names = [str(cell[0]) for cell in splits["allclasses_names"].ravel()]
        lists = ("trainclasses1.txt", "valclasses1.txt", "testclasses.txt")
        kinds = [
            np.flatnonzero(np.isin(names, (path.parent / f).read_text().split())) for f in lists
        ]
    labels = np.resize(np.concatenate(kinds[:2]), max(own.max() for own in rows.values()) + 1)
    for key, classes in zip(("train_loc", "val_loc", "test_unseen_loc"), kinds, strict=True):
        if key in rows:
            labels[rows[key]] = np.resize(classes, len(rows[key]))
    return labels, splits["att"].T, len(kinds[1])


def test_every_real_split_file_is_fitted_and_scored(real_data, tmp_path):
    paths = sorted(real_data.glob("splits/*/att_splits.*.mat"))
    assert {path.parent.name for path in paths} == set(SHAPES)
    for path in paths:
        labels, descriptions, for_validation = labels_for(path)
        folder = shutil.copytree(path.parent, tmp_path / path.stem / path.parent.name)
        features = features_for(labels, descriptions, 32, noise=1.0)
        savemat(folder / "res101.mat", {"features": features.T, "labels": labels + 1})
        settings = quick(dataset=folder.name, source=str(folder), fetch__splits_file=path.name)
        fetched, (seen, unseen) = load_dataset(settings), SHAPES[folder.name]
        dataset = fetched.dataset
        assert (dataset.seen.sum(), len(dataset.names)) == (seen, seen + unseen)
        assert len(dataset.info.validation_classes) == for_validation
        assert not set(fetched.test.ids) & set(dataset.train.ids)
        if folder.name != "FLO":
            assert len(labels) == OFFICIAL_ROWS[folder.name]
            assert path.stem[-4:] in dataset.info.splits
            assert dataset.descriptions.min() >= 0
        classifier = pipeline.fit(dataset, None, settings).classifier
        metrics = evaluate(classifier, fetched.test, [1], 1, 0).metrics
        assert metrics["few_shot"]["1"] > metrics["zsl"] > 2 * 100 / unseen, path


def test_cub_keeps_its_accuracy(real_data):
    source = str(real_data / "xlsa17")
    settings = Settings(dataset="CUB", source=source).changed({"synthesizer.steps": 50})
    fetched = load_dataset(settings)
    classifier = pipeline.fit(fetched.dataset, None, settings).classifier
    metrics = inductive(classifier, fetched.test).metrics
    assert metrics["zsl"] > max(67, metrics["baseline"]["zsl"])
    assert metrics["gzsl"]["hm"] > max(60, metrics["baseline"]["hm"])


def test_conceptnet_joins_related_animals(real_data, tmp_path):
    vectors = pd.read_csv(real_data / "conceptnet/AWA2.vectors.csv", index_col="name")
    names = list(vectors.index)
    vectors.rename(index=term_of).to_csv(path := tmp_path / "vectors.txt", sep=" ", header=False)
    words = words_for(names, quick(graph__kind="conceptnet", words__source=str(path)))
    nearest = dict(
        zip(names, np.array(names)[nearest_others(unit(words), 1)[0][:, 0]], strict=True)
    )
    assert (nearest["blue+whale"], nearest["rat"]) == ("humpback+whale", "mouse")


def test_names_and_rows_beat_the_encoder_on_shelf_photos(real_data):
    settings = Settings(dataset="custom", source=str(real_data / "grocery-siglip"))
    fetched = load_dataset(settings)
    metrics = inductive(
        pipeline.fit(fetched.dataset, None, settings).classifier, fetched.test
    ).metrics
    assert metrics["encoder"]["zsl"] == pytest.approx(91.3, abs=0.1)
    assert metrics["zsl"] > 95
    assert metrics["gzsl"]["hm"] > metrics["encoder"]["hm"] + 9

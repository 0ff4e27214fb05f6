"""On real data, in the folder that TGG_DATASETS names. Skipped without it."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat, savemat

from tests.made_up import quick
from tgg.api import pipeline
from tgg.base.settings import Settings
from tgg.base.vectors import nearest_others, unit
from tgg.evaluation.evaluation import inductive
from tgg.protocol.folds import make_folds
from tgg.readers.numberbatch import term_of, words_for
from tgg.readers.sources import load_dataset

SHAPES = {"APY": (20, 12), "AWA1": (40, 10), "AWA2": (40, 10), "CUB": (150, 50)}
SHAPES |= {"SUN": (645, 72), "FLO": (82, 20)}


def test_every_real_split_file_loads(real_data, tmp_path):
    paths = sorted(real_data.glob("splits/*/att_splits.*.mat"))
    assert paths
    for path in paths:
        splits, (seen, unseen) = loadmat(path), SHAPES[path.parent.name]
        rows = {key: splits[key].ravel().astype(int) - 1 for key in splits if key.endswith("_loc")}
        labels = np.arange(max(own.max() for own in rows.values()) + 1) % (seen - 5)
        labels[rows["test_unseen_loc"]] = seen + np.arange(len(rows["test_unseen_loc"])) % unseen
        held = rows.get("val_loc", rows["trainval_loc"][:100])
        labels[held] = seen - 1 - np.arange(len(held)) % 5
        folder = tmp_path / path.stem / path.parent.name
        folder.mkdir(parents=True)
        savemat(
            folder / "res101.mat",
            {"features": np.random.default_rng(0).random((2, len(labels))), "labels": labels + 1},
        )
        (folder / "att_splits.mat").symlink_to(path)
        fetched = load_dataset(quick(dataset=folder.name, source=str(folder)))
        fold = make_folds(fetched.dataset, 0)["validation"]
        assert (fetched.dataset.seen.sum(), len(fetched.dataset.names)) == (seen, seen + unseen)
        assert not set(fetched.test.ids) & {*fold.train.ids, *fold.held.ids}
        if folder.name != "FLO":
            assert path.stem[-4:] in fetched.dataset.info.splits
            assert fetched.dataset.descriptions.min() >= 0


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

"""A removed class leaves neither its name nor a row, in a model's files or in its pickle."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import tgg
from tests.commands import command
from tests.made_up import named_toy, quick, toy
from tests.projects import ROOT
from tgg.core.data.dataset import number_columns
from tgg.core.data.rows import numbered_features
from tgg.core.evidence import evidence
from tgg.heads.one.build import pipeline

NAME, STORED = "Jane Doe", ROOT / "tests/stored"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(dataset, rows, network=False):
    """Its first class is Jane Doe, with so many rows. Also gives those."""
    train = dataset.train
    train = train.take((train.labels > 0) | (np.arange(len(train)) < rows))
    dataset = replace(dataset, names=[NAME, *dataset.names[1:]], train=train)
    classifier = pipeline.fit(dataset, None, quick(train__switch_off=not network)).classifier
    if not network:
        classifier = replace(classifier, trained=None).weighted({"network": 0})
    return tgg.Model(classifier, "cpu"), train.features[:rows]


def arrays_of(model):
    model.save("model", force=True)
    assert NAME not in Path("model/model.json").read_text()
    assert NAME.encode() not in pickle.dumps(model)
    return load_file("model/arrays.safetensors")


def holds(arrays, vector):
    """As it is, or at any other length."""
    found = [a.reshape(-1, len(vector)) for a in arrays.values() if a.shape[-1:] == vector.shape]
    rows = np.nan_to_num(np.concatenate(found).astype(float))
    sizes = np.linalg.norm(rows, axis=1).clip(min=1e-9) * np.linalg.norm(vector)
    return (rows @ vector / sizes > 1 - 1e-6).any()


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 3, 9])
def test_few_rows_leave_no_mean_no_scatter_and_no_share_of_a_centre(rows, network, caplog):
    model, secret = fitted(toy().dataset, rows, network)
    model.add_class("other", [0, 1] * 3, secret[0] + 9)  # So that a pickle holds an earlier model.
    caplog.clear()
    arrays = arrays_of(model.remove_classes(NAME))
    assert not holds(arrays, secret.mean(axis=0))
    assert not holds(arrays, toy().dataset.descriptions[0])
    assert not arrays["evidence.rest.moments.scatter"].any()
    assert ("trained.drifts" in arrays) == network == ("--forget" in caplog.text)
    centre = arrays["evidence.classes.kept.features"].mean(axis=0)
    for key in (key for key in arrays if key.endswith("projection.centre")):
        np.testing.assert_allclose(arrays[key], centre, atol=1e-5)
    if network:  # Its whitening is the new one, turned.
        old, new = (arrays[f"{key}projection.matrix"] for key in ("trained.", ""))
        np.testing.assert_allclose(old @ old.T, new @ new.T, atol=1e-3)


def test_ten_rows_still_teach_anchors_until_they_are_forgotten(caplog):
    model, secret = fitted(toy().dataset, 10, network=True)
    assert holds(arrays_of(model.remove_classes(NAME)), secret.mean(axis=0))
    assert "pooled statistics and network. To erase that, remove with --forget" in caplog.text
    with pytest.raises(SystemExit, match='Did you mean "kind 4"'):
        command('remove model "kindd 4" --forget -o model')
    for _ in range(2):
        command(f'remove model "{NAME}" --forget -o model')
    arrays = arrays_of(tgg.load("model"))
    assert not holds(arrays, secret.mean(axis=0)) and "trained.drifts" not in arrays
    assert not arrays["evidence.rest.moments.scatter"].any()


def test_many_rows_of_one_group_count_as_one():
    model, secret = fitted(toy().dataset, 20)
    told = model._classifier.evidence
    groups = np.where(told.kept.labels == 0, 7, told.kept.groups)
    told = told.keeping(replace(told.kept, groups=groups))
    model = tgg.Model(replace(model._classifier, evidence=told), "cpu")
    assert not holds(arrays_of(model.remove_classes(NAME)), secret.mean(axis=0))


@pytest.mark.parametrize("most", [8_192, 300])
@pytest.mark.parametrize("shared", [False, True])
def test_a_names_vector_stays_only_where_anchors_need_it_and_until_forgotten(
    shared, most, monkeypatch
):
    monkeypatch.setattr(evidence, "MOST_KEPT_ROWS", most)
    dataset = named_toy().dataset
    vectors = dataset.named if shared else np.hstack([dataset.named, -dataset.named])
    columns = number_columns(numbered_features(vectors.shape[1]), vectors)
    dataset = dataset.encoded_as(dataset.info.encoding.model_copy(update={"columns": columns}))
    dataset = replace(dataset, descriptions=vectors, named=vectors if shared else None)
    model = fitted(dataset, 24)[0].remove_classes(NAME)
    assert holds(arrays_of(model), vectors[0]) != shared
    assert not holds(arrays_of(model.remove_classes(NAME, forget=True)), vectors[0])
    stored = json.loads(Path("model/model.json").read_text())["encoding"]["columns"]
    np.testing.assert_allclose([c["fill"][0] for c in stored], vectors[1:].mean(axis=0), atol=1e-5)


def test_every_class_with_rows_may_go_from_a_shared_space():
    model = fitted(named_toy().dataset, 24, network=True)[0]
    model.remove_classes(model.classes_[:24])
    test = named_toy().test.take(named_toy().test.labels >= 24)
    assert (model.predict(test.features) == model.classes_[test.labels - 24]).mean() > 0.5


def test_a_name_that_a_release_kept_goes_at_the_next_change():
    row, model = np.arange(8.0), tgg.load(STORED / "format-3-removed", "cpu")
    assert holds(load_file(STORED / "format-3-removed/arrays.safetensors"), row)
    arrays = arrays_of(model.add_class("kind 1", examples=toy(12, 3, 15, 8).test.features[3:4]))
    assert not holds(arrays, row) and '"kind 3"' not in Path("model/model.json").read_text()
    assert arrays["evidence.rest.moments.counts"][-2:].tolist() == [12, 0]
    assert "trained.drifts" in arrays


@pytest.mark.parametrize("kind", ["format-1", "format-2/network-on", "format-2/past-the-cap"])
def test_earlier_formats_lose_the_name_and_the_centre(kind):
    model = tgg.load(STORED / kind / "model", "cpu")
    centre = model._classifier.projection.centre
    gone = ["kind 3", *model.classes_[model._classifier.counts == 0]]  # No anchor is needed then.
    assert not holds(arrays_of(model.remove_classes(gone)), centre)
    assert '"kind 3"' not in Path("model/model.json").read_text()

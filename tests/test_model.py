"""Using a trained model: from Python, and from the command line."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from tgg.classifier.extension import with_rows

import tgg
from tests.made_up import QUICK, quick, toy, toy_classifier, toy_frames, toy_model
from tests.projects import ROOT
from tgg.api import pipeline
from tgg.base.vectors import class_means, unit
from tgg.cli import main
from tgg.readers import tables

TEST, NAMES = toy().test, np.array(toy().dataset.names)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy_model().save("model")
    samples = toy_frames()[1].query("split == 'test'")
    samples[samples.columns[::-1]].to_csv("rows.csv", index=False)
    return tmp_path


def command(line, *more):
    main([*line.split(), *more])


def test_a_saved_model_predicts_the_same(folder):
    np.testing.assert_array_equal(
        tgg.load("model").predict_proba(TEST.features), toy_model().predict_proba(TEST.features)
    )


def test_a_model_of_format_1_still_opens_and_answers_the_same():
    stored = ROOT / "tests/stored/format-1"
    expected = json.loads((stored / "expected.json").read_text())
    model = tgg.load(stored / "model", "cpu").add_class("new", expected["description"])
    np.testing.assert_allclose(
        model.predict_proba(expected["rows"]), expected["probabilities"], atol=1e-4
    )


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("model.json", lambda b: b.replace(b'"format": 1', b'"format": 9'), "format version 9"),
        ("model.json", lambda b: b[:50], "damaged"),
        ("model.json", lambda b: b"[]", "damaged"),
        ("model.json", lambda b: b.replace(b'"kind 3",', b""), "damaged"),
        ("arrays.safetensors", lambda b: b[:-9], "damaged"),
        ("arrays.safetensors", lambda b: b[:-1] + bytes([b[-1] ^ 1]), "damaged"),
    ],
)
def test_a_spoiled_model_gets_a_message(file, spoil, message, folder):
    path = folder / "model" / file
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(SystemExit, match=f"error: model.*{message}"):
        command("predict model rows.csv")


def test_probabilities_are_calibrated_and_restrictions_hold():
    model = toy_model()
    probabilities = model.predict_proba(TEST.features)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(
        model.classes_[probabilities.argmax(1)], model.predict(TEST.features)
    )
    right = (probabilities.argmax(axis=1) == TEST.labels).mean()
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.12)
    assert set(model.predict(TEST.features, "unseen")) == set(NAMES[24:])
    assert set(model.predict(TEST.features, ["Kind 1", "kind_30"])) == {"kind 1", "kind 30"}
    with pytest.raises(tgg.TggError, match=r'no class "kindd 1"\. Did you mean "kind 1"'):
        model.predict(TEST.features, ["kindd 1"])
    with pytest.raises(tgg.TggError, match="have 3 columns, but the model was trained on 24"):
        model.predict(np.ones((2, 3)))


def test_rows_far_from_every_class_are_unknown():
    fetched = toy(width=256)
    model = tgg.TGGClassifier(fetched.dataset.descriptions, params=QUICK)
    model = model.fit(fetched.dataset.train.features, fetched.dataset.train.labels).model_
    noise = 3 * np.random.default_rng(0).normal(size=(200, 256))
    assert (model.predict(noise, unknown=True) == "unknown").mean() > 0.9
    assert (model.predict(fetched.test.features, unknown=True) == "unknown").mean() < 0.15


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_predict_matches_columns_by_name_and_streams(output, folder, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2_000)
    command(f"predict model rows.csv --top-k 2 -o {output}")
    found = (pd.read_csv if output.endswith("csv") else pd.read_parquet)(output)
    assert list(found) == ["id", "prediction", "probability", "prediction_2", "probability_2"]
    assert list(found["id"]) == [f"row{number}" for number in TEST.ids]
    assert list(found["prediction"]) == list(toy_model().predict(TEST.features))
    expected = np.sort(toy_model().predict_proba(TEST.features))[:, -2]
    np.testing.assert_allclose(found["probability_2"], expected, atol=1e-4)


def test_a_failed_prediction_loses_nothing(folder, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2_000)
    (folder / "out.csv").write_text("earlier")
    rows = pd.read_csv("rows.csv")
    rows.drop(columns="f7").to_csv("short.csv")
    rows.loc[300, "f1"] = None
    rows.to_csv("blank.csv")
    for name, message in [
        ("short.csv", 'short.csv, header: there is no column "f7"'),
        ("blank.csv", 'blank.csv, line 302: column "f1" is blank'),
        ("out.csv", "that is the input"),
        ("absent.csv", "absent.csv: No such file"),
    ]:
        with pytest.raises(SystemExit, match=re.escape(message)):
            command(f"predict model {name} -o out.csv")
    with pytest.raises(SystemExit, match="holds more than a model"):
        command("add model new --attribute a=1 -o .")
    assert (folder / "out.csv").read_text() == "earlier"
    assert not list(folder.glob(".*partial"))


def test_no_cell_runs_as_a_formula(folder):
    command("add model =1+1 --attribute a=1 -o model")
    pd.read_csv("rows.csv").head(3).assign(id=["@SUM(A1)", "-2+3", "-7"]).to_csv("rows.csv")
    command("predict model rows.csv -o out.csv --classes", "=1+1")
    with (folder / "out.csv").open() as file:
        rows = [row[:2] for row in csv.reader(file)]
    assert rows[1:] == [["'@SUM(A1)", "'=1+1"], ["'-2+3", "'=1+1"], ["-7", "'=1+1"]]


@pytest.fixture(scope="module")
def lacking_one(tmp_path_factory):
    """A model that has never heard of the last class."""
    dataset, path = toy().dataset, tmp_path_factory.mktemp("lacking") / "model"
    classes = toy_frames()[0].iloc[:-1]
    estimator = tgg.TGGClassifier(classes, params=QUICK)
    estimator.fit(dataset.train.features, NAMES[dataset.train.labels]).save(path)
    return path


@pytest.mark.parametrize("given", ["description", "examples", "both"])
def test_an_added_class_is_recognised(given, lacking_one, tmp_path):
    own, others = TEST.features[TEST.labels == 31], TEST.features[TEST.labels != 31]
    description = toy_frames()[0].iloc[-1, 1:].to_dict()
    before = tgg.load(lacking_one).predict(others)
    tgg.load(lacking_one).add_class(
        "newcomer",
        None if given == "examples" else description,
        None if given == "description" else own[:5],
    ).save(tmp_path / "model")
    model = tgg.load(tmp_path / "model")
    assert (model.predict(own[5:], "unseen") == "newcomer").mean() > 0.4  # Chance is 1 in 8.
    known = model._saved.classifier.known
    anchor = unit(known.geometry.anchors.predict(toy().dataset.descriptions[-1:])[0][0])
    total = (given != "examples") * known.calibration.anchor_weight * anchor
    total += (given != "description") * known.geometry.projection(own[:5]).sum(axis=0)
    np.testing.assert_allclose(known.prototypes.vectors[-1], unit(total), atol=1e-3)
    assert (model.predict(others) == before).mean() > 0.9
    assert model.explain(own[5])[0].nearest


def test_adding_from_the_command_line(folder):
    (folder / "more.csv").write_text("name;a;b;c;d;e;f\nx;0,1;1;1;0;0;1\ny;1;0;0;1;1;0\n")
    pd.read_csv("rows.csv").tail(3).to_csv("examples.csv")
    command("add model z --table more.csv --examples examples.csv -o bigger")
    assert list(tgg.load("bigger").classes_[32:]) == ["x", "y", "z"]
    for line, message in [
        ("z", "a name is not enough"),
        ("z --attribute aa=1", 'no attribute "aa"'),
    ]:
        with pytest.raises(SystemExit, match=message):
            command(f"add model {line} -o bigger")


def test_the_explanation_finds_the_one_attribute_that_differs(folder, capsys):
    description = toy().dataset.descriptions[30] + [0, 0, 5, 0, 0, 0]
    model = toy_model().add_class("twin", description)
    (found,) = model.explain(TEST.features[TEST.labels == 30].mean(axis=0), ["kind 30", "twin"])
    assert [name for name, *_ in found.nearest] == ["kind 30", "twin"]
    ((attribute, first, second, evidence),) = found.attributes
    assert (attribute, float(second) - float(first)) == ("c", pytest.approx(5, abs=0.01))
    assert evidence > 0
    command("explain model rows.csv --id row1")
    assert capsys.readouterr().out.startswith(f"row1: {model.predict(TEST.features[0])[0]}")


def test_folding_rows_back_equals_counting_them_from_the_start():
    classifier, train = toy_classifier(), toy().dataset.train
    more = TEST.take(TEST.labels < 28)
    known = with_rows(classifier.known, classifier.project(more.features), more.labels)
    rows = train.joined(more)
    means = class_means(classifier.project(rows.features), rows.labels, 28)
    geometry, descriptions = classifier.known.geometry, toy().dataset.descriptions[:28]
    points = geometry.anchors.scale(descriptions)
    ridge = KernelRidge(geometry.anchors.ridge, kernel="rbf", gamma=geometry.anchors.gamma / 2)
    left_out = cross_val_predict(ridge, points.astype(float), unit(means), cv=LeaveOneOut())
    expected = unit(means + 0.3 * geometry.radius * unit(left_out))
    np.testing.assert_allclose(known.prototypes.vectors[:28], expected, atol=1e-5)
    assert known.prototypes.doubt.tolist() == [0] * 28 + [1] * 4
    assert not np.allclose(known.prototypes.vectors[28:], classifier.known.prototypes.vectors[28:])


def test_the_estimator_follows_scikit_learn_and_keeps_the_labels_type():
    dataset = toy().dataset
    estimator = clone(
        tgg.TGGClassifier(dataset.descriptions, params=QUICK).set_params(seed=np.int64(1))
    )
    estimator.fit(dataset.train.features, dataset.train.labels)
    expected = pipeline.fit(dataset, None, quick(seed=1)).classifier
    guesses = expected.logits(expected.project(TEST.features)).argmax(axis=1)
    np.testing.assert_array_equal(estimator.predict(TEST.features), guesses)
    assert estimator.score(TEST.features, TEST.labels) == (guesses == TEST.labels).mean()
    with pytest.raises(tgg.TggError, match='class "99" is not in descriptions'):
        estimator.fit(dataset.train.features[:1], [99])

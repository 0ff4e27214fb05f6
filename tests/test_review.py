"""`--review-below` marks rows unlike all that a model knows, and `tgg score` counts the same."""

import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tgg
from tests.commands import command
from tests.made_up import QUICK, quick, toy, toy_model
from tgg.core.base.vectors import unit
from tgg.core.data.rows import numbered_rows
from tgg.core.evidence import evidence
from tgg.heads.one.build import pipeline

WIDTH = 96


def table(rows, **more):
    return pd.DataFrame(rows).add_prefix("f").assign(**more)


def world(classes, seed=0):
    """Names, 40 rows near each, and 200 rows near none."""
    random = np.random.default_rng(seed)
    names, labels = unit(random.normal(size=(classes, WIDTH))), np.arange(40 * classes) % classes
    rows = unit(names[labels] + random.normal(0, 0.09, (len(labels), WIDTH)))
    return names, rows, labels.astype(str), unit(random.normal(size=(200, WIDTH)))


def model_of(kind, classes):
    names, rows, labels, _ = world(classes)
    told = {"names": 0, "pile": 0, "one": 1, "many": 16, "features": 3}[kind] * classes
    if kind == "features":
        return tgg.TGGClassifier(params=QUICK).fit(rows[:told], labels[:told]).model_
    described = table(names, name=labels[:classes])
    model = tgg.TGGClassifier(described, params=QUICK).fit(None, None).model_
    if told:
        model.add_classes(examples=rows[:told], labels=labels[:told])
    return model.add_unlabelled(rows[: 20 * classes]) if kind == "pile" else model


@pytest.mark.parametrize("classes", [2, 5, 30])
@pytest.mark.parametrize("kind", ["names", "pile", "one", "many", "features"])
def test_strange_rows_are_marked_and_keep_their_answers(kind, classes):
    model, (_, rows, _, strange) = model_of(kind, classes), world(classes)
    found = model.predict_frame(strange, review_below=0.8)
    assert (~found["review"]).sum() <= 10
    assert found["prediction"].tolist() == model.predict(strange).tolist()
    assert model.predict_frame(rows[20 * classes :], review_below=0)["review"].mean() < 0.2


def test_columns_of_any_unit_and_offset_count():
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    rows = random.normal(size=(400, 5)) + 6 * labels[:, None]
    rows = rows * [1, 1, 1, 1, 1e4] + [0, 0, 0, 0, 1e9]
    model = tgg.TGGClassifier(params=QUICK).fit(rows[:200], labels[:200]).model_
    assert model.predict_frame(rows[200:], review_below=0)["review"].mean() < 0.2
    far = rows[200:] + np.array([40, 0, 0, 0, 0])
    assert model.predict_frame(far, review_below=0)["review"].all()


def test_near_copies_in_a_group_do_not_narrow_the_limit():
    _, rows, labels, _ = world(5)
    shots = np.repeat(np.arange(15), 20)
    copies = rows[shots] + np.random.default_rng(1).normal(0, 0.002, (len(shots), WIDTH))
    model = model_of("names", 5).add_classes(
        examples=table(copies, label=labels[shots], group=shots)
    )
    assert model.predict_frame(rows[15:], review_below=0)["review"].mean() < 0.2


def test_score_predict_and_the_export_pass_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, (_, rows, labels, strange) = model_of("many", 5), world(5)
    given = table(np.vstack([rows[80:], strange]), label=[*labels[80:], *["none"] * 200])
    given.to_csv("rows.csv", index=False)
    model.save("model")
    promise = model.score("rows.csv").figures["review"][0]
    flag = f"--review-below={promise['threshold']}"
    command(f"predict model rows.csv {flag} -o answers.csv")
    answers = pd.read_csv("answers.csv", dtype={"prediction": str})
    right = (answers["prediction"] == given["label"])[~answers["review"]]
    assert len(right) == promise["rows"] > 100
    assert 100 * right.mean() == pytest.approx(promise["measured"], abs=1e-3)
    assert (answers["review"] & (answers["probability"] >= promise["threshold"])).any()
    model.export("out")
    printed = subprocess.check_output([sys.executable, "out/predict.py", "rows.csv", flag])
    assert pd.read_csv(io.BytesIO(printed))["review"].tolist() == answers["review"].tolist()


def test_a_class_known_by_attributes_alone_is_familiar():
    unseen = toy().test.features[toy().test.labels >= 24]
    assert toy_model().predict_frame(unseen, review_below=0)["review"].mean() < 0.15


@pytest.mark.parametrize("grouped", [False, True])
def test_training_rows_that_are_not_kept_are_not_new(grouped, monkeypatch):
    """On noise, a row is right only by its own part in its class's mean."""
    monkeypatch.setattr(evidence, "MOST_KEPT_ROWS", 80)
    dataset = toy(8, 0, 25, 400).dataset
    noise = np.random.default_rng(0).normal(size=dataset.train.features.shape).astype(np.float32)
    rows = numbered_rows(dataset.train.labels, noise)
    rows = replace(rows, groups=np.arange(len(rows)) // 2) if grouped else rows
    model = tgg.Model(pipeline.fit(replace(dataset, train=rows), None, quick()).classifier, "cpu")
    scores = model.score(noise, model.classes_[rows.labels])
    assert scores.figures["trained_on"] == scores.figures["rows_read"] == (80 if grouped else 160)
    assert ("Not judged: 80 training rows" in scores.summary()) == grouped
    assert scores.accuracy < 25 and not scores.figures["review_rows"]
    assert "count as new" not in scores.summary()

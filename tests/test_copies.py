"""Test rows that copy other rows are counted, and not scored."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tgg
from tests.made_up import several_frames, toy_frames, write_custom
from tgg.core.base.settings import Settings
from tgg.core.data.summary import copies_metric
from tgg.read.sources.custom import load_custom


@pytest.fixture(params=["one label", "several"])
def frames(request):
    if request.param == "several":
        classes, rows = several_frames(300)
        return classes, rows.drop(columns="id").assign(split=["train"] * 200 + ["test"] * 100)
    classes, rows = toy_frames()
    return classes, rows.drop(columns="id")


def load(folder, classes, *parts):
    return load_custom(write_custom(folder, classes, pd.concat(parts)), Settings())


def test_the_same_rows_are_scored_with_copies_as_without(frames, tmp_path):
    classes, rows = frames
    train, test = (rows[rows["split"] == side] for side in ("train", "test"))
    clean = load(tmp_path, classes, rows)
    leaky = load(tmp_path, classes, rows, *[train[:20].assign(split="test")] * 2, test[:3])
    np.testing.assert_array_equal(leaky.test.features, clean.test.features)
    np.testing.assert_array_equal(leaky.dataset.train.features, clean.dataset.train.features)
    assert copies_metric(clean.dataset.info) == {}
    assert copies_metric(leaky.dataset.info) == {"copies_not_scored": 43}
    notes = " ".join(leaky.dataset.info.notes)
    assert f"40 of the {len(test) + 43} test rows are copies of training rows" in notes
    assert f"3 of the {len(test) + 43} test rows are copies of other test rows" in notes


def test_a_split_that_we_draw_scores_each_row_once_and_loses_none(frames, tmp_path):
    classes, rows = frames
    found = load(tmp_path, classes, *[rows.drop(columns="split")] * 2)
    assert len(set(found.test.digests)) == len(found.test) == found.dataset.info.test_copies
    assert not set(found.test.digests) & set(found.dataset.train.digests)
    assert len({*found.dataset.train.ids, *found.held_out.ids}) == 2 * len(rows)


def test_where_every_test_row_is_a_copy_nothing_is_scored(frames, tmp_path):
    classes, rows = frames
    train = rows[rows["split"] == "train"]
    found = load(tmp_path, classes, train, train[:30].assign(split="test"))
    assert (len(found.dataset.train), len(found.test)) == (len(train), 0)
    assert "no test row is left" in found.dataset.info.notes[-1]


def test_fit_says_each_thing_once(tmp_path, capsys, caplog):
    classes, rows = several_frames(100)
    rows = pd.concat([rows.assign(split="train"), rows[:4].assign(split="test", labels="none")])
    tgg.fit(write_custom(tmp_path, classes, rows.drop(columns="id")))
    said = capsys.readouterr().out + caplog.text
    assert said.count("copies of training rows") == said.count("of another class") == 1


def test_the_stages_write_and_show_the_count(tmp_path):
    classes, rows = several_frames(200)
    rows = rows.drop(columns="id").assign(split=["train"] * 150 + ["test"] * 50)
    source = write_custom(
        tmp_path / "source", classes, pd.concat([rows, rows[:9].assign(split="test")])
    )
    (tmp_path / "params.yaml").write_text(json.dumps({"dataset": "custom", "source": str(source)}))
    (tmp_path / "data").mkdir()
    (tmp_path / "data/no-source.txt").touch()
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    for stage in ("fetch", "train", "evaluate"):
        command = [sys.executable, "-m", f"stages.{stage}"]
        said = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert "9 of the 59 test rows are copies of training rows" in said
    assert "and are not scored" in said
    assert json.loads((tmp_path / "metrics/tgg.json").read_text())["copies_not_scored"] == 9
    assert len(pd.read_parquet(tmp_path / "data/test.parquet")) == 50


@pytest.mark.usefixtures("with_model")
def test_rows_marked_test_are_not_taught():
    rows = pd.read_csv("rows.csv").groupby("label").head(2)
    rows["split"] = ["train", "test"] * (len(rows) // 2)
    model = tgg.load("model").add_classes(examples=rows)
    figures = model.score(rows).figures
    assert (figures["trained_on"], figures["trained_on_and_scored"]) == (len(rows) // 2, 0)
    with pytest.raises(tgg.TggError, match="every row is marked test"):
        model.add_classes(examples=rows.assign(split="test"))


@pytest.mark.usefixtures("with_model")
@pytest.mark.parametrize("dropped", [[], ["label"]])
def test_rows_marked_test_are_no_examples_of_a_named_class(dropped, caplog):
    rows = (
        pd.read_csv("rows.csv")[:6].drop(columns=dropped).assign(split=["train"] * 4 + ["test"] * 2)
    )
    rows.to_csv("okapi.csv", index=False)
    for source in ("okapi.csv", rows):
        caplog.clear()
        model = tgg.load("model").add_class("okapi", examples=source)
        assert model._classifier.counts[-1] == 4
        assert "2 rows marked test stayed out" in caplog.text
    with pytest.raises(tgg.TggError, match="every row is marked test"):
        model.add_class("okapi", examples=rows.assign(split="test"))

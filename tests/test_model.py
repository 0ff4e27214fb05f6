"""Predicting and explaining, from Python and from the command line."""

import csv
import io
import os
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax
from threadpoolctl import threadpool_info, threadpool_limits

import tgg
from tests.commands import command
from tests.made_up import QUICK, toy, toy_frames, toy_model, write_custom
from tests.projects import ROOT
from tgg.core.base.threads import numpy_on_one_thread
from tgg.heads.one import head
from tgg.model import predictions
from tgg.read.tables import tables

TEST, NAMES = toy().test, np.array(toy().dataset.names)
pytestmark = pytest.mark.usefixtures("with_model")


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
def test_predict_matches_columns_by_name_and_streams(output, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2_000)
    command(f"predict model rows.csv --top-k 2 -o {output}")
    found = (pd.read_csv if output.endswith("csv") else pd.read_parquet)(output)
    assert list(found) == ["id", "prediction", "probability", "prediction_2", "probability_2"]
    assert list(found["id"]) == [f"row{number}" for number in TEST.ids]
    assert list(found["prediction"]) == list(toy_model().predict(TEST.features))
    expected = np.sort(toy_model().predict_proba(TEST.features))[:, -2]
    np.testing.assert_allclose(found["probability_2"], expected, atol=1e-4)


def test_a_failed_prediction_loses_nothing(monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2_000)
    command("predict model rows.csv -o out.csv")
    earlier = Path("out.csv").read_text()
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
    with pytest.raises(SystemExit, match="holds other things"):
        command("add model new --attribute a=1 -o .")
    assert Path("out.csv").read_text() == earlier
    assert not list(Path().glob(".*partial"))


def test_no_cell_runs_as_a_formula():
    command("add model =1+1 --attribute a=1 -o model")
    pd.read_csv("rows.csv").head(3).assign(id=["@SUM(A1)", "-2+3", "-7"]).to_csv("rows.csv")
    command("predict model rows.csv -o out.csv --classes", "=1+1")
    with Path("out.csv").open() as file:
        rows = [row[:2] for row in csv.reader(file)]
    assert rows[1:] == [["'@SUM(A1)", "'=1+1"], ["'-2+3", "'=1+1"], ["-7", "'=1+1"]]


def test_the_explanation_finds_the_one_attribute_that_differs(capsys):
    description = toy().dataset.descriptions[30] + [0, 0, 5, 0, 0, 0]
    model = toy_model().add_class("twin", description)
    (found,) = model.explain(TEST.features[TEST.labels == 30].mean(axis=0), ["kind 30", "twin"])
    assert [name for name, *_ in found.nearest] == ["kind 30", "twin"]
    ((attribute, first, second, evidence),) = found.attributes
    assert (attribute, float(second) - float(first)) == ("c", pytest.approx(5, abs=0.01))
    assert evidence > 0
    command("explain model rows.csv --id row1")
    assert capsys.readouterr().out.startswith(f"row1: {toy_model().predict(TEST.features[0])[0]}")


def test_the_parts_of_an_explanation_give_its_probabilities(capsys):
    model = toy_model()
    explanations = model.explain(TEST.features[::4], top=32, new_share=0.9)
    overtaken = []
    for row, found in enumerate(explanations):
        _, shares, cosines = zip(*found.nearest, strict=True)
        logits = np.sum(list(found.parts.values()), axis=0)
        np.testing.assert_allclose(softmax(logits), shares, atol=1e-4)
        assert {key for key, *_ in found.rests_on} <= set(map(str, toy().dataset.train.ids))
        overtaken += [TEST.ids[4 * row]] * (cosines[1] > cosines[0])
    command(f"explain model rows.csv --new-share 0.9 --id row{overtaken[0]}")
    printed = capsys.readouterr().out
    assert "has a higher cosine, but" in printed
    assert re.search("rests on (training row|the prototype)", printed)


def test_the_share_of_new_classes_changes_only_their_odds():
    few, many = (toy_model().predict_proba(TEST.features, new_share=p) for p in (0.2, 0.5))
    clear = (few[:, 24:].sum(axis=1) > 1e-3) & (few[:, :24].sum(axis=1) > 1e-3)
    odds = [p[clear, 24:].sum(axis=1) / p[clear, :24].sum(axis=1) for p in (few, many)]
    np.testing.assert_allclose(odds[1] / odds[0], 4, rtol=1e-3)
    assert set(toy_model().predict(TEST.features, new_share=0)) <= set(NAMES[:24])
    for option in ("--new-share 20", "--new-share nan", "--review-below 95", "--unknown-below 2"):
        with pytest.raises(SystemExit, match="Give a number from"):
            command(f"predict model rows.csv {option}")


def test_doubtful_and_unknown_rows_are_marked_for_review():
    model = toy_model()
    closest = [max(c for *_, c in found.nearest) for found in model.explain(TEST.features, top=32)]
    cosine = float(np.mean(np.sort(closest)[99:101]))
    command(f"predict model rows.csv --unknown-below {cosine} --review-below 0.6 -o out.csv")
    found = pd.read_csv("out.csv")
    unknown = np.array(closest) < cosine
    assert list(found["prediction"] == "unknown") == list(unknown)
    assert list(found["prediction"]) == list(model.predict(TEST.features, unknown=cosine))
    doubtful = model.predict_proba(TEST.features).max(axis=1) < 0.6
    assert 0 < (doubtful & ~unknown).sum() < (~unknown).sum()
    strange = toy_model().predict_frame("rows.csv", review_below=0)["review"]
    assert list(found["review"]) == list(doubtful | unknown | strange)


def test_rows_go_together_across_the_readers_chunks(monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 2_000)
    command("predict model rows.csv --together -o out.csv")
    expected = toy_model().predict_proba(TEST.features, together=True)
    np.testing.assert_allclose(pd.read_csv("out.csv")["probability"], expected.max(1), atol=1e-4)


@pytest.mark.parametrize(("cells", "smallest"), [(10**6, 96), (1_500, 60)])
def test_many_rows_go_together_in_even_mixed_chunks(cells, smallest, monkeypatch):
    chunks = []

    def together(self, features, allowed, new_share):
        chunks.append(features)
        return self.probabilities(features, allowed, new_share)

    monkeypatch.setattr(head, "together", together)
    monkeypatch.setattr("tgg.heads.one.build.transductive.MOST_BATCH_ROWS", 125)
    monkeypatch.setattr(predictions, "SHUFFLED_CELLS", cells)
    monkeypatch.setattr(tables, "CHUNK_CELLS", 500)
    command("predict model rows.csv --together -o out.csv")
    found = pd.read_csv("out.csv")
    assert list(found["id"]) == [f"row{number}" for number in TEST.ids]
    assert list(found["prediction"]) == list(toy_model().predict(TEST.features))
    assert smallest <= min(map(len, chunks)) <= max(map(len, chunks)) <= 125
    if cells > TEST.features.size:  # The file is sorted by class.
        assert min(len(set(toy_model().predict(chunk))) for chunk in chunks) > 20


@pytest.mark.parametrize("kind", ["UInt64", "Int64"])
def test_large_and_missing_ids_survive_parquet(kind, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 4)
    ids = [None, 1, np.iinfo(kind.lower()).max]
    pd.read_csv("rows.csv").head(3).assign(id=pd.array(ids, kind)).to_parquet("rows.parquet")
    command("predict model rows.parquet -o out.parquet")
    assert pq.read_table("out.parquet")["id"].to_pylist() == ids


def test_standard_output_is_the_same_on_a_windows_console(monkeypatch):
    def printed(line):
        console = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", console)
            command(line)
        console.flush()
        return console.buffer.getvalue()

    printed("add model 🍋 --attribute a=1 -o model")
    command("predict model rows.csv --classes 🍋 -o out.csv")
    unmarked = Path("out.csv").read_text("utf-8-sig").replace("\n", "\r\n").encode()
    assert printed("predict model rows.csv --classes 🍋") == unmarked
    assert "🍋".encode() in printed("explain model rows.csv --id row1 --classes 🍋")


def test_a_used_model_pickles_and_takes_a_series_by_name():
    model, rows = tgg.load("model"), pd.read_csv("rows.csv")
    expected = model.predict_proba(TEST.features[:1])
    model.predict(TEST.features, together=True)
    found = pickle.loads(pickle.dumps(model)).predict_proba(rows.iloc[0])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_overlapping_calls_leave_the_threads_as_they_were():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info()]

    def call(_):
        with numpy_on_one_thread():
            both_inside.wait(60)
            return model.predict(TEST.features)

    model, both_inside = tgg.load("model"), Barrier(2)
    with threadpool_limits(2), ThreadPoolExecutor(2) as pool:
        before = threads()
        first, second = numpy_on_one_thread(), numpy_on_one_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None), second.__exit__(None, None, None)
        assert threads() == before
        assert all(
            (found == model.predict(TEST.features)).all() for found in pool.map(call, "abcd")
        )
        assert threads() == before


def test_fitting_and_serving_import_neither_dvc_nor_matplotlib():
    write_custom(Path("source"), *toy_frames())
    code = f"""
import sys, tgg
from tgg.cli import main
main("predict model rows.csv -o out.csv".split())
assert not {{"sklearn", "transformers", "jinja2", "requests"}} & set(sys.modules)
model = tgg.fit("source", params={QUICK}).add_class("new", examples="rows.csv")
model.explain([0] * 24), model.score("rows.csv", output="score")
assert not {{"dvc", "matplotlib"}} & set(sys.modules)
"""
    path = os.pathsep.join([str(ROOT), *sys.path])
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 0

"""Renaming and merging classes, and searching a pile by a phrase."""

import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import tgg
from tests import tiny_encoders
from tests.commands import command
from tests.made_up import QUICK, toy_frames
from tgg.core.base.vectors import unit

STORED = Path(__file__).parent / "stored"


def test_a_new_name_changes_no_answer(with_model, capsys):
    command("rename model 'KIND 3' third -o new")
    assert 'Renamed "KIND 3" to "third"' in capsys.readouterr().out
    old, new = tgg.load("model"), tgg.load("new")
    assert list(new.classes_) == [
        name.replace("kind 3", "third") if at == 3 else name for at, name in enumerate(old.classes_)
    ]
    assert np.array_equal(new.predict_proba("rows.csv"), old.predict_proba("rows.csv"))
    rows = pd.read_csv("rows.csv")[:2].drop(columns="label")
    grown = [model.add_class("kind 5", examples=rows) for model in (old, new)]
    assert grown[0].predict_proba("rows.csv") == pytest.approx(
        grown[1].predict_proba("rows.csv"), abs=0.05
    )
    assert b'"kind 3"' not in Path("new/model.json").read_bytes()


@pytest.mark.parametrize("most", [8_192, 100])
def test_a_merge_keeps_every_row_and_correction(most):
    classes, samples = toy_frames(split=False)
    samples = samples[samples["label"].isin(classes["name"][:6])]
    rows, labels = samples.iloc[:, 2:].to_numpy(), samples["label"].to_numpy(object)
    with patch("tgg.core.evidence.evidence.MOST_KEPT_ROWS", most):
        model = tgg.TGGClassifier(params=QUICK).fit(rows, labels).model_
        stray = rows[labels == "kind 4"][:1] + 0.1
        model.add_class("kind 0", examples=stray).rename_class("kind 0", "kind 1")
        afresh = tgg.TGGClassifier(params=QUICK).fit(
            rows, np.where(labels == "kind 0", "kind 1", labels)
        )
    evidence = model._classifier.evidence
    assert dict(zip(evidence.names, evidence.counts, strict=True)) == {"kind 1": 61} | {
        f"kind {at}": 30 for at in range(2, 6)
    }
    merged = np.vstack([rows[np.isin(labels, ["kind 0", "kind 1"])], stray])
    assert evidence.moments.means[0] == pytest.approx(merged.mean(axis=0), abs=1e-4)
    ours, theirs = ((each.predict(merged) == "kind 1").mean() for each in (model, afresh))
    assert model.predict(stray)[0] == "kind 1" and ours > max(0.8, theirs - 0.05)


@pytest.mark.parametrize("folder", ["format-1", "format-2/network-on", "format-3/several"])
def test_a_stored_model_is_renamed_and_merged(folder, tmp_path):
    shutil.copytree(STORED / folder / "model", tmp_path / "model")
    with tgg.edit(tmp_path / "model") as model:
        first, second, *others = model.classes_
        model.rename_class(first, "both").rename_class(second, "both")
    assert list(tgg.load(tmp_path / "model").classes_) == ["both", *others]


@pytest.mark.parametrize(
    ("names", "message"),
    [("knid x", "no class"), ("'kind 1' ' '", "is blank"), ("'kind 1' None", "rows of no class")],
)
def test_what_cannot_be_renamed_is_refused(names, message, with_model):
    with pytest.raises(SystemExit, match=message):
        command(f"rename model {names} -o model")


@pytest.fixture
def texts(tmp_path):
    params = QUICK | tiny_encoders.write_encoders(tmp_path)
    return lambda *names: tgg.fit(classes=names, text=True, params=params)


def test_a_name_that_an_encoder_reads_is_encoded_anew_and_a_description_stays(texts):
    rows = tiny_encoders.COLOURS
    renamed = texts("zebra", "blue").rename_class("zebra", "red")
    assert renamed.predict_proba(rows) == pytest.approx(texts("red", "blue").predict_proba(rows))
    assert renamed.rename_class("red", "SKU-17").predict(["red"])[0] == "SKU-17"
    described = texts("zebra", "blue").add_class("zebra", "otter").rename_class("zebra", "red")
    direct = texts("red", "blue").add_class("red", "otter")
    assert described.predict_proba(rows) == pytest.approx(direct.predict_proba(rows))


def test_the_rows_most_like_a_phrase_come_from_the_whole_pile(texts, tmp_path):
    model, colours = texts("zebra", "otter"), tiny_encoders.COLOURS
    pile = [f"{one} {other}" for one in colours for other in colours]
    model.add_class("zebra", examples=["red red"])
    pd.DataFrame({"text": [*pile, "red"]}).to_csv(path := tmp_path / "pile.csv", index=False)
    vectors = unit(next(model.read(path))[1][:, :16])
    order = [at for at in np.argsort(-vectors @ vectors[-1]) if at][:5]
    with (
        patch("tgg.core.base.limits.PILE_ROWS", 10),
        patch("tgg.read.samples.pile.ROWS_ENCODED_AT_ONCE", 30),
    ):
        assert (model.next(path, 5, like="red")["id"] - 1).tolist() == order


def test_a_description_on_the_page_changes_answers_and_is_undone(texts, tmp_path):
    texts("zebra", "otter").save(folder := tmp_path / "model")
    labelling = tgg.Labelling(folder, tiny_encoders.COLOURS)
    before = tgg.load(folder).predict_proba(["red"])[0, 0]
    labelling.describe("zebra", "red")
    assert tgg.load(folder).predict_proba(["red"])[0, 0] > before + 0.02
    assert labelling.descriptions == {"zebra": "red"}
    assert labelling.search(meaning="red")[0].text == "red"
    labelling.undo()
    assert tgg.load(folder).predict_proba(["red"])[0, 0] == pytest.approx(before)
    assert not labelling.descriptions

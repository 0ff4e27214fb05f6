"""Models that each release wrote keep their answers, and still grow and shrink."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tgg
from tests.commands import command
from tests.projects import ROOT, shell

SECOND, THIRD = ROOT / "tests/stored/format-2", ROOT / "tests/stored/format-3"
ROWS, LABELS = map(np.array, json.loads((SECOND / "rows.json").read_text()).values())
KINDS = ["network-on", "network-off", "names-alone", "corrected", "past-the-cap"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check_answers(model, kind):
    answers, few = json.loads((SECOND / kind / "answers.json").read_text()), ROWS[::3]
    found = {
        "all": model.predict_proba(few),
        "unseen": model.predict_proba(few, "unseen"),
        "new_share": model.predict_proba(few, new_share=0.7),
    }
    for name, shares in found.items():
        np.testing.assert_allclose(shares, answers[name], atol=2e-4, err_msg=name)
    together = model.predict_proba(ROWS, together=True)[::3].argmax(axis=1)
    assert (together == np.argmax(answers["together"], axis=1)).mean() >= 0.75
    assert list(model.predict(ROWS, unknown=True)) == answers["unknown"]
    assert model.explain(few)[0].nearest[0][0] == model.predict(few)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_format_2_keeps_its_answers_when_saved_again_too(kind):
    check_answers(model := tgg.load(SECOND / kind / "model", "cpu"), kind)
    model.save("again")
    check_answers(tgg.load("again", "cpu"), kind)


def test_a_pickle_of_the_second_release_opens():
    check_answers(pickle.loads((SECOND / "network-on/model.pickle").read_bytes()), "network-on")


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_format_2_takes_add_and_remove(kind):
    def accuracy(folder, rows):
        return (tgg.load(folder, "cpu").predict(ROWS[rows]) == LABELS[rows]).mean()

    shutil.copytree(SECOND / kind / "model", "old")
    shown = np.arange(len(ROWS)) % 2 == 0
    pd.DataFrame(ROWS).add_prefix("f").assign(label=LABELS)[shown].to_csv("shown.csv", index=False)
    command("add old --examples shown.csv -o grown")
    assert accuracy("grown", shown) >= 0.9
    assert accuracy("grown", ~shown) > accuracy("old", ~shown) - 0.05
    command('remove old "kind 3" "kind 14" -o smaller')
    assert not {"kind 3", "kind 14"} & set(tgg.load("smaller").classes_)
    others = ~np.isin(LABELS, ["kind 3", "kind 14"])
    assert accuracy("smaller", others) > accuracy("old", others) - 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_of_format_2_takes_a_pile_and_picks_from_it(kind):
    model = tgg.load(SECOND / kind / "model", "cpu")
    before = (model.predict(ROWS[1::2]) == LABELS[1::2]).mean()
    assert len(model.add_unlabelled(ROWS[::2]).next(ROWS[::2], 5)) == 5 and model.pile_rows
    assert (model.predict(ROWS[1::2]) == LABELS[1::2]).mean() > before - 0.05


def test_a_model_of_format_1_gives_its_old_answers_and_still_grows():
    shutil.copytree(ROOT / "tests/stored/format-1", "old")
    answers, expected = (
        json.loads(Path(f"old/{n}.json").read_text()) for n in ("answers", "expected")
    )
    model, rows = tgg.load("old/model", "cpu"), answers["rows"]
    np.testing.assert_allclose(model.predict_proba(rows), answers["all"], atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(rows, "unseen"), answers["unseen"], atol=1e-4)
    assert list(model.predict(rows, unknown=True)) == answers["unknown"]
    assert model.explain(rows)[0].nearest[0][0] == model.predict(rows)[0]

    pd.DataFrame(expected["rows"][:2]).add_prefix("f").to_csv("two.csv", index=False)
    command("add old/model shown --examples two.csv -o shown")
    found = tgg.load("shown", "cpu").predict_proba(rows)
    earlier = np.argmax(answers["with_examples"], axis=1)
    assert list(found.argmax(axis=1)) == [32, 32, *earlier[2:]]  # The examples now always stick.
    found = model.add_class("new", expected["description"]).predict_proba(expected["rows"])
    np.testing.assert_allclose(found, expected["probabilities"], atol=0.1)
    assert len(model.add_unlabelled(rows).next(rows, 2)) == 2
    model.remove_classes("kind 3").save("again")
    np.testing.assert_allclose(tgg.load("again").predict_proba(rows), model.predict_proba(rows))
    with pytest.raises(tgg.TggError, match="format 1, and keeps no rows"):
        model.remove_classes("kind 4", forget=True)


@pytest.mark.parametrize("kind", ["estimator", "taught", "several", "labelled"])
def test_a_model_of_format_3_keeps_its_answers_and_still_grows(kind):
    answers = json.loads((THIRD / kind / "answers.json").read_text())
    model, rows = tgg.load(THIRD / kind / "model", "cpu"), np.array(answers["rows"])
    model.save("again")
    models = [model, tgg.load("again"), pickle.loads(pickle.dumps(model))]
    if (pickled := THIRD / kind / "model.pickle").exists():
        opened = pickle.loads(pickled.read_bytes())
        models.append(getattr(opened, "model_", opened))
    for each in models:
        np.testing.assert_allclose(each.predict_proba(rows), answers["all"], atol=2e-4)
        assert list(each.predict(rows)) == answers["answers"]
    assert "new" in model.add_class("new", examples=rows[:2]).predict(rows[:1])[0]


def test_a_file_of_labels_of_the_third_release_opens_whole():
    shutil.copytree(THIRD / "labelled", "old")
    labelling = tgg.Labelling("old/model", "old/pile.csv")
    assert labelling.answers() == json.loads(Path("old/labels.json").read_text())
    assert sum(labelling.progress().counts.values()) == 9


def test_a_pickle_names_only_public_classes_and_old_ones_open_in_a_new_process():
    assert b"tgg." not in pickle.dumps(tgg.load(THIRD / "several/model"))
    code = "import pickle, sys; print(len(pickle.load(open(sys.argv[1], 'rb')).classes_))"
    for path in (SECOND / "network-on", THIRD / "estimator"):
        assert int(shell(ROOT, "python", "-c", code, path / "model.pickle")) > 10

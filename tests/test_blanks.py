"""Blank cells of a `labels` column: "none of them" where they are true, else no answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tgg
from tests.commands import command
from tests.made_up import SEVERAL, several_frames, write_several
from tgg.core.base.settings import Settings
from tgg.read.sources.custom import load_custom

CLASSES, ROWS = several_frames(1_400)
LABELLED = ROWS[ROWS["labels"] != ""].reset_index(drop=True)
TRAIN, TEST = LABELLED[:600], LABELLED[600:900]
FEATURES = list(CLASSES)[1:]
NAMES_BOTH = r"Write \? where a row is not answered, and none where it has no label"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def answering(count, rows=TRAIN, rest=""):
    return rows.assign(labels=[*rows["labels"][:count], *[rest] * (len(rows) - count)])


def off_topic(count):
    features = np.random.default_rng(1).normal(size=(count, len(FEATURES))) * 1.5 - 1
    ids = [f"off{at}" for at in range(count)]
    return pd.DataFrame(features.round(4), columns=FEATURES).assign(labels="", id=ids)


def fitted(rows):
    return tgg.fit(write_several(Path("source"), CLASSES, rows))


def fetched(rows):
    return load_custom(write_several(Path("source"), CLASSES, rows), Settings())


def kept(model):
    return len(model._classifier.evidence.kept)


@pytest.mark.parametrize("answers", [10, 30, 60, 300, 540])
def test_blanks_that_look_labelled_are_read_as_question_marks(answers, capsys):
    model = fitted(answering(answers))
    assert f"{600 - answers} rows with blank labels are read as not" in capsys.readouterr().out
    assert (kept(model), model.pile_rows) == (answers, 600 - answers)
    expected = fitted(answering(answers, rest="?")).predict_proba(TEST)
    np.testing.assert_allclose(model.predict_proba(TEST), expected, atol=1e-5)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:600],
        pd.concat([TRAIN[:60], off_topic(540)]),
        pd.concat([TRAIN[:10], off_topic(90)]),
        answering(60, rest="none"),
        answering(60, rest="[]"),
        answering(596),
    ],
    ids=["a few true", "mostly true", "mostly true of few", "none", "[]", "too few to matter"],
)
def test_true_blanks_and_nones_are_learned_and_scored(rows):
    assert kept(model := fitted(rows)) == len(rows)
    assert model.score(rows).figures["rows"] == len(rows)
    assert kept(fitted(TEST).add_classes(examples=rows)) >= len(rows) + 200


@pytest.mark.parametrize(
    "rows",
    [
        answering(0),
        answering(3),
        pd.concat([answering(40, TRAIN[:200]), off_topic(600)]),
        TRAIN.assign(labels=[SEVERAL[0]] * 60 + [""] * 540),
    ],
    ids=["no answer", "three answers", "blanks of both kinds", "one answer alone"],
)
def test_where_it_cannot_be_told_the_command_stops_and_names_both_words(rows):
    with pytest.raises(tgg.TggError, match=f"samples.csv: .*{NAMES_BOTH}"):
        fitted(rows)


def test_beside_a_written_none_doubtful_blanks_are_no_answers():
    nones = off_topic(600).assign(labels=["none"] * 120 + [""] * 480)
    assert kept(fitted(pd.concat([answering(40, TRAIN[:200]), nones]))) == 160


def test_each_side_of_a_split_is_read_alone():
    true, partly = ROWS[1_100:], answering(60)
    found = fetched(pd.concat([partly.assign(split="train"), true.assign(split="test")]))
    assert (len(found.dataset.train), len(found.dataset.pile), len(found.test)) == (60, 540, 300)
    rows = pd.concat([partly.assign(split="test"), true.assign(split="train")])
    found = fetched(rows)
    assert (len(found.dataset.train), found.dataset.pile, len(found.test)) == (300, None, 60)
    assert fitted(rows).score(rows).figures["rows"] == 60


def test_a_split_that_we_draw_scores_no_unanswered_row():
    found = fetched(answering(100))
    assert set(found.test.ids) <= set(TRAIN["id"][:100])
    assert len(found.test) == 20


@pytest.mark.parametrize("answers", [0, 2, 60])
def test_adding_and_scoring_read_blanks_so_too(answers, caplog):
    rows = answering(answers, rest=np.nan)
    rows.to_csv("rows.csv", index=False)
    for source, labels in (("rows.csv", None), (rows, None), (rows[FEATURES], rows["labels"])):
        caplog.clear()
        model = fitted(TEST)
        if answers:
            assert model.score(source, labels).accuracy == model.score(rows[:answers]).accuracy
        else:
            with pytest.raises(tgg.TggError, match="no row is answered"):
                model.score(source, labels)
        assert kept(model.add_classes(examples=source, labels=labels)) == len(TEST) + answers
        assert caplog.text.count("are read as not answered") == 2


def test_rows_of_no_label_can_be_added_alone():
    assert kept(fitted(TEST).add_classes(examples=off_topic(200))) == len(TEST) + 200


def test_a_sheet_that_was_cleared_and_partly_filled_teaches_only_its_answers():
    fitted(TEST).save("model")
    TRAIN.drop(columns="labels").to_csv("pile.csv", index=False)
    command("next model pile.csv -n 100 -o todo.csv")
    sheet = pd.read_csv("todo.csv").sample(frac=1, random_state=0)
    sheet["labels"] = list(TRAIN.set_index("id")["labels"][sheet["id"]])
    answering(30, sheet).to_csv("todo.csv", index=False)
    command("add model --examples todo.csv -o taught")
    assert (kept(tgg.load("taught")), tgg.load("taught").pile_rows) == (len(TEST) + 30, 0)
    assert (kept(model := tgg.fit("todo.csv")), model.pile_rows) == (30, 0)
    sheet.assign(labels=[""] * 30 + ["?"] * 70).to_csv("todo.csv", index=False)
    assert kept(tgg.load("model").add_classes(examples="todo.csv")) == len(TEST) + 30

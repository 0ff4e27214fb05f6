"""Labelling in rounds, from Python: what is kept, what is learned, and what is shown."""

import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta

import tgg
from tests import tiny_encoders
from tests.commands import as_flags, command
from tests.made_up import QUICK, pile_world
from tgg.core.base.errors import TggError
from tgg.labelling.progress import estimated

SAMPLES = pile_world()[1].set_index("id", drop=False)


def rows_in(groups):
    return [row for group in groups for row in group.rows]


def play(labelling, answers, size=30):
    rows = rows_in(labelling.next_round(size))
    labelling.answer({row.key: answers[row.id] for row in rows})
    labelling.learn()
    return rows


def labels_in(folder="model"):
    evidence = tgg.load(folder)._classifier.evidence
    return dict(zip(evidence.kept.ids, np.array(evidence.names)[evidence.kept.labels], strict=True))


def test_rounds_teach_the_model_and_leave_a_file_that_every_command_reads(answers):
    labelling = tgg.Labelling("model", "pile.csv")
    before = tgg.load("model").score("test.csv").accuracy
    ids = [row.id for _ in range(3) for row in play(labelling, answers)]
    assert len(set(ids)) == len(ids) and labels_in() == answers[ids].to_dict()
    assert tgg.load("model").score("test.csv").accuracy > before + 3
    progress, table = labelling.progress(), pd.read_csv("model-labels.csv")
    assert progress.counts == answers[ids].value_counts().to_dict()
    drawn = table[table["tgg_picked"] == "random"]
    assert progress.estimate.rows == len(drawn) == 18
    assert progress.estimate.accuracy == pytest.approx(
        100 * (drawn["label"] == drawn["suggested"]).mean()
    )
    command("fit model-labels.csv -o fitted", *as_flags(QUICK))
    command("add fitted --examples model-labels.csv -o fitted")
    assert len(labels_in("fitted")) == len(ids)
    assert tgg.load("fitted").score("model-labels.csv").accuracy > 70


def test_the_interval_is_exact_and_of_the_latest_rows():
    found = estimated([False] * 100 + [True] * 45 + [False] * 15)
    assert (found.accuracy, found.rows) == (75, 60) and estimated([True] * 4) is None
    assert [found.low, found.high] == pytest.approx(
        100 * beta.ppf([0.025, 0.975], [45, 46], [16, 15])
    )


def test_it_goes_on_after_a_kill_and_after_a_spreadsheet(answers):
    first = tgg.Labelling("model", "pile.csv")
    one, two, three, *_ = rows_in(first.next_round())
    first.answer({one.key: answers[one.id].upper(), two.key: "None", three.key: ""})
    table = pd.read_csv("model-labels.csv", keep_default_na=False).assign(notes="=mine")
    table.rename(columns=str.title).to_csv("model-labels.csv", sep=";", decimal=",", index=False)
    again = tgg.Labelling("model", "pile.csv")
    assert labels_in() == {one.id: answers[one.id]}
    assert again.answers() == {one.key: answers[one.id], two.key: "none", three.key: ""}
    assert len(rows_in(again.next_round(500))) == 477
    progress = again.progress()
    assert (progress.labelled, progress.of_no_class, progress.skipped) == (2, 1, 1)
    assert pd.read_csv("model-labels.csv")["Notes"].tolist() == ["'=mine"] * 3
    assert tgg.Labelling("model", "pile.csv").answers() == again.answers()


def test_other_writers_lose_nothing(answers):
    one, other = (tgg.Labelling("model", "pile.csv") for _ in range(2))
    first, second, third, *_ = rows_in(one.next_round())
    one.answer({first.key: "kind 1"})
    assert other.answer({first.key: "kind 2", second.key: "kind 2"}, {}) == [first.key]
    one.learn()
    SAMPLES.loc[[first.id, "row700"]].assign(label="kind 5").to_csv("fixed.csv", index=False)
    command("add model --examples fixed.csv -o model")
    command("remove model 'kind 2' -o model")
    other.answer({third.key: "kind 3"})
    other.learn()
    assert sorted(labels_in().values()) == ["kind 3", "kind 5", "kind 5"]
    # A model made anew gets every label.
    tgg.fit("names", "model", params=QUICK, force=True)
    one.learn()
    assert sorted(labels_in().values()) == ["kind 1", "kind 2", "kind 3"]


def test_a_label_that_is_taken_back_is_unlearned_with_the_class_that_it_made(answers):
    labelling = tgg.Labelling("model", "pile.csv")
    before = tgg.load("model").predict_proba("test.csv")
    one, two, three, *_ = rows_in(labelling.next_round())
    labelling.answer({one.key: "kidn 1", two.key: "kind 2", three.key: "none"})
    labelling.learn()
    assert "kidn 1" in tgg.load("model").classes_
    labelling.answer({one.key: None, two.key: None, three.key: None})
    assert labelling.answers() == {} and labelling.progress().labelled == 0
    labelling.learn()
    assert tgg.load("model").predict_proba("test.csv") == pytest.approx(before, abs=1e-3)
    assert (
        pd.read_csv("model-labels.csv").empty and tgg.Labelling("model", "pile.csv").answers() == {}
    )


def test_a_label_that_cannot_be_written_is_not_taken(answers):
    labelling = tgg.Labelling("model", "pile.csv")
    row = rows_in(labelling.next_round())[0]
    with patch("tgg.labelling.labels_file.save_csv", side_effect=OSError), pytest.raises(OSError):
        labelling.answer({row.key: "kind 1"})
    assert labelling.answers() == {}


def test_rows_of_a_class_that_the_model_lacks_are_offered_as_a_group(answers):
    tgg.load("model").remove_classes(["kind 3", "kind 7"]).save("model", force=True)
    groups = [own for own in tgg.Labelling("model", "pile.csv").next_round() if not own.suggested]
    kinds = [set(answers[[row.id for row in group.rows]]) for group in groups]
    assert {"kind 3"} in kinds or {"kind 7"} in kinds


def test_a_wrong_label_is_shown_until_it_is_confirmed(answers):
    labelling = tgg.Labelling("model", "pile.csv")
    row = play(labelling, answers, 100)[0]
    wrong = "kind 1" if answers[row.id] != "kind 1" else "kind 2"
    labelling.answer({row.key: wrong})
    labelling.learn()
    assert (answers[row.id], row.key) in [
        (own.suggested, own.rows[0].key) for own in labelling.suspects()
    ]
    labelling.answer({row.key: wrong})
    assert row.key not in [own.rows[0].key for own in labelling.suspects()]


def test_a_model_starts_from_the_pile_alone(answers):
    labelling = tgg.Labelling("new", "pile.csv", params=QUICK)
    groups = labelling.next_round()
    assert all(group.suggested is None for group in groups) and not Path("new").exists()
    assert np.mean([answers[[row.id for row in own.rows]].nunique() == 1 for own in groups]) > 0.7
    labelling.answer({row.key: "first" for row in groups[0].rows})
    labelling.learn()
    assert not labelling.has_model and labelling.classes == ["first"]
    labelling.answer({row.key: "second" for row in groups[1].rows})
    labelling.learn()
    assert list(tgg.load("new").classes_) == ["first", "second"]
    labelling.answer({row.key: answers[row.id] for row in rows_in(groups)})
    labelling.learn()
    for _ in range(3):
        play(labelling, answers)
    model = tgg.load("new")
    assert set(model.classes_) == set(answers) and model.score("test.csv").accuracy > 85


def test_a_photo_that_has_gone_keeps_its_label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_encoders.write_joint(tmp_path / "joint")
    for colour in ("red", "blue", "green"):
        tiny_encoders.write_pictures(Path("pile", colour), colour, 4)
    labelling = tgg.Labelling("model", "pile", encoder="joint", params=QUICK)
    while rows := rows_in(labelling.next_round()):
        labelling.answer({row.key: row.id.split("/")[0] for row in rows})
    labelling.learn()
    assert tgg.load("model")._classifier.counts.tolist() == [4, 4, 4]
    shutil.rmtree("pile/red")
    again = tgg.Labelling("model", "pile")
    again.answer({next(key for key, name in again.answers().items() if name == "blue"): "green"})
    assert pd.read_csv("model-labels.csv")["label"].value_counts().to_dict() == {
        "green": 5,
        "red": 4,
        "blue": 3,
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["model", "pile.csv", "test.csv"], "test.csv: it exists, and is not a file of labels"),
        (["model", "pile.csv", "labels.xlsx"], "kept as .csv"),
        (["names", "pile.csv"], "names: it holds other things"),
    ],
)
def test_what_would_be_lost_is_refused(given, message, answers):
    with pytest.raises(TggError, match=message):
        tgg.Labelling(*given)


def test_a_second_pile_shares_the_file_and_a_model_of_other_rows_is_refused(answers, caplog):
    for part in (SAMPLES[:20], SAMPLES[20:40]):
        labelling = tgg.Labelling("model", part.iloc[:, :32].to_numpy(), params={"seed": 1})
        rows = rows_in(labelling.next_round())
        labelling.answer({row.key: part["label"].iloc[int(row.id) - 1] for row in rows})
    assert "are not used" in caplog.text
    assert tgg.fit("model-labels.csv", params=QUICK)._classifier.counts.sum() == 40
    SAMPLES[:60].iloc[:, 8:].to_csv("narrow.csv", index=False)
    tgg.fit("narrow.csv", "model", params=QUICK, force=True)
    with pytest.raises(TggError, match="reads its rows in another way"):
        labelling.learn()

"""Labelling in rounds, from Python: what is kept, what is learned, and what is shown."""

import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import tgg
from tests import tiny_encoders
from tests.commands import as_flags, command
from tests.made_up import QUICK, pile_world, several_frames, write_several
from tgg.core.base.errors import TggError
from tgg.heads.classifier.followed import Followed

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
    assert progress.estimate.rows == len(drawn) >= 18
    assert [point.labels for point in progress.curve] == [len(ids) * n // 4 for n in (1, 2, 3, 4)]
    command("fit model-labels.csv -o fitted", *as_flags(QUICK))
    command("add fitted --examples model-labels.csv -o fitted")
    assert len(labels_in("fitted")) == len(ids)
    assert tgg.load("fitted").score("model-labels.csv").accuracy > 70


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
    assert one.answers() == {first.key: "kind 5", third.key: "kind 3"}
    # A model made anew gets every label.
    tgg.fit("names", "model", params=QUICK, force=True)
    one.learn()
    assert sorted(labels_in().values()) == ["kind 3", "kind 5"]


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
    counts = pd.read_csv("model-labels.csv")["label"].value_counts().to_dict()
    assert counts == {"green": 5, "red": 4, "blue": 3} == again.progress().counts
    again.answer({again.rows_with("red")[0].key: "green"})
    again.learn()
    assert Counter(labels_in().values()) == {"green": 6, "red": 3, "blue": 3}


@pytest.mark.parametrize("is_of_an_earlier_release", [False, True])
def test_a_correction_takes_after_the_piles_folder_is_renamed(is_of_an_earlier_release, photos):
    labelling = tgg.Labelling("model", "pile", encoder="joint", params=QUICK)
    while rows := rows_in(labelling.next_round()):
        labelling.answer({row.key: row.id.split("/")[0] for row in rows})
    labelling.learn()
    Path("pile").rename("moved")
    table = pd.read_csv("model-labels.csv")
    table.loc[table["id"] == "red/0.png", "label"] = "blue"
    if is_of_an_earlier_release:
        table = as_of_an_earlier_release(table)
    table.to_csv("model-labels.csv", index=False)
    again = tgg.Labelling("model", "moved")
    assert Counter(labels_in().values()) == {"blue": 7, "green": 6, "red": 5}
    assert all(map(os.path.isfile, pd.read_csv("model-labels.csv")["path"]))
    assert again.rows_with("blue")[0].id == "red/0.png" and not again.next_round()


def as_of_an_earlier_release(table):
    Path(".model-labels.csv.history.jsonl").unlink()
    model = tgg.load("model")
    model._classifier = replace(model._classifier, followed=Followed())
    model.save("model")
    return table.drop(columns="tgg_stamp")


@pytest.mark.parametrize("how", ["answered", "named", "of an earlier release"])
def test_a_spelling_that_is_mended_in_the_file_leaves_no_old_class(how, answers):
    if how == "named":
        command("rename model 'kind 1' refnud -o model")
    labelling = tgg.Labelling("model", "pile.csv")
    labelling.answer({row.key: "refnud" for row in rows_in(labelling.next_round())[:3]})
    labelling.learn()
    table = pd.read_csv("model-labels.csv").assign(label="refund")
    table = as_of_an_earlier_release(table) if how == "of an earlier release" else table
    table.to_csv("model-labels.csv", index=False)
    classes = tgg.Labelling("model", "pile.csv").classes
    assert "refund" in classes and "refnud" not in [*classes, *tgg.load("model").classes_]


def test_a_copy_from_a_round_earlier_loses_nothing_and_is_told_of(answers, caplog):
    labelling = tgg.Labelling("model", "pile.csv")
    first = play(labelling, answers)
    copy = pd.read_csv("model-labels.csv").assign(note="mine")
    later = play(labelling, answers)
    copy.loc[0, "label"] = "odd"
    copy.drop(1).to_csv("model-labels.csv", index=False)
    again = tgg.Labelling("model", "pile.csv")
    expected = answers[[row.id for row in first[2:] + later]].to_dict() | {first[0].id: "odd"}
    assert labels_in() == expected and f"put back for {len(later)} rows" in again.notices[0]
    assert "an older copy" in caplog.text
    assert pd.read_csv("model-labels.csv")["note"].count() == len(first) - 1


def test_deleting_the_file_starts_a_new_one_and_the_history_is_as_private_as_it(answers):
    Path("pile.csv").chmod(0o600)
    play(tgg.Labelling("model", "pile.csv"), answers)
    assert not Path(".model-labels.csv.history.jsonl").stat().st_mode & 0o077
    Path("model-labels.csv").unlink()
    labelling, had = tgg.Labelling("model", "pile.csv"), labels_in()
    assert not labelling.answers() and not Path(".model-labels.csv.history.jsonl").exists()
    # The model keeps what it learned. Such a row can be moved, and undo gives it its old label.
    row = labelling.rows_with(next(iter(had.values())))[0]
    labelling.answer({row.key: "odd"})
    labelling.learn()
    assert labelling.undo().keys == [row.key]
    labelling.learn()
    assert labels_in() == had and "odd" not in labelling.classes


def test_a_model_that_only_answers_made_goes_with_them(answers):
    labelling = tgg.Labelling("new", "pile.csv", params=QUICK)
    one, other, *_ = labelling.next_round()
    labelling.answer({row.key: "a" for row in one.rows} | {row.key: "b" for row in other.rows})
    labelling.learn()
    labelling.undo()
    labelling.learn()
    assert labelling.classes == [] and not Path("new/model.json").exists()
    labelling.redo()
    labelling.learn()
    assert set(tgg.load("new").classes_) == {"a", "b"}


def test_undoing_a_merge_parts_the_rows_that_the_model_had_from_elsewhere_too(answers):
    command("add model --examples test.csv -o model")
    labelling = tgg.Labelling("model", "pile.csv")
    play(labelling, answers)
    before = labels_in(), labelling.answers(), tgg.load("model").predict_proba("test.csv")
    labelling.rename("kind 1", "KIND 2")
    assert labels_in() == {k: "kind 2" if v == "kind 1" else v for k, v in before[0].items()}
    assert labelling.undo().what == 'Merging "kind 1" into "kind 2"'
    assert (labels_in(), labelling.answers()) == before[:2]
    assert tgg.load("model").predict_proba("test.csv") == pytest.approx(before[2], abs=0.02)
    labelling.redo()
    command("remove model 'kind 5' -o model")
    with pytest.raises(TggError, match="changed again since"):
        labelling.undo()


def test_a_class_shows_its_wrong_rows_first_and_a_search_finds_open_rows_like_one(answers):
    labelling = tgg.Labelling("model", "pile.csv")
    rows = play(labelling, answers, 100)
    stray, skipped = [row for row in rows if answers[row.id] != "kind 1"][:2]
    labelling.answer({stray.key: "kind 1", skipped.key: ""})
    labelling.learn()
    listed = labelling.rows_with("kind 1")
    assert listed[0].key == stray.key and len(listed) == labelling.progress().counts["kind 1"]
    assert [row.key for row in labelling.rows_with("")] == [skipped.key]
    hits = labelling.search(like=listed[-1].key, size=10)
    assert (answers[[row.id for row in hits]] == "kind 1").sum() >= 8
    assert not {row.key for row in hits} & {row.key for row in listed}
    assert {row.id for row in labelling.search("ROW47", size=99)} == {
        key for key in answers.index.difference([row.id for row in rows]) if "row47" in key
    } | ({skipped.id} if "row47" in skipped.id else set())
    with pytest.raises(TggError, match="cannot search by meaning"):
        labelling.search(meaning="a taxi")


def test_the_estimate_is_of_todays_model_and_its_interval_holds(answers):
    """Against the accuracy on the rest of the pile's world, in runs on other piles."""
    classes, samples = pile_world(12, 200)
    held, errors = [], []
    for run in range(12):
        shutil.rmtree("model")
        Path("model-labels.csv").unlink(missing_ok=True)
        classes.to_csv("names/classes.csv", index=False)
        tgg.fit("names", "model", params=QUICK)
        pile = samples[150 * run : 150 * run + 150]
        labelling = tgg.Labelling("model", pile.drop(columns="label"))
        play(labelling, pile.set_index("id")["label"], 40)
        play(labelling, pile.set_index("id")["label"], 40)
        found, others = labelling.progress().estimate, samples[1800:]
        truth = 100 * (tgg.load("model").predict(others) == others["label"]).mean()
        held.append(found.low <= truth <= found.high)
        errors.append(found.accuracy - truth)
    assert sum(held) >= 10 and abs(np.mean(errors)) < 5


def test_it_can_open_on_a_part_of_the_pile_and_meets_rare_rows_beyond_the_sample(answers):
    rare = SAMPLES[:4].assign(id=list("abcd"))
    rare.iloc[:, :32] = rare.iloc[:, :32] / 9 - 3 * np.eye(32, dtype=np.float32)[0]
    pd.concat([SAMPLES, rare]).drop(columns="label").to_csv("pile.csv", index=False)
    with (
        patch("tgg.core.base.limits.PILE_ROWS", 60),
        patch("tgg.labelling.labelling.SECONDS_BEFORE_THE_FIRST_ROUND", 0),
        patch.multiple("tgg.model.picking.rare", MOST_IN_GROUPS=8, MOST_OF_UNMET_CLASSES=12),
    ):
        labelling = tgg.Labelling("model", "pile.csv", wait=False)
        assert labelling.progress().encoded < 0.2 and labelling.progress().pile == 724
        assert len(rows_in(labelling.next_round())) >= 30
        while labelling.encode_more():
            pass
        assert labelling.progress().encoded == 1
        assert set("abcd") & {row.id for row in rows_in(labelling.next_round(60))}


def test_several_labels_are_renamed_merged_and_removed_in_file_and_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classes, rows = several_frames()
    tgg.fit(write_several(Path("source"), classes, rows[:40]), "model")
    labelling = tgg.Labelling("model", rows[40:].drop(columns="labels"))
    truth = rows.set_index("id")["labels"].replace("", "none")
    played = play(labelling, truth) + play(labelling, truth)
    assert labelling.progress().estimate.rows >= 12 and len(labelling.progress().curve) == 4
    labelling.rename("tag a", "tag b")
    labelling.rename("tag c", "fresh; new")
    command("remove model 'tag d' -o model")
    labelling.learn()
    now = {"tag a": "tag b", "tag c": "fresh; new"}
    given = [set(cell.split(";")) - {"none", "tag d"} for cell in truth[[r.id for r in played]]]
    given += [set(cell.split(";")) - {"none", "tag d"} for cell in truth[:40]]
    counts = Counter(name for names in given for name in {now.get(n, n) for n in names})
    model = tgg.load("model")._classifier
    assert (
        counts == labelling.progress().counts == dict(zip(model.names, model.counts, strict=True))
    )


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

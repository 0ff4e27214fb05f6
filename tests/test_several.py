"""Several labels a row."""

import json
import pickle
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.model_selection import cross_val_score

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import SEVERAL, several_frames, write_several
from tgg.heads.several.build import growth, updating
from tgg.heads.several.build.ridge import CONSTANT, solve

CLASSES, ROWS = several_frames()
TRAIN, TEST = ROWS[:300], ROWS[300:]


def marks_in(cells, names=SEVERAL):
    return np.array([np.isin(names, cell.split(";")) for cell in cells])


def f1_of(model, names=SEVERAL):
    sides = (marks_in(cells, names) for cells in (TEST["labels"], model.predict(TEST)))
    return 100 * metrics.f1_score(*sides, average="micro" if names[1:] else "binary")


def without(name, rows=TRAIN):
    cells = (
        ";".join(label for label in cell.split(";") if label != name) for cell in rows["labels"]
    )
    return rows.assign(labels=list(cells))


def fitted(rows=TRAIN, classes=CLASSES):
    return tgg.fit(write_several(Path("source"), classes, rows), "model")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TEST.to_csv("test.csv", index=False)


@given(st.integers(0, 10_000))
def test_held_out_errors_are_those_of_fitting_again_without_the_group(seed):
    random = np.random.default_rng(seed)
    points, targets = random.normal(size=(14, 5)), random.normal(size=(2, 14, 4))
    kernel, groups = np.exp(points @ points.T / 9), random.integers(9, size=14)
    asked, broad = random.random((14, 4)) < [1, 0.8, 0.8, 0.5], np.array([1, 1, 0, 0], bool)
    found = solve(kernel.copy(), targets, asked, broad, groups, 0.3)
    for row, label in zip(*np.nonzero(asked), strict=True):
        gram = kernel + broad[label] * min(1, CONSTANT / 14)
        for rows, ours in (
            (asked[:, label] & (groups != groups[row]), found.errors[:, row, label]),
            (asked[:, label], 0.3 * found.coefficients[:, row, label]),
        ):
            weights = np.linalg.solve(
                gram[rows][:, rows] + 0.3 * np.eye(rows.sum()), gram[rows, row]
            )
            errors = targets[:, row, label] - targets[:, rows, label] @ weights
            assert np.allclose(ours, errors, atol=1e-3)


def test_it_starts_from_the_names_and_gets_better_with_rows(capsys):
    named = f1_of(fitted(TRAIN[:0]))
    assert "thresholds are rough" in capsys.readouterr().out
    few, model = f1_of(fitted(TRAIN[:30])), fitted()
    assert 45 < named < few - 3 < f1_of(model) - 6
    assert abs(model._classifier.recipe.accuracy - f1_of(model)) < 4
    shares, truth = model.predict_proba(TEST), marks_in(TEST["labels"])
    assert np.array_equal(shares, tgg.load("model").predict_proba(TEST))
    assert np.allclose(shares[:1], model.predict_proba(TEST[:1]))
    for low, high in [(0, 0.1), (0.1, 0.9), (0.9, 1.1)]:
        inside = (shares >= low) & (shares < high)
        assert abs(shares[inside].mean() - truth[inside].mean()) < 0.06
    assert np.ptp(shares.sum(axis=1)) > 2


def test_the_order_and_the_history_of_the_rows_do_not_matter():
    whole = fitted().predict_proba(TEST)
    grown = fitted(TRAIN[:99:-1]).add_classes(examples=TRAIN[:100])
    assert np.allclose(grown.predict_proba(TEST), whole, atol=1e-4)


@pytest.mark.parametrize("most", [12_000, 2_000])
def test_a_large_model_takes_single_rows_without_a_full_build(most, monkeypatch):
    monkeypatch.setattr(updating, "NEIGHBOURHOOD_ROWS", 400)
    monkeypatch.setattr(updating, "MOST_CHANGED_SHARE", 0.05)
    monkeypatch.setattr(growth, "MOST_KERNEL_ROWS", most)
    classes, rows = several_frames(3_040)
    first, added, test = rows[:2_000], rows[2_000:2_040], rows[2_040:]
    fresh, model = fitted(rows[:2_040], classes), fitted(first, classes)
    before, truth = model.predict_proba(added), marks_in(added["labels"])
    with patch.object(growth, "build_several", None):
        for at in range(len(added)):
            model = pickle.loads(pickle.dumps(model))
            model.add_classes(examples=added[at : at + 1])
    ours, theirs = (marks_in(one.predict(test)) for one in (model, fresh))
    scores = [
        metrics.f1_score(marks_in(test["labels"]), m, average="micro") for m in (ours, theirs)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)
    assert np.abs(model.predict_proba(test) - fresh.predict_proba(test)).mean() < 0.01
    errors = [np.abs(shares - truth).mean() for shares in (before, model.predict_proba(added))]
    assert errors[1] < min(errors[0], 1.1 * np.abs(fresh.predict_proba(added) - truth).mean())
    assert model._classifier.recipe.drift[0] > 0
    model.add_classes(examples=test[:100])
    assert model._classifier.recipe.drift[0] == 0


def test_a_label_that_is_put_right_moves_a_large_model_as_a_full_build_would(monkeypatch):
    monkeypatch.setattr(updating, "NEIGHBOURHOOD_ROWS", 150)
    row, model = TRAIN[:1].assign(labels=";".join(SEVERAL)), fitted()
    before, wanted = (
        model.predict_proba(row),
        fitted(pd.concat([row, TRAIN[1:]])).predict_proba(row),
    )
    after = model.add_classes(examples=row).predict_proba(row)
    assert model._classifier.recipe.drift[0] > 0
    assert np.abs(after - wanted).sum() < np.abs(before - wanted).sum() / 2
    assert np.array_equal(model.add_classes(examples=row).predict_proba(row), after)


def test_lists_are_read_and_an_unanswered_row_is_never_one_with_no_labels():
    cells = [cell.split(";") if cell else [] for cell in TRAIN["labels"][:200]]
    for rows, name in [
        (TRAIN.assign(labels=[*cells, *[None] * 100]), "rows.jsonl"),
        (TRAIN.assign(labels=[*TRAIN["labels"][:200], *"?" * 100]), "rows.csv"),
    ]:
        if name == "rows.csv":
            rows.to_csv(name, index=False)
        else:
            rows.to_json(name, orient="records", lines=True)
        model = tgg.fit(name)
        assert (len(model._classifier.evidence.kept), model.pile_rows) == (200, 100)
        assert (model._classifier.evidence.kept.marks == 0).all(axis=1).sum() == cells.count([])
    TRAIN.assign(label=["a", "b"] * 150).to_csv("both.csv", index=False)
    assert not tgg.fit("both.csv", params={"train.steps": 0}).several


def test_a_label_added_later_is_unknown_on_earlier_rows():
    new = SEVERAL[-1]
    model = fitted(without(new, TRAIN[:200]), CLASSES[:-1])
    others = f1_of(model, SEVERAL[:-1])
    by_name = f1_of(model.add_classes(table=CLASSES[-1:]), [new])
    later, having = TRAIN[200:], marks_in(TRAIN["labels"], [new])[:, 0]
    shown = f1_of(model.add_class(new, examples=later[having[200:]].drop(columns="labels")), [new])
    assert abs(f1_of(model, SEVERAL[:-1]) - others) < 2
    assert marks_in(model.predict(TRAIN[:200][having[:200]]), [new]).mean() > 0.7
    assert 40 < by_name < shown < f1_of(model.add_classes(examples=later), [new])
    assert new not in model.remove_classes(new).classes_
    assert f1_of(model, SEVERAL[:-1]) > others


def test_predict_joins_the_labels_and_gives_the_likeliest():
    model = fitted()
    for _ in range(2):
        command("predict model test.csv --top-k 2 --review-below 0.5 -o out.csv")
    table, shares = pd.read_csv("out.csv", keep_default_na=False), model.predict_proba(TEST)
    assert list(table)[3:] == ["label_1", "probability_1", "label_2", "probability_2", "review"]
    assert list(table["prediction"]) == list(model.predict(TEST))
    assert {0, 1, 2} <= set(marks_in(table["prediction"]).sum(axis=1))
    assert np.allclose(table["probability_2"], np.sort(shares)[:, -2], atol=1e-4)
    right = (marks_in(table["prediction"]) == marks_in(TEST["labels"])).all(axis=1)
    assert right[~table["review"]].mean() > right[table["review"]].mean() + 0.2
    assert set(model.predict(TEST, classes=SEVERAL[:1])) == {"", SEVERAL[0]}
    (found,) = model.explain(TEST[:1])
    logit = sum(part[0] for part in found.parts.values())
    assert 1 / (1 + np.exp(-logit)) == pytest.approx(shares[0].max(), abs=1e-4)
    assert {row[1] for row in found.rests_on} == {found.nearest[0][0]}


@pytest.mark.parametrize("flag", ["--together", "--unknown", "--unknown-below=0", "--new-share=0"])
def test_a_senseless_option_is_refused_by_name(flag):
    fitted(TRAIN[:20])
    with pytest.raises(SystemExit, match=f"{flag.partition('=')[0]}.* makes no sense"):
        command(f"predict model test.csv {flag}")


def test_scores_are_scikit_learns_and_wrong_labels_are_found():
    model = fitted()
    command("score model test.csv -o scores")
    figures, truth = json.loads(Path("scores/scores.json").read_text()), marks_in(TEST["labels"])
    given, shares = marks_in(model.predict(TEST)), model.predict_proba(TEST)
    first = next(item for item in figures["labels"] if item["name"] == SEVERAL[0])
    for ours, theirs in [
        (figures["micro_f1"], metrics.f1_score(truth, given, average="micro")),
        (figures["macro_f1"], metrics.f1_score(truth, given, average="macro")),
        (figures["map"], metrics.average_precision_score(truth, shares)),
        (first["precision"], metrics.precision_score(truth[:, 0], given[:, 0])),
        (first["recall"], metrics.recall_score(truth[:, 0], given[:, 0])),
    ]:
        assert ours == pytest.approx(100 * theirs, abs=0.05)
    assert model.score(TEST.drop(columns="labels"), truth).accuracy == figures["micro_f1"]
    assert abs(model.score(TRAIN).accuracy - figures["micro_f1"]) < 4  # Each row is held out.

    spoilt = pd.concat([TRAIN[:20].assign(labels=""), TRAIN[20:]])
    truth = TRAIN.set_index("id")["labels"]
    first = fitted(spoilt).score(spoilt).suspects.query("suggested != ''").head(10)
    assert sum(item.suggested in truth[item.id] for item in first.itertuples()) >= 8


def test_next_asks_with_question_marks_and_only_answers_are_learned():
    fitted(TRAIN[:20])
    TRAIN[20:].drop(columns="labels").to_csv("pile.csv", index=False)
    for _ in range(2):
        command("next model pile.csv -n 9 -o todo.csv")
    sheet = pd.read_csv("todo.csv", keep_default_na=False)
    assert set(sheet["labels"]) == {"?"}
    sheet.assign(labels=["", ";".join(SEVERAL[:2]), *"?" * 7]).to_csv("todo.csv", index=False)
    command("add model --examples todo.csv -o model")
    assert len(tgg.load("model")._classifier.evidence.kept) == 22


def test_labelling_in_rounds_teaches_it_and_a_skip_teaches_nothing():
    before = f1_of(fitted(TRAIN[:0]))
    TRAIN.drop(columns="labels").to_csv("pile.csv", index=False)
    labelling, truth = tgg.Labelling("model", "pile.csv"), TRAIN.set_index("id")["labels"]
    for _ in range(3):
        skipped, *rows = [row for group in labelling.next_round() for row in group.rows]
        labelling.answer({row.key: truth[row.id] or "none" for row in rows} | {skipped.key: ""})
        labelling.learn()
    progress, answers = labelling.progress(), labelling.answers()
    assert f1_of(tgg.load("model")) > before + 8
    assert len(tgg.load("model")._classifier.evidence.kept) == progress.labelled
    assert sum(progress.counts.values()) == marks_in(answers.values()).sum()
    assert tgg.Labelling("model", "pile.csv").answers() == answers
    assert len(tgg.fit("model-labels.csv")._classifier.evidence.kept) == progress.labelled
    for answer, count in (("typo", len(SEVERAL) + 1), (None, len(SEVERAL))):
        labelling.answer({rows[0].key: answer})
        labelling.learn()
        assert len(tgg.load("model").classes_) == count


def test_the_estimator_takes_an_indicator_matrix():
    features, marks = ROWS[list(CLASSES)[1:]], marks_in(ROWS["labels"]).astype(int)
    estimator = tgg.TGGClassifier(CLASSES).fit(features[:300], marks[:300])
    assert list(estimator.classes_) == SEVERAL
    assert np.array_equal(estimator.predict(TEST), marks_in(fitted().predict(TEST)))
    scores = cross_val_score(tgg.TGGClassifier(), features.values, marks, cv=2, scoring="f1_micro")
    assert scores.min() > 0.7


def test_past_the_most_rows_a_rare_label_keeps_its_own(monkeypatch, caplog):
    monkeypatch.setattr(growth, "MOST_KERNEL_ROWS", 150)
    rare = pd.concat([TRAIN[:15], without(SEVERAL[0], TRAIN[15:])])
    classifier = fitted(rare)._classifier
    assert "learns from 150 rows" in caplog.text
    assert len(classifier.evidence.kept) == 150
    assert classifier.counts[0] >= min(3, marks_in(rare["labels"])[:, 0].sum()) > 0
    model = tgg.Model(classifier, "cpu").add_classes(examples=rare[:40])
    assert model.remove_classes(SEVERAL[1]).score(rare).figures["trained_on"] == len(rare)


def test_an_export_gives_the_same_labels(tmp_path):
    from tgg.export import predict

    pairs = [(f"{a} {b}", f"{a};{b}") for a in tiny.COLOURS[:5] for b in tiny.COLOURS[:5]]
    pd.DataFrame(pairs, columns=["text", "labels"]).to_csv("rows.csv", index=False)
    model = tgg.fit("rows.csv", params=tiny.write_encoders(tmp_path))
    model.export("out")
    exported, texts = predict.Model(Path("out")), [text for text, _ in pairs]
    results = zip(*exported.predict(texts), strict=True)
    answers = [predict.answer(exported.about, *answer, None)[0] for answer in results]
    assert answers == list(model.predict(texts))
    assert any(";" in answer for answer in answers)


def test_null_is_no_answer_even_where_no_row_has_one():
    model = fitted(TRAIN[:40])
    TRAIN[:40].assign(labels=None).to_json("rows.jsonl", orient="records", lines=True)
    for source in ("rows.jsonl", TRAIN[:40].assign(labels=None)):
        assert np.array_equal(
            model.add_classes(examples=source).predict(TEST), fitted(TRAIN[:40]).predict(TEST)
        )


def test_a_frame_of_indicators_is_matched_by_name_and_other_matrices_are_refused():
    model, rows = fitted(TRAIN[:40]), TEST.drop(columns="labels")
    frame = pd.DataFrame(marks_in(TEST["labels"]), columns=SEVERAL).astype("Int64")
    assert model.score(rows, frame[SEVERAL[::-1]]).accuracy == model.score(TEST).accuracy
    for labels, message in ((frame[SEVERAL[1:]], "a column for each"), (frame - 1, "0 and 1")):
        with pytest.raises(tgg.TggError, match=message):
            model.add_classes(examples=rows, labels=labels)


@pytest.mark.parametrize("count", [2, 3, 5, 9, 10, 11])
def test_a_model_of_very_few_rows_agrees_with_them(count):
    rows = TRAIN[:count]
    rows.to_csv("rows.csv", index=False)
    assert (marks_in(tgg.fit("rows.csv").predict(rows)) == marks_in(rows["labels"])).all()


@pytest.mark.parametrize("cell", ["[tag a, tag b]", "{tag a,tag b}", "{'tag b', 'tag a'}"])
def test_other_lists_make_no_label(cell):
    model = fitted(TRAIN[:20]).add_classes(examples=TEST[:2].assign(labels=[cell, "set()"]))
    assert list(model.classes_) == SEVERAL
    TEST[:3].assign(labels=["x, y", "x, z", "y, z"]).to_csv("rows.csv", index=False)
    with pytest.raises(tgg.TggError, match='Join them by ";"'):
        tgg.fit("rows.csv")

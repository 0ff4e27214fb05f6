"""Adding classes and examples to a model, and removing classes."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tgg
from tests.commands import command
from tests.made_up import named_toy, toy, toy_frames, toy_model
from tgg.core.base.slips import slips
from tgg.heads.one.build import growth

TEST, NAMES = toy().test, np.array(toy().dataset.names)
pytestmark = pytest.mark.usefixtures("with_model")


def description_of(folder, name):
    dataset = tgg.load(folder)._classifier.evidence.dataset
    return dataset.descriptions[dataset.names.index(name)]


@pytest.mark.parametrize("told", ["description", "examples", "both"])
def test_an_added_class_is_recognised(told):
    theirs, others = TEST.features[TEST.labels == 31], TEST.features[TEST.labels != 31]
    description = toy_frames()[0].iloc[-1]
    with tgg.edit("model") as model:
        before = model.remove_classes("kind 31").predict(others)
        model.add_class(
            "newcomer",
            None if told == "examples" else description,
            None if told == "description" else theirs[:5],
        )
    model = tgg.load("model")
    assert (model.predict(theirs[5:], "unseen") == "newcomer").mean() > 0.4  # Chance is 1 in 8.
    assert (model.predict(others) == before).mean() > 0.9
    assert model.explain(theirs[5])[0].nearest


def test_adding_from_the_command_line():
    Path("more.csv").write_text("name;a;b;c;d;e;f\nx;0,1;1;1;0;0;1\ny;1;0;0;1;1;0\n")
    pd.read_csv("rows.csv").tail(3).to_csv("examples.csv")
    command("add model z --table more.csv --examples examples.csv -o bigger")
    assert list(tgg.load("bigger").classes_[32:]) == ["x", "y", "z"]
    for line, message in [
        ("z", "a name is not enough"),
        ("z --attribute aa=1", 'no attribute "aa"'),
        ("z --description striped", "not by text"),
        ("y z --examples examples.csv", "takes one name"),
        ("", "there is no class to add"),
    ]:
        with pytest.raises(SystemExit, match=message):
            command(f"add model {line} -o bigger")


def test_labelled_examples_go_to_many_classes_in_one_step(monkeypatch):
    lessons, taught = [], growth.taught
    monkeypatch.setattr(
        growth,
        "taught",
        lambda *given, **more: lessons.append(given[2]) or taught(*given, **more),
    )
    labels = ["Kind_3", "okapi", "Okapi", "kind 30", "quagga"]
    rows = pd.read_csv("rows.csv").tail(5).assign(label=labels)
    rows[:2].to_csv("one.csv")
    rows[2:].to_parquet("two.parquet")
    command("add model --examples one.csv two.parquet -o grown")
    (lesson,) = lessons
    assert list(tgg.load("grown").classes_[32:]) == ["okapi", "quagga"]
    assert (list(lesson.labels), list(lesson.ids)) == ([3, 32, 32, 30, 33], list(rows.id))
    expected = tgg.load("grown").predict_proba(TEST.features)
    for given_so in ({"examples": rows}, {"examples": TEST.features[-5:], "labels": labels}):
        found = toy_model().add_classes(**given_so).predict_proba(TEST.features)
        np.testing.assert_allclose(found, expected, atol=1e-4)


def corrected(among):
    """Right rows before and after half the wrong ones are fed back, and the rows fed."""
    model, truth = toy_model(), NAMES[TEST.labels]
    before = model.predict(TEST.features) == truth
    fed = np.flatnonzero(~before & among)[::2]
    assert len(fed) >= 4
    model.add_classes(examples=TEST.features[fed], labels=truth[fed])
    return before, model.predict(TEST.features) == truth, fed


def test_corrections_stick():
    _, after, fed = corrected(among=True)
    assert after[fed].mean() >= 0.9


def test_corrections_of_classes_with_rows_cost_the_other_rows_little():
    before, after, fed = corrected(among=TEST.labels < 24)
    assert np.delete(after, fed).mean() > np.delete(before, fed).mean() - 0.02


def test_with_a_name_all_rows_go_to_it_and_other_labels_are_named(caplog):
    rows = pd.read_csv("rows.csv")
    rows[rows.label == "kind 30"].to_csv("same.csv")
    command("add model Kind_30 --examples same.csv -o grown")
    assert not caplog.text
    command("add model okapi --examples same.csv -o grown")
    assert 'their labels differ: "kind 30"' in caplog.text
    model = toy_model().add_class("okapi", examples=rows[rows.label.isin(["kind 1", "kind 2"])])
    assert 'their labels differ: "kind 1", "kind 2"' in caplog.text
    assert model._classifier.counts[[1, 2, 32]].tolist() == [24, 24, 12]


def test_changing_one_attribute_keeps_the_others(caplog):
    Path("changes.csv").write_text("name,b,c\nkind 30,0.25,\nkind 2,,0.75\n")
    command('add model "kind 30" --attribute a=0.5 -o grown')
    command("add grown --table changes.csv -o grown")
    expected = toy().dataset.descriptions.copy()
    expected[30, :2], expected[2, 2] = [0.5, 0.25], 0.75
    for label in (2, 30):
        np.testing.assert_allclose(description_of("grown", NAMES[label]), expected[label])
    assert not caplog.text


def test_the_class_that_loses_rows_is_named(capsys):
    train = toy().dataset.train
    near_copies = train.features[train.labels == 5] + np.float32(0.01)
    pd.DataFrame(near_copies).add_prefix("f").to_csv("twins.csv")
    command("add model twin --examples twins.csv -o grown")
    first = re.search(r'"(.+)" loses (\d+) of (\d+) to "twin"', capsys.readouterr().out)
    assert (first[1], first[3]) == ("kind 5", "24")
    assert int(first[2]) >= 12
    model = toy_model()
    assert model.losses() == []
    assert model.add_class("twin", examples=near_copies).losses()[0] == (
        "kind 5",
        "twin",
        int(first[2]),
        24,
    )


def test_a_slip_in_a_name_gets_a_warning(caplog):
    model = toy_model().add_class("okapi", examples=TEST.features[:1])
    assert not caplog.text
    model.add_classes(examples=TEST.features[1:2], labels=["Okpai"])
    assert '"Okpai" is added as a new class. Did you mean "okapi"?' in caplog.text


@given(st.text("abc", min_size=5, max_size=5))
def test_slips_are_the_single_edits(name):
    splits = [(name[:at], name[at:]) for at in range(len(name) + 1)]
    edits = {a + c + b[cut:] for a, b in splits for c in ["", *"abc"] for cut in (0, 1)}
    edits |= {a + b[1] + b[0] + b[2:] for a, b in splits if len(b) > 1}
    others = {"".join(letters) for n in range(3, 7) for letters in product("abc", repeat=n)}
    assert set(slips(others - {name}, [name])) == edits - {name}


@pytest.mark.parametrize(
    ("typed", "known"),
    [("none", "Orange"), ("goat", "boat"), ("kind 12", "kind 13"), ("activate", "deactivate")],
)
def test_another_word_is_no_slip(typed, known):
    assert not slips([typed], [known])


def test_refused_input_leaves_the_model_as_it_was():
    model = toy_model()
    with pytest.raises(tgg.TggError, match="a name is not enough"):
        model.add_classes(["okapi"], examples=TEST.features[:1], labels=["quagga"])
    assert list(model.classes_) == list(NAMES)


def test_removed_classes_are_gone_and_the_rest_keep_their_rows():
    command('remove model Kind_3 "kind 30" -o smaller')
    model, before = tgg.load("smaller"), toy_model().predict(TEST.features)
    assert list(model.classes_) == list(np.delete(NAMES, [3, 30]))
    others = ~np.isin(before, NAMES[[3, 30]])
    assert (model.predict(TEST.features) == before)[others].mean() > 0.9
    with pytest.raises(SystemExit, match=r'no class "kindd 4"\. Did you mean "kind 4"'):
        command('remove model "kindd 4" -o smaller')
    with pytest.raises(tgg.TggError, match="every class"):
        model.remove_classes(model.classes_)


def test_losses_are_known_once_a_model_of_names_has_rows():
    dataset = named_toy().dataset
    rows = dataset.train.take(dataset.train.labels < 4)
    classes = pd.DataFrame(dataset.named[:4]).add_prefix("f").assign(name=NAMES[:4])
    model = tgg.TGGClassifier(classes).fit(None, None).model_
    assert model.add_classes(examples=rows.features, labels=NAMES[rows.labels]).losses() is None
    model.add_class("twin", examples=rows.features[rows.labels == 2] + np.float32(0.01))
    assert model.losses()[0][:2] == ("kind 2", "twin")

"""Learning from rows that have no label."""

import pickle
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tgg
from tests import tiny_encoders
from tests.commands import as_flags, command
from tests.made_up import QUICK, pile_world, quick, toy, write_custom
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import unit
from tgg.core.data.dataset import Encoding
from tgg.core.data.rows import UNLABELLED, numbered_features
from tgg.core.data.store import read_dataset, write_dataset
from tgg.encoders.encoders import Runtime
from tgg.heads.classifier.terms.basis import PILE
from tgg.heads.one.build import pipeline
from tgg.heads.one.build.building import build
from tgg.heads.one.build.growth import taught
from tgg.read.samples.pile import read_pile
from tgg.read.sources.custom import load_custom

CLASSES, SAMPLES = pile_world()
PILE_ROWS, TEST = SAMPLES[:480], SAMPLES[480:]


def accuracy(model):
    return 100 * (model.predict(TEST) == TEST["label"]).mean()


def test_what_the_pile_wins_stays_through_saving_and_additions(answers, capsys):
    alone = accuracy(tgg.load("model"))
    command("add model --unlabelled pile.csv -o piled")
    assert "holds the features of 480 rows of the pile" in capsys.readouterr().out
    model = tgg.load("piled")
    assert accuracy(model) > alone + 10
    one_by_one = np.vstack([model.predict_proba(TEST[at : at + 1]) for at in range(20)])
    assert one_by_one == pytest.approx(model.predict_proba(TEST)[:20], abs=1e-4)
    assert (pickle.loads(pickle.dumps(model)).predict(TEST) == model.predict(TEST)).all()
    assert PILE in model.explain(TEST[:1])[0].parts
    few = PILE_ROWS[:8]
    assert (
        accuracy(model.add_classes(examples=few))
        > accuracy(tgg.load("model").add_classes(examples=few)) + 8
    )
    assert model.pile_rows == 472 and (model.predict(few) == few["label"]).all()
    assert model.remove_classes("kind 0").pile_rows == 472


def test_however_the_pile_came_the_model_is_the_same(answers):
    labelled, blank = PILE_ROWS[:12], PILE_ROWS[12:].assign(label="")
    whole = tgg.fit(write_custom(Path("both"), CLASSES, pd.concat([labelled, blank])), params=QUICK)
    flagged = write_custom(Path("few"), CLASSES, labelled)
    command("fit few --unlabelled pile.csv -o flagged", *as_flags(QUICK))
    in_parts = tgg.load("model").add_unlabelled(PILE_ROWS[:200:-1]).add_classes(examples=labelled)
    others = [
        tgg.load("flagged"),
        tgg.fit(flagged, params=QUICK).add_unlabelled("pile.csv"),
        in_parts.add_unlabelled(PILE_ROWS[:300]),
        tgg.load("model").add_classes(examples="both"),
    ]
    for model in others:
        assert model.pile_rows == 468
        assert (model.predict(TEST) == whole.predict(TEST)).mean() > 0.985


@pytest.mark.parametrize("kind", ["four classes", "skewed", "off topic"])
def test_an_odd_pile_costs_at_most_a_point(kind, answers):
    alone, changes = accuracy(tgg.load("model")), []
    rows = PILE_ROWS[numbered_features(32)].to_numpy()
    for seed in range(4):
        random = np.random.default_rng(seed)
        ranks = random.permutation(12)[PILE_ROWS["label"].str[5:].astype(int)]
        pile = {
            "four classes": rows[ranks < 4],
            "skewed": rows[random.random(480) < 1 / (1 + ranks)],
            "off topic": np.vstack([rows, 1.5 * random.normal(size=(240, 32))]),
        }[kind]
        changes.append(accuracy(tgg.load("model").add_unlabelled(pile)) - alone)
    assert np.mean(changes) > (5 if kind == "off topic" else -1)


def test_the_term_is_the_cosine_to_guessed_means_in_their_own_whitening(answers):
    """With guesses that are certain and right, against a calculation from the formula."""
    rows, labels = unit(PILE_ROWS.iloc[:, :32].to_numpy()), PILE_ROWS["label"].str[5:].astype(int)
    model = tgg.load("model")
    certain = {
        "reassigned": lambda _, features, *rest: np.eye(12)[truth(features)],
        "ON_TOPIC_SHARE": -9,
    }

    def truth(features):
        return labels.to_numpy()[(unit(features) @ rows.T).argmax(axis=1)]

    with patch.multiple("tgg.heads.one.build.guessing", **certain):
        classifier = model.add_unlabelled("pile.csv")._classifier
    means = np.array([rows[labels == at].mean(axis=0) for at in range(12)])
    within = np.cov((rows - means[labels]).T)
    values, axes = np.linalg.eigh(within + 3 * np.trace(within) / 32 * np.eye(32))
    queries = TEST.iloc[:, :32].to_numpy()
    piled, asked = (
        unit((x - rows.mean(axis=0)) @ axes / values**0.5) for x in (rows, unit(queries))
    )
    cosines = asked @ unit(np.array([piled[labels == at].sum(axis=0) for at in range(12)])).T
    parts, share = classifier.parts(queries).parts, classifier.terms[PILE].share
    found = parts[PILE] + share * (parts["cosine"] + classifier.offsets(classifier.everyone))
    assert np.corrcoef(found.ravel(), cosines.ravel())[0, 1] > 0.9999


def test_a_pile_finds_classes_that_only_attributes_describe():
    dataset, test = toy().dataset, toy().test
    pile = replace(test.take(np.s_[::2]), labels=np.full(len(test.labels[::2]), UNLABELLED))
    asked = test.take(np.s_[1::2])
    asked = asked.take(asked.labels >= 24)
    plain = pipeline.fit(dataset, None, quick()).classifier
    piled = taught(plain, None, pile)
    before, after = (
        -np.log(
            model.probabilities(asked.features, model.everyone)[np.arange(len(asked)), asked.labels]
        ).mean()
        for model in (plain, piled)
    )
    assert PILE in piled.terms and after < 0.9 * before
    assert PILE not in build(piled.evidence, piled.recipe.but(with_pile=False)).terms


def test_a_pile_that_harms_held_out_rows_is_switched_off(answers, caplog):
    model = tgg.load("model").add_classes(examples=TEST[:72])

    def liar(_classifier, _features, logits, *_):
        return np.roll(np.eye(logits.shape[1])[logits.argmax(axis=1)], 1, axis=1)

    assert PILE in pickle.loads(pickle.dumps(model)).add_unlabelled("pile.csv")._classifier.terms
    with (
        patch("tgg.heads.one.build.guessing.reassigned", liar),
        patch("tgg.heads.one.build.guessing.propagated", lambda _, start, __: np.roll(start, 1, 1)),
    ):
        model.add_unlabelled("pile.csv")
    assert PILE not in model._classifier.terms and "harm on held-out rows" in caplog.text


def test_a_projects_pile_holds_no_test_row(tmp_path):
    marked = SAMPLES[:240].assign(split=["train", "test"] * 120, group=range(240))
    copies = marked[:20].assign(id=range(20), label="", split="train", group="")
    more = SAMPLES[240:300].assign(label="", split=["test"] * 10 + ["train"] * 50, group="")
    source = write_custom(tmp_path / "source", CLASSES, pd.concat([marked, copies, more]))
    fetched = load_custom(source, quick())
    write_dataset(tmp_path / "stored", fetched.dataset)
    pile = read_dataset(tmp_path / "stored").pile
    assert len(fetched.test) == 120 and len(fetched.dataset.train) == 120 and len(pile) == 60
    assert not np.isin(pile.digests, fetched.test.digests).any() and (pile.labels == -1).all()
    assert "20 unlabelled rows belong with the test rows" in " ".join(fetched.dataset.info.notes)
    # Where we draw the test rows, their groups leave the pile with them.
    grouped = SAMPLES.assign(
        group=np.arange(720) // 2, label=SAMPLES["label"].where(SAMPLES.index % 2 == 0)
    )
    drawn = load_custom(write_custom(tmp_path / "drawn", CLASSES, grouped), quick())
    assert len(drawn.test) and not np.isin(drawn.dataset.pile.groups, drawn.test.groups).any()
    assert len(drawn.dataset.pile) == len(drawn.dataset.train)


def test_none_is_no_class_unless_it_is_named_as_one(answers, capsys):
    rows = PILE_ROWS[:60].assign(label=PILE_ROWS["label"].replace("kind 0", "None"))
    rows.to_csv("rows.csv", index=False)
    outside = int((rows["label"] == "None").sum())
    model = tgg.fit("rows.csv", params=QUICK)
    assert len(model.classes_) == 11 and model.pile_rows == outside
    assert "are of no class" in capsys.readouterr().out
    taught_first = tgg.load("model").add_classes(examples=PILE_ROWS[:60]).add_classes(examples=rows)
    assert len(taught_first.classes_) == 12 and taught_first._classifier.counts[0] == 0
    assert "None" in tgg.TGGClassifier(params=QUICK).fit(rows.iloc[:, :32], rows["label"]).classes_
    named = model.add_class("none", examples=rows[rows["label"] == "None"][:1])
    assert named.add_classes(examples=rows).pile_rows == 0
    rows[rows["label"].isin(["None", "kind 1"])].to_csv("two.csv", index=False)
    assert set(tgg.fit("two.csv", params=QUICK).classes_) == {"None", "kind 1"}


def test_blank_labels_are_not_scored_and_erase_none(answers, caplog):
    model = tgg.load("model").add_classes(examples=PILE_ROWS[:30])
    assert model.add_classes(examples=PILE_ROWS[:40].assign(label="")).pile_rows == 10
    half = TEST.assign(label=TEST["label"].where(TEST.index % 2 == 0))
    assert model.score(half).accuracy == model.score(TEST[::2]).accuracy
    assert "120 rows have no label, and are not scored" in caplog.text
    with pytest.raises(TggError, match="every label is blank"):
        model.score(TEST.assign(label=""))
    TEST.assign(label="").to_csv("blank.csv", index=False)
    with pytest.raises(TggError, match=r"blank\.csv: no row has a class"):
        tgg.fit("blank.csv")


def test_with_names_alone_the_pile_says_what_the_rows_are(tmp_path):
    params = tiny_encoders.write_encoders(tmp_path)
    (tmp_path / "pile.txt").write_text("red otter\nblue zebra\nRed  otter\n")
    model = tgg.fit(classes=["red", "blue"], params=params, unlabelled=tmp_path / "pile.txt")
    assert model.pile_rows == 2 and model.predict(["red"])[0] == "red"


@given(st.integers(1, 120), st.randoms())
def test_a_large_piles_sample_depends_on_its_content_alone(count, random):
    rows = PILE_ROWS.iloc[:count, :32].to_numpy()
    again = rows[random.sample([*range(count)] * 2, 2 * count)]
    encoding = Encoding(features=numbered_features(32))
    with patch("tgg.core.base.limits.PILE_ROWS", 25):
        one, other = (
            set(read_pile(given, encoding, Runtime())[1].digests) for given in (rows, again)
        )
    assert one == other and len(one) == min(25, count)


def test_past_the_most_rows_of_a_pile_the_model_keeps_a_sample(answers, caplog):
    alone = accuracy(tgg.load("model"))
    with (
        patch("tgg.core.base.limits.PILE_ROWS", 300),
        patch("tgg.read.tables.tables.CHUNK_CELLS", 999),
    ):
        whole = tgg.load("model").add_unlabelled("pile.csv")
        parts = tgg.load("model").add_unlabelled(PILE_ROWS[:240]).add_unlabelled(PILE_ROWS[240:])
    assert "a random 300 of its 480 rows" in caplog.text and accuracy(whole) > alone + 8
    assert whole.pile_rows == 300 and (whole.predict(TEST) == parts.predict(TEST)).all()

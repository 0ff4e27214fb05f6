"""A model is a function of its evidence: how it came by its rows leaves no mark on its answers."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file

import tgg
from tests import tiny_encoders
from tests.commands import command
from tests.made_up import QUICK, named_toy, quick, toy, toy_model
from tgg.core.base.vectors import class_means
from tgg.core.data.few_shot import draw_trials
from tgg.core.data.rows import numbered_rows
from tgg.core.evidence import evidence
from tgg.core.evidence.evidence import evidence_of
from tgg.core.evidence.moments import moments_of
from tgg.heads.one.build import growth, pipeline
from tgg.heads.one.build.building import build
from tgg.heads.one.build.choosing import choose
from tgg.heads.one.evaluation import few_shot

CLASSES = 20
WORLD = toy(CLASSES, 0, 250, 24, 1.6)
POOL, TEST = (WORLD.dataset.train.take(part) for part in (np.s_[::4], np.s_[1::2]))
NAMES = np.array(WORLD.dataset.names, object)
STEPS = st.lists(st.sampled_from(["add", "few", "again", "wrong", "mend", "remove", "save"]))


@cache
def started(kind):
    """The last two classes have no rows. With `names`, no class has."""
    dataset, first = WORLD.dataset, POOL.take(np.s_[::3])
    first = first.take(first.labels < (0 if kind == "names" else CLASSES - 2))
    if kind == "names":
        means = class_means(TEST.features, TEST.labels, CLASSES)
        named = (means + np.random.default_rng(1).normal(size=means.shape)).astype(np.float32)
        dataset = replace(dataset, descriptions=named, named=named)
    changes = {"train__switch_off": kind != "network", "space__folds": 8}
    fitted = pipeline.fit(replace(dataset, train=first), None, quick(**changes)).classifier
    return fitted if kind == "network" else build(fitted.evidence, fitted.recipe)


def judged(classifier):
    known = np.isin(NAMES[TEST.labels], classifier.names)
    shares = classifier.probabilities(TEST.features[known], classifier.everyone)
    right = np.array(classifier.names)[shares.argmax(axis=1)] == NAMES[TEST.labels[known]]
    return 100 * right.mean(), 100 * shares.max(axis=1).mean()


def afresh(start, labels, removed):
    """In one step, on the rows of the pool that have a label."""
    rows = replace(POOL, labels=labels).take(labels >= 0)
    whole = evidence_of(replace(start.evidence.dataset, train=rows)).keeping(rows)
    whole = whole.without_classes(np.array(removed, int))
    return build(whole, choose(whole, start.recipe).recipe, start.trained)


@pytest.mark.parametrize("most", [8_192, 600])
@pytest.mark.parametrize("kind", ["names", "attributes", "network"])
@settings(max_examples=6)
@given(seed=st.integers(0, 99), steps=STEPS.filter(lambda steps: 2 < len(steps) < 9))
def test_any_history_ends_where_a_fresh_start_would(kind, most, seed, steps, tmp_path_factory):
    start, random, removed = started(kind), np.random.default_rng(seed), []
    model = tgg.Model(start, "cpu")
    labels = np.where(np.isin(POOL.digests, start.evidence.kept.digests), POOL.labels, -1)
    with patch.object(evidence, "MOST_KEPT_ROWS", most):
        for step in ["add", *steps]:
            free = ~np.isin(POOL.labels, [CLASSES - 1, *removed]) & ~np.isin(labels, removed)
            if step == "save":
                model.save(folder := tmp_path_factory.mktemp("model"))
                model = tgg.load(folder, "cpu")
            elif step == "remove" and len(removed) < 2:
                removed.append(int(random.choice(np.setdiff1d(np.arange(10), removed))))
                model.remove_classes(NAMES[removed[-1]])
            among = {"again": labels >= 0, "mend": (labels >= 0) & (labels != POOL.labels)}
            rows = random.permutation(np.flatnonzero(free & among.get(step, labels < 0)))
            rows = rows[
                : {"add": 350, "few": 25, "again": 80, "wrong": 40, "mend": 99}.get(step, 0)
            ]
            if len(rows):
                labels[rows] = POOL.labels[random.permutation(rows) if step == "wrong" else rows]
                model.add_classes(examples=POOL.features[rows], labels=NAMES[labels[rows]])
                assert (model.predict(POOL.features[rows]) == NAMES[labels[rows]]).mean() >= 0.9
        fresh = afresh(start, labels, removed)
    assert model._classifier.counts.tolist() == fresh.counts.tolist()
    ours, theirs = judged(model._classifier), judged(fresh)
    assert ours[0] == pytest.approx(theirs[0], abs=1)
    assert ours[1] == pytest.approx(theirs[1], abs=3)


def test_adding_rows_to_names_in_any_order_is_fitting_on_them():
    dataset, features = named_toy().dataset, named_toy().test.features
    fitted = pipeline.fit(dataset, None, quick()).classifier
    rows = dataset.train.take(np.random.default_rng(0).permutation(len(dataset.train)))
    grown = pipeline.fit(replace(dataset, train=rows.take(np.s_[:0])), None, quick()).classifier
    for half in (np.s_[:200], np.s_[200:]):
        grown = growth.taught(grown, None, rows.take(half), as_fitted=True)
    expected = build(fitted.evidence, fitted.recipe).probabilities(features, grown.everyone)
    np.testing.assert_allclose(grown.probabilities(features, grown.everyone), expected, atol=2e-3)


def test_nothing_changes_abruptly_where_rows_are_no_longer_kept(monkeypatch):
    def accuracy(most):
        monkeypatch.setattr(evidence, "MOST_KEPT_ROWS", most)
        return judged(growth.taught(started("names"), None, POOL))[0]

    assert accuracy(len(POOL) - 10) == pytest.approx(whole := accuracy(len(POOL)), abs=0.5)
    assert accuracy(len(POOL) // 4) == pytest.approx(whole, abs=1.5)


def test_past_the_most_a_new_class_keeps_its_share_and_rows_count_once(monkeypatch):
    monkeypatch.setattr(evidence, "MOST_KEPT_ROWS", 200)
    model = tgg.Model(growth.taught(started("names"), None, POOL), "cpu")
    for _ in range(2):
        model.add_class("stranger", examples=5 + TEST.features[:100])
        model.add_classes(examples=POOL.features, labels=NAMES[POOL.labels])
    found = model._classifier.evidence
    assert found.counts.tolist() == [50] * CLASSES + [100]
    assert set(found.dataset.counts) == {9, 10}


@given(st.integers(0, 999), st.integers(1, 59))
def test_moments_add_up_and_come_apart(seed, cut):
    random = np.random.default_rng(seed)
    rows = numbered_rows(random.integers(5, size=60), random.normal(9, 1, (60, 3)))
    means = np.array([rows.features[rows.labels == part].mean(axis=0) for part in rows.labels])
    first, second = (moments_of(rows.take(part), 5, False) for part in (np.s_[:cut], np.s_[cut:]))
    whole, residuals = first.plus(second), rows.features - means
    np.testing.assert_allclose(whole.scatter, residuals.T @ residuals, atol=1e-6)
    np.testing.assert_allclose(whole.means[rows.labels], means)
    assert whole.freedom == 60 - len(set(rows.labels))
    for found, wanted in zip(
        vars(whole.plus(second, -1)).values(), vars(first).values(), strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_a_small_addition_makes_no_choice_again(monkeypatch):
    model = tgg.Model(growth.taught(started("names"), None, POOL), "cpu")
    monkeypatch.setattr(growth, "choose", None)
    model.add_classes(examples=TEST.features[::200], labels=NAMES[TEST.labels[::200]])
    assert model._classifier.counts.sum() == len(POOL) + 10


@pytest.mark.parametrize("kind", ["texts", "photos"])
def test_a_row_is_known_by_its_content_whatever_its_vector(kind, tmp_path, monkeypatch):
    params = QUICK | tiny_encoders.write_encoders(tmp_path)
    rows = again = tiny_encoders.noise(8)
    if kind == "texts":
        rows = [f"{colour} zebra" for colour in tiny_encoders.COLOURS[:8]]
        again = [f" {text.title()}".replace(" ", "  ") for text in rows]
    model = tgg.TGGClassifier(params=params).fit(rows, ["red"] * 4 + ["blue"] * 4).model_
    monkeypatch.setenv("TGG_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(
        "tgg.core.evidence.finding.SAME_WITHIN", -1
    )  # As if every vector had changed.
    model.add_classes(examples=again[:2], labels=["blue"] * 2)
    assert model._classifier.counts.tolist() == [6, 2]
    assert list(model.predict(again[:2])) == ["blue"] * 2


def test_groups_that_are_added_are_held_out_whole():
    random = np.random.default_rng(0)
    shots = np.repeat(np.arange(0, len(POOL), 10), 6)
    features = POOL.features[shots] + random.normal(0, 0.1, (len(shots), 24))
    table = pd.DataFrame(features).add_prefix("f").assign(label=NAMES[POOL.labels[shots]])
    model = tgg.Model(started("names"), "cpu").add_classes(examples=table.assign(group=shots))
    model.add_classes(examples=table[:50])  # Told again with no group, a row keeps its own.
    assert len(set(model._classifier.evidence.kept.groups)) == len(shots) // 6
    assert model.score(table).accuracy == pytest.approx(judged(model._classifier)[0], abs=10)


def test_noise_scores_at_chance_on_its_own_rows_with_the_network_on():
    dataset = toy(8, 0, 20, 400).dataset
    noise = np.random.default_rng(0).normal(size=dataset.train.features.shape)
    estimator = tgg.TGGClassifier(dataset.descriptions, params=QUICK | {"train.switch_off": False})
    model = estimator.fit(noise, dataset.train.labels).model_
    assert model._classifier.trained
    assert model.score(noise, dataset.train.labels).accuracy < 25


def test_few_shot_is_what_adding_the_supports_gives():
    test, model = toy().test, toy_model()
    ((supports, queries),) = draw_trials(test, toy().dataset.seen, 2, 1, 7)
    found = few_shot(model._classifier, test, [2], 1, 7)["2"]
    model.add_classes(examples=supports.features, labels=model.classes_[supports.labels])
    right = model.predict(queries.features, "unseen") == model.classes_[queries.labels]
    assert found == pytest.approx(100 * right.mean())


def holds(folder, vector):
    arrays = load_file(Path(folder, "arrays.safetensors")).values()
    rows = [
        array for array in arrays if array.shape[1:] == vector.shape and array.dtype.kind == "f"
    ]
    return any(np.allclose(row, vector, atol=1e-4) for array in rows for row in array)


@pytest.mark.parametrize("kind", ["attributes", "network"])
def test_the_classes_that_are_left_keep_their_anchors(kind, caplog):
    model, unseen = tgg.Model(started(kind), "cpu"), TEST.take(TEST.labels >= CLASSES - 2)
    before = (model.predict(unseen.features, NAMES[-2:]) == NAMES[unseen.labels]).mean()
    model.remove_classes(NAMES[:-2]).add_class("stranger", [1, 0, 1, 0, 1, 0])
    assert "stays in the model's pooled statistics" in caplog.text
    after = (model.predict(unseen.features, NAMES[-2:]) == NAMES[unseen.labels]).mean()
    assert after > before - 0.03 > 0.7
    assert model.losses() is None
    with pytest.raises(tgg.TggError, match="known by a description alone"):
        model.remove_classes(NAMES[:-2], forget=True)


@pytest.mark.parametrize("at_once", [False, True])
def test_forgetting_erases_the_row_the_name_and_the_network(at_once, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    secret = 3 + TEST.features[0]
    tgg.Model(started("network"), "cpu").add_class("secret", [1] * 6, secret).save("model")
    if not at_once:
        command("remove model secret -o model")
        assert not holds("model", secret) and not caplog.text
    command("remove model secret --forget -o model")
    assert not holds("model", secret) and "secret" not in Path("model/model.json").read_text()
    assert tgg.load("model")._classifier.trained  # It never met that class.
    command('remove model "kind 3" --forget -o model')
    assert not tgg.load("model")._classifier.trained and "is gone too" in caplog.text
    assert '"kind 3"' not in Path("model/model.json").read_text()


def test_a_mean_that_no_anchor_needs_is_not_kept(tmp_path, caplog):
    secret = 3 + TEST.features[0]
    model = tgg.Model(growth.taught(started("attributes"), None, POOL), "cpu")
    model.add_class("secret", [1] * 6, secret).remove_classes("secret").save(tmp_path)
    assert not holds(tmp_path, secret) and not caplog.text
    assert "secret" not in (tmp_path / "model.json").read_text()

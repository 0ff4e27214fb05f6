"""The studies' methods, users' own among them, against calculations made another way."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from tests.made_up import toy
from tests.projects import documented_method, edit
from tgg.core.base.errors import TggError
from tgg.core.base.vectors import unit
from tgg.core.data.folds import make_folds
from tgg.core.data.rows import Rows
from tgg.core.data.scores import rank, summarise
from tgg.project.studies.baselines import logistic
from tgg.project.studies.few_rows import draw_rows, gaussian_classifier, gda
from tgg.project.studies.method_loading import load_method, method_digests
from tgg.project.studies.user_methods import tune_method

SPY = """
import numpy as np

class Spy:
    fitted = []

    def __init__(self, random_state):
        self.seed = random_state

    def fit(self, rows, labels, descriptions):
        self.fitted.append((rows.copy(), labels.copy(), descriptions.copy(), self.seed))
        self.weights = np.random.rand(rows.shape[1], len(descriptions))
        rows[:], labels[:], descriptions[:] = 0, 0, 0

    def decision_function(self, rows):
        return rows @ self.weights
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, whose modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    (tmp_path / "ridge.py").write_text(documented_method())
    yield tmp_path
    forget()


def forget():
    for name in ("ridge", "spy", "helper"):
        sys.modules.pop(name, None)


def tuned(name, seed=0):
    dataset = toy().dataset
    return tune_method(load_method(name), make_folds(dataset, seed), dataset.descriptions, seed)


def test_the_documented_method_is_twenty_lines_and_is_tuned(folder):
    assert len(documented_method().splitlines()) <= 20
    result, test = tuned("ridge:Ridge"), toy().test
    merits = [tried.merit for tried in result.tried.values()]
    assert len(set(merits)) == 3
    assert result.choice == np.argmax(merits)
    ranking = rank(result.scorer, test.features, toy().dataset.seen)
    assert summarise(ranking, test.labels, result.offset)["zsl"] > 50  # Chance is 12.5.


def test_a_method_gets_our_folds_and_the_seed_and_cannot_change_them(folder):
    (folder / "spy.py").write_text(SPY)
    dataset, features = toy().dataset, toy().test.features
    result = tuned("spy:Spy", 3)
    folds, calls = make_folds(dataset, 3).values(), sys.modules["spy"].Spy.fitted
    for fold, (rows, labels, descriptions, seed) in zip(folds, calls, strict=True):
        assert rows.any()
        assert np.array_equal(rows, fold.train.features)
        assert np.array_equal(labels, fold.train.labels)
        assert np.array_equal(descriptions, dataset.descriptions[fold.classes])
        assert seed == 3
    assert np.array_equal(result.scorer(features), tuned("spy:Spy", 3).scorer(features))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return self\n", "return sefl\n", "line 17: NameError"),
        ("self.alpha = alpha", "self.alpha = -alpha", "line 16: InvalidParameterError"),
        ("class Ridge:", "class Ridge", "line 7: SyntaxError"),
        ("import numpy as", "import nunpy as", "line 2: ModuleNotFoundError: .*nunpy"),
        ("class Ridge", "class Ridges", 'no class "Ridge" in it. Did you mean "Ridges"'),
        ("def decision_function", "def predict", "Ridge has no decision_function"),
        ("labels, descriptions):", "labels):", "TypeError: .*takes 3 positional"),
        ("[0.01, 0.1, 1.0]", "0.1", "TypeError: .*needs to be a list"),
        ("self.means)\n", "self.means[:5])\n", r"shape \(\d+, 5\), and \(\d+, 24\) is needed"),
        ("self.means)\n", "self.means) * np.nan\n", "gave nan. Every score must be finite"),
    ],
)
def test_an_error_in_a_method_names_its_file(old, new, message, folder):
    edit(folder / "ridge.py", old, new)
    with pytest.raises(TggError, match=rf"^ridge\.py[:,] .*{message}"):
        tuned("ridge:Ridge")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ridge.py", "Write module:Class"),
        ("ridge.py:Ridge", "Write module:Class"),
        ("mine.ridge:Ridge", "there is no mine/ridge.py"),
        ("random:Ridge", 'random.py: the module "random" is .* Rename your file'),
    ],
)
def test_a_name_that_leads_nowhere_says_why(name, message, folder):
    (folder / "random.py").write_text(documented_method())
    with pytest.raises(TggError, match=message):
        load_method(name)


def test_digests_follow_a_method_and_its_own_imports(folder):
    edit(folder / "ridge.py", "import numpy", "import helper, numpy")
    found = []
    for value in (1, 1, 2):
        (folder / "helper.py").write_text(f"value = {value}")
        found.append(method_digests(["ridge:Ridge"]))
        forget()
    assert set(found[0]) == {"ridge", "helper"}
    assert found[0] == found[1] != found[2]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1), st.integers(0, 9))
def test_draws_are_nested_even_and_keep_groups_on_one_side(pairs, seed):
    labels, groups = np.array(pairs).T
    draw = draw_rows(
        Rows(np.arange(len(pairs)), labels, np.zeros((len(pairs), 1)), groups, groups), seed
    )
    assert not set(groups[draw.aside]) & set(groups[~draw.aside])
    for count in (1, 2, 4):
        drawn = draw.first(count)
        assert set(drawn.ids) <= set(draw.first(2 * count).ids)
        for label in set(labels):
            in_class, usable = drawn.labels == label, set(groups[(labels == label) & ~draw.aside])
            assert in_class.sum() == min(count, (labels == label).sum())
            assert len(set(drawn.groups[in_class]) & usable) == min(count, len(usable))


def test_gda_is_a_gaussian_with_one_shrunk_covariance():
    train, test = toy().dataset.train, toy().test.features[:9]
    rows, width = unit(train.features).astype(float), train.features.shape[1]
    means = np.array([rows[train.labels == label].mean(axis=0) for label in range(24)])
    spread = np.cov((rows - means[train.labels]).T)
    covariance = ((len(rows) - 1) * spread + spread.trace() * np.eye(width)) / width
    expected = np.array([multivariate_normal(m, covariance).logpdf(unit(test)) for m in means]).T
    found = gaussian_classifier(train, 32)(test)
    assert found[:, :24] - found[:, :1] == pytest.approx(expected - expected[:, :1], abs=1e-4)
    assert np.isneginf(found[:, 24:]).all()


@pytest.mark.parametrize("count", [1, 4, 99])
def test_gda_weighs_the_encoder_by_rows_set_aside(count):
    train, test = toy().dataset.train, toy().test
    test = test.take(test.labels < 24)
    means = np.array([train.features[train.labels == label].mean(axis=0) for label in range(24)])

    def accuracy(named):
        scores = gda(draw_rows(train, 0), count, 24, named)(test.features)
        return (scores.argmax(axis=1) == test.labels).mean()

    assert accuracy(means) > 0.8
    assert accuracy(means[::-1]) > 0.8 * accuracy(None)


@pytest.mark.parametrize("classes", [[3, 7], [1, 4, 9]])
def test_logistic_regression_scores_the_classes_that_have_rows(classes):
    train = toy().dataset.train
    train = train.take(np.isin(train.labels, classes))
    train = replace(train, labels=np.random.default_rng(0).permutation(train.labels))
    expected = LogisticRegression(C=10).fit(unit(train.features), train.labels)
    found = logistic(train, 32, 10, 100)(toy().test.features).argmax(axis=1)
    assert np.array_equal(found, expected.predict(unit(toy().test.features)))

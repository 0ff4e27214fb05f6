"""The estimator, as scikit-learn's own tools use it."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.utils.estimator_checks import check_estimator

import tgg
from tests.made_up import QUICK, quick, toy, toy_frames
from tests.projects import ROOT
from tgg.heads.one.build import pipeline

TRAIN, TEST, NAMES = toy().dataset.train, toy().test, np.array(toy().dataset.names)
QUICKEST = QUICK | {"synthesizer.steps": 1, "train.steps": 0}
CANNOT_APPLY = ["check_fit2d_predict1d"]


@pytest.fixture(scope="module")
def all_seen():
    """Twelve classes that are easy to tell apart, and whose names are not in sorted order."""
    rows = toy(noise=0.2).dataset.train
    rows = rows.take(rows.labels < 12)
    classes = toy_frames()[0][:12]
    return tgg.TGGClassifier(classes, params=QUICKEST), rows.features, NAMES[rows.labels]


def test_it_gives_the_pipelines_answers_and_keeps_the_labels_type():
    dataset = toy().dataset
    estimator = clone(
        tgg.TGGClassifier(dataset.descriptions, params=QUICK).set_params(seed=np.int64(1))
    )
    estimator.fit(TRAIN.features, TRAIN.labels)
    numbered = replace(dataset, names=list(map(str, range(32))))
    expected = pipeline.fit(numbered, None, quick(seed=1)).classifier
    guesses = expected.probabilities(TEST.features, np.arange(32)).argmax(axis=1)
    np.testing.assert_array_equal(estimator.predict(TEST.features), guesses)
    assert estimator.score(TEST.features, TEST.labels) == (guesses == TEST.labels).mean()
    estimator.model_.add_class("100", examples=TEST.features[-5:])
    assert estimator.classes_.tolist() == [*range(32), 100]
    estimator.model_.add_class("okapi", examples=TEST.features[:5]).remove_classes("3")
    assert estimator.classes_.tolist() == [0, 1, 2, *range(4, 32), "100", "okapi"]
    with pytest.raises(tgg.TggError, match='class "99" is not in descriptions'):
        estimator.fit(TRAIN.features[:1], [99])


def test_classes_and_columns_are_sorted_and_the_models_are_not(all_seen):
    estimator, X, y = all_seen
    estimator = clone(estimator).fit(X, y)
    assert list(estimator.model_.classes_) == list(NAMES[:12]) != sorted(NAMES[:12])
    assert list(estimator.classes_) == sorted(NAMES[:12])
    assert get_scorer("roc_auc_ovr")(estimator, X, y) > 0.99
    assert get_scorer("neg_log_loss")(estimator, X, y) > -0.3
    copy = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(copy.predict_proba(X), estimator.predict_proba(X))

    own = toy(noise=0.2).test.take(TEST.labels == 31).features
    estimator.model_.add_class("a newcomer", examples=own[:10])
    assert estimator.classes_[0] == "a newcomer"
    guesses = estimator.predict(own)
    assert (guesses == "a newcomer").mean() > 0.8
    assert list(estimator.classes_[estimator.predict_proba(own).argmax(axis=1)]) == list(guesses)


@pytest.mark.parametrize("names", [NAMES[:12], np.arange(12, 0, -1)])
def test_cross_val_predict_gives_each_folds_own_probabilities(names, all_seen):
    estimator, X, y = all_seen
    estimator = clone(estimator).set_params(descriptions=estimator.descriptions.assign(name=names))
    y, folds = names[pd.Index(NAMES).get_indexer(y)], StratifiedKFold(2)
    found = cross_val_predict(estimator, X, y, cv=folds, method="predict_proba")
    train, test = next(folds.split(X, y))
    np.testing.assert_allclose(
        found[test], estimator.fit(X[train], y[train]).predict_proba(X[test])
    )


def test_cross_val_predict_says_when_it_hides_which_classes_have_rows(all_seen, caplog):
    _, X, y = all_seen
    estimator = tgg.TGGClassifier(toy_frames()[0], params=QUICKEST)
    found = cross_val_predict(estimator, X, y, cv=2, method="predict_proba")
    assert (np.unique(y)[found.argmax(axis=1)] == y).mean() > 0.9
    assert "descriptions is not used" in caplog.text


@pytest.mark.parametrize("name", ["trian.seed", "train.seed", ".seed", "trian.steps"])
def test_a_misspelt_param_is_refused(name):
    with pytest.raises(tgg.TggError, match=f'no param "{name}". Did you mean'):
        tgg.TGGClassifier(params={name: 2}).fit(TRAIN.features, TRAIN.labels)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_own_checks_pass_but_for_those_that_the_docs_list():
    results = check_estimator(tgg.TGGClassifier(params=QUICKEST), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert {name: error for name, error in failed.items() if name not in CANNOT_APPLY} == {}
    assert len(results) > 40
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in CANNOT_APPLY if f"`{name}`" not in reference] == []

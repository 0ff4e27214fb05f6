"""Nothing leaks: from the files on disk to the predictions."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss

from tests.made_up import quick, toy, toy_classifier, toy_model, write_xlsa, xlsa_content
from tgg.core.data.few_shot import draw_trials
from tgg.heads.one.build import pipeline
from tgg.heads.one.evaluation import evaluate
from tgg.paper.srg.fitting import fit_srg
from tgg.read.sources.sources import load_dataset


def run(folder, features, splits):
    settings = quick(dataset="toy", source=str(write_xlsa(folder, features, splits)))
    fetched = load_dataset(settings)
    classifier = pipeline.fit(fetched.dataset, None, settings).classifier
    result = evaluate(classifier, fetched.test, [1], 2, 0)
    srg = fit_srg(fetched.dataset, pipeline.spaces_of(fetched.dataset, settings), None, settings)
    predictions = [
        result.ranking.unseen_index[:, 0],
        result.ranking.among_all(classifier.calibration.offset)[:, 0],
        (srg.model.scores(fetched.test.features) - srg.model.offset * srg.model.seen).argmax(1),
    ]
    return result.metrics, np.column_stack(predictions)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    metrics, predictions = run(tmp_path_factory.mktemp("clean"), *xlsa_content())
    assert metrics["zsl"] > 60
    return metrics, predictions


def test_shuffling_the_test_labels_changes_no_prediction(clean, tmp_path):
    features, splits = xlsa_content()
    for key in ("test_seen_loc", "test_unseen_loc"):
        rows = splits[key] - 1
        features["labels"][rows] = np.random.default_rng(0).permutation(features["labels"][rows])
    metrics, predictions = run(tmp_path, features, splits)
    np.testing.assert_array_equal(predictions, clean[1])
    assert metrics["zsl"] < 25


def test_noise_in_half_the_test_rows_changes_no_prediction_for_the_others(clean, tmp_path):
    features, splits = xlsa_content()
    rows = toy().test.ids[::2] - 1
    features["features"][:, rows] = 50 * np.random.default_rng(0).normal(size=(24, len(rows)))
    _, predictions = run(tmp_path, features, splits)
    np.testing.assert_array_equal(predictions[1::2], clean[1][1::2])
    assert (predictions[::2] != clean[1][::2]).mean() > 0.5


def test_noise_for_all_features_scores_at_chance(tmp_path):
    features, splits = xlsa_content()
    features["features"] = np.random.default_rng(0).normal(size=features["features"].shape)
    metrics, _ = run(tmp_path, features, splits)
    for score in (metrics["zsl"], metrics["few_shot"]["1"], metrics["transductive"]["zsl"]):
        assert score == pytest.approx(100 / 8, abs=6.5)  # Three standard errors, on 240 rows.
    assert metrics["gzsl"]["hm"] < 7


def test_a_row_scores_the_same_alone_as_in_a_batch():
    classifier = pipeline.fit(toy().dataset, None, quick(train__switch_off=False)).classifier
    rows = toy().test.features[:40]
    alone = np.vstack([classifier.scores(row[None]) for row in rows])
    np.testing.assert_allclose(alone, classifier.scores(rows), atol=1e-3)


def test_few_shot_supports_are_never_scored():
    seen = toy().dataset.seen
    trials = list(draw_trials(toy().test, seen, 3, 4, 0))
    assert len({tuple(supports.ids) for supports, _ in trials}) == 4
    for supports, queries in trials:
        assert not set(supports.ids) & set(queries.ids)
        np.testing.assert_array_equal(np.bincount(supports.labels), 3 * ~seen)


def test_few_shot_draws_divide_no_group():
    rows = replace(toy().test, groups=np.arange(len(toy().test)) // 5)
    for supports, queries in draw_trials(rows, toy().dataset.seen, 3, 4, 0):
        assert len(queries) > 150
        assert not set(supports.groups) & set(queries.groups)


def test_supports_and_unlabelled_rows_help_and_log_loss_is_exact():
    classifier, test = toy_classifier(), toy().test
    metrics = evaluate(classifier, test, [3], 3, 0).metrics
    assert min(metrics["few_shot"]["3"], metrics["transductive"]["zsl"]) > metrics["zsl"] + 3
    expected = log_loss(test.labels, toy_model().predict_proba(test.features))
    assert metrics["log_loss"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("seen", "unseen", "rows", "width"),
    [(20, 12, 1_600, 16), (645, 72, 20, 16), (8, 4, 20, 2_048), (4, 1, 5, 3), (30, 2_100, 3, 8)],
)
def test_the_benchmarks_shapes_and_some_extremes_work(seen, unseen, rows, width):
    fetched = toy(seen, unseen, rows, width)
    settings = quick(dummies__count=2, graph__kind="srg", reconstruct__candidates=12)
    classifier = pipeline.fit(fetched.dataset, None, settings).classifier
    test = fetched.test
    metrics = evaluate(classifier, test, [1], 1, 0).metrics
    assert metrics["zsl"] >= min(100, 1.3 * 100 / unseen)
    assert np.isfinite([metrics["log_loss"], metrics["transductive"]["zsl"]]).all()


@pytest.mark.parametrize("named", [2, 13])
def test_folds_may_differ_in_how_many_classes_play_unseen(named):
    dataset = toy().dataset
    info = dataset.info.model_copy(update={"validation_classes": list(range(named))})
    fitted = pipeline.fit(replace(dataset, info=info), None, quick(train__steps=0))
    rows = toy().test.take(toy().test.labels >= 24)
    shares = fitted.classifier.probabilities(rows.features, np.arange(24, 32))
    right = shares.argmax(axis=1) + 24 == rows.labels
    assert shares.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.2)

"""The mathematics of scoring, against independent calculations."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import balanced_accuracy_score

from tgg.core.data.rows import numbered_rows
from tgg.core.evidence.finding import RowFinder
from tgg.score.measures import promise, suspects, trust
from tgg.score.measures.agreement import NeighbourVotes
from tgg.score.measures.suspects import Suspects, TopRows, against_labels


@pytest.mark.parametrize(("hits", "rows"), [(0, 1), (3, 12), (12, 12), (700, 1_000)])
def test_intervals_are_wilsons(hits, rows):
    expected = binomtest(hits, rows).proportion_ci(method="wilson")
    assert trust.interval(hits / rows, rows) == pytest.approx(100 * np.array(expected), abs=1e-3)


def test_the_mean_over_classes_and_how_often_its_interval_holds():
    random = np.random.default_rng(0)
    labels, truth = np.repeat([0, 1, 3, 4], [3, 8, 40, 200]), np.array([0.6, 0.7, 0, 0.8, 0.9])
    held = 0
    for _ in range(300):
        right = random.random(len(labels)) < truth[labels]
        found = trust.mean_accuracy(labels, right)
        held += found["interval"][0] <= 75 <= found["interval"][1]
    expected = balanced_accuracy_score(labels, np.where(right, labels, (labels == 0) * 1))
    assert found["accuracy"] == pytest.approx(100 * expected, abs=1e-3)
    assert 0.92 < held / 300 < 0.99


def test_calibration_matches_scikit_learns():
    random = np.random.default_rng(0)
    confidence = random.uniform(0.3, 1, 2_000)
    right = random.random(2_000) < confidence - 0.2
    found = trust.calibration(confidence, right)
    accuracy, said = calibration_curve(right, confidence, n_bins=10)
    assert [b["accuracy"] for b in found["bins"]] == pytest.approx(100 * accuracy, abs=1e-3)
    assert [b["probability"] for b in found["bins"]] == pytest.approx(100 * said, abs=1e-3)
    assert found["error"] == pytest.approx(20, abs=2)


promised = promise.review_thresholds


@given(st.integers(0, 2_000), st.sampled_from([1, 2, 6]), st.integers(0, 99))
def test_every_promise_passes_the_exact_test_on_the_rows_that_predict_would_pass(
    rows, digits, seed
):
    random = np.random.default_rng(seed)
    confidence = (random.random(rows) ** 0.2).round(digits).astype(np.float32)
    right = random.random(rows) < confidence
    for level in promised(confidence, right):
        assert (level["threshold"] is None) == (level["rows"] == 0)
        if level["rows"]:
            passing = right[confidence.astype(float) >= float(f"{level['threshold']:.4f}")]
            assert len(passing) == level["rows"]
            test = binomtest(passing.sum(), len(passing), level["precision"] / 100, "greater")
            assert test.pvalue <= 0.05


def test_a_promise_holds_nineteen_times_in_twenty_and_passes_most_of_what_it_could():
    random, held, shares = np.random.default_rng(0), [], []
    for _ in range(300):  # Rows above t are right (1 + t) / 2 of the time, so 95% needs 0.9.
        confidence = random.uniform(0.75, 1, 2_000)
        level = promised(confidence, random.random(2_000) < confidence)[1]
        held.append(level["threshold"] is None or level["threshold"] >= 0.9)
        shares.append(level["share"])
    assert 0.94 <= np.mean(held) < 1
    assert np.mean(shares) > 0.6 * 40


def test_too_few_rows_get_no_threshold_but_the_number_that_is_needed():
    def asked(rows, wrong=slice(0)):
        right = np.ones(rows, bool)
        right[wrong] = False
        found = promised(np.linspace(1, 0.5, rows), right)
        return [level["more_rows"] if level["threshold"] is None else "yes" for level in found]

    assert asked(7) == [22, 52, 292]
    assert asked(58) == ["yes", 1, 241]
    assert asked(59) == ["yes", "yes", 240]
    assert asked(59, slice(1))[1] == 153 - 59  # At that rate, three mistakes will come.
    assert asked(400, slice(0, None, 4)) == [None, None, None]


def test_rows_that_are_not_trusted_pass_no_threshold_and_count_in_the_share():
    confidence, strange = np.linspace(1, 0.5, 400), np.arange(400) % 8 == 0
    assert promised(confidence, ~strange)[1]["threshold"] is None
    found = promised(np.where(strange, np.nan, confidence), ~strange)[1]
    assert (found["rows"], found["share"], found["with_unknown"]) == (350, 87.5, None)
    assert promised(confidence * np.nan, ~strange)[1]["more_rows"] is None


def test_unknown_thresholds_count_rows_below_them():
    found = trust.unknown_thresholds(np.linspace(0.5, 1, 101), np.array([0.1, 0.4, 0.56, 0.9]), 0.3)
    assert found[0] == {"threshold": 0.3, "default": True, "caught": 25, "lost": 0}
    assert [level["caught"] for level in found[1:]] == [50, 50, 50, 75]
    assert [level["lost"] for level in found[1:]] == pytest.approx([1, 5, 10, 20], abs=1)


def test_rows_are_found_by_their_features_despite_rounding_and_a_huge_column():
    random = np.random.default_rng(0)
    kept, others = random.normal(size=(2, 300, 20)).astype(np.float32) * [1e6, 0, *[1] * 18]
    others[:, 0] = kept[:, 0]

    def found(rows, among):
        rows, among = (numbered_rows(np.zeros(len(part), int), part) for part in (rows, among))
        return RowFinder(among)(rows).tolist()

    assert found(kept[::-1].round(4), kept) == list(range(299, -1, -1))
    assert set(found(others, kept)) == set(found(others, kept[:0])) == {-1}


def test_neighbours_vote_without_the_row_itself():
    features = np.random.default_rng(0).normal(size=(9, 5))
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    labels = np.array([4, 1, 4, 1, 1, 2, 2, 4, 7])
    rows = pd.DataFrame({"label": labels, "number": range(9)})
    neighbours = NeighbourVotes(rows, features)
    rivals, odds = neighbours.against_labels(rows, features)
    units = features / np.linalg.norm(features, axis=1, keepdims=True)
    for row in range(8):
        weights = pd.Series(np.exp(units @ units[row] / neighbours.temperature)).drop(row)
        votes = weights.groupby(np.delete(labels, row)).mean()
        for_label = votes.pop(labels[row])
        assert (rivals[row], odds[row]) == (
            votes.idxmax(),
            pytest.approx(np.log(votes.max() / for_label)),
        )
    assert odds[8] == 0


def test_neighbours_that_know_little_accuse_little():
    features, labels = np.random.default_rng(0).normal(size=(300, 12)), np.arange(300) % 100
    rows = pd.DataFrame({"label": labels, "number": range(300)})
    assert np.median(NeighbourVotes(rows, features).against_labels(rows, features)[1]) < 2.5


@given(st.lists(st.integers(0, 30), min_size=1, max_size=8), st.integers(1, 20))
def test_the_highest_rows_do_not_depend_on_the_batches(sizes, most):
    keys, highest = np.random.default_rng(0).random(sum(sizes)), TopRows(most)
    for part in np.split(keys, np.cumsum(sizes)[:-1]):
        highest.add(pd.DataFrame({"key": part}), part[:, None], part)
    rows, features = highest.kept()
    assert rows["key"].tolist() == features[:, 0].tolist() == sorted(keys)[::-1][:most]


def test_neighbours_clear_a_class_that_the_model_mistakes(monkeypatch):
    monkeypatch.setattr(suspects, "MOST_NEIGHBOURS", 400)
    random = np.random.default_rng(0)
    centres, truth = random.normal(size=(10, 16)), np.arange(1_000) % 10
    features = centres[truth] + 0.4 * random.normal(size=(1_000, 16))
    labels, changed = truth.copy(), np.arange(2, 1_000, 50)
    labels[changed] = 5
    # The model takes all of class 0 for class 1, and is surer of that than of anything else.
    probabilities = softmax(np.eye(10)[np.maximum(truth, 1)] * (4 + 2 * (truth == 0))[:, None], 1)
    rivals, odds = against_labels(probabilities, labels)
    rows = pd.DataFrame({"number": range(1_000), "label": labels, "rival": rivals, "odds": odds})
    found = Suspects(16)
    for start in range(0, 1_000, 100):
        found.add(rows[start : start + 100], features[start : start + 100])
    assert not np.isin(np.argsort(-odds)[:20], changed).any()
    assert set(found.ranked()["number"][:20]) == set(changed)
    assert set(found.ranked()["suggested"][:20]) == {2}


def test_unfamiliar_rows_are_no_mistakes_when_more_rows_are_asked_for():
    confidence = np.linspace(0.99, 0.9, 30)
    confidence[:3] = np.nan
    found = promised(confidence, np.ones(30, bool))
    # 29, 59 and 299 rows must pass. 27 do, and nine in ten of any new ones will.
    assert [level["more_rows"] for level in found] == [3, 36, 303]


@pytest.mark.parametrize("rows", [20, 30, 45, 70, 150])
def test_a_lower_precision_never_asks_for_more_rows(rows):
    random = np.random.default_rng(rows)
    for _ in range(40):
        confidence = random.uniform(0.5, 1, rows)
        found = promised(confidence, random.random(rows) < confidence**0.2)
        more = [0 if level["rows"] else level["more_rows"] or np.inf for level in found]
        assert all(low <= high for low, high in pairwise(more) if high)

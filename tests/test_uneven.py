"""Piles as they come: uneven, of one class, or very large. Shares, and honest estimates."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import tgg
from tests.made_up import QUICK, write_custom
from tgg.core.base.vectors import softmax, unit
from tgg.core.data.rows import numbered_features
from tgg.export import predict
from tgg.heads.classifier.terms import graph
from tgg.heads.classifier.terms.basis import GRAPH
from tgg.heads.classifier.terms.offset import SHARE_POWER, log_odds

WIDTH, NAMES = 40, np.array([f"kind {at}" for at in range(8)])
RANDOM = np.random.default_rng(3)
MEANS = RANDOM.normal(size=(8, WIDTH))
CLASSES = pd.DataFrame(
    MEANS + 2 * RANDOM.normal(size=MEANS.shape), columns=numbered_features(WIDTH)
)
CLASSES["name"] = NAMES
SKEWED = 1 / np.arange(1, 9) ** 1.3


def rows_of(count, seed=0, shares=SKEWED, noise=1.2):
    random = np.random.default_rng(seed)
    labels = random.choice(8, count, p=shares / shares.sum())
    features = MEANS[labels] + noise * random.normal(size=(count, WIDTH))
    return pd.DataFrame(features.astype(np.float32), columns=numbered_features(WIDTH)).assign(
        label=NAMES[labels]
    )


def right(model, rows, **options):
    return 100 * (model.predict(rows, **options) == rows["label"]).mean()


@pytest.fixture
def named(tmp_path):
    CLASSES.to_csv(tmp_path / "classes.csv", index=False)
    tgg.fit(tmp_path, tmp_path / "model", params=QUICK)
    return lambda: tgg.load(tmp_path / "model")


def test_an_uneven_pile_helps_through_its_graph_and_exports(named, tmp_path):
    test, model = rows_of(500, 1), named().add_unlabelled(rows_of(600))
    assert list(model._classifier.terms) == ["cosine", GRAPH]
    assert right(model, test) > right(named(), test) + 5
    model.add_classes(examples=rows_of(600)[:12]).export(tmp_path / "out")
    shares = predict.Model(tmp_path / "out").predict(list(test.iloc[:, :WIDTH].to_numpy()))[0]
    assert shares == pytest.approx(model.predict_proba(test), abs=2e-3)
    alone = np.vstack([model.predict_proba(test[at : at + 1]) for at in range(10)])
    assert alone == pytest.approx(model.predict_proba(test)[:10], abs=1e-5)


def test_the_graph_is_propagation_to_its_fixed_point(named):
    """Against dense matrices, and the closed form of Eq. 11."""
    pile, new = (rows_of(n, n).iloc[:, :WIDTH].to_numpy() for n in (300, 20))
    with patch.multiple(graph, STEPS=80, STRAY=(8, 9)):
        model = named().add_unlabelled(pile)
        term, found = model._classifier.terms[GRAPH], model.predict_proba(new)
    start, own, count = (
        named().predict_proba(pile),
        named().predict_proba(new),
        term.nodes.neighbours,
    )
    nodes, asked = (unit(unit(rows) - unit(pile).mean(axis=0)) for rows in (pile, new))

    def edges(cosines):
        weights = (cosines - np.sort(cosines)[:, -count - 1, None]).clip(min=0)
        return weights / weights.sum(axis=1, keepdims=True)

    among = edges(nodes @ nodes.T - 9 * np.eye(300))
    among = (among + among.T) / (among + among.T).sum(axis=1, keepdims=True)
    values = np.linalg.solve(np.eye(300) - graph.SPREAD * among, (1 - graph.SPREAD) * start)
    heard = (
        edges(asked @ nodes.T) @ values / (values.mean(axis=0) + 0.1 / 8) ** graph.FLOODING_POWER
    )
    heard /= heard.sum(axis=1, keepdims=True)
    assert found == pytest.approx((1 - term.say) * own + term.say * heard, abs=2e-3)


def test_rows_of_one_class_do_no_harm_as_a_pile_or_together(named):
    test, piled, together = rows_of(400, 1, np.ones(8)), [], []
    for shares in np.eye(8):
        rows = rows_of(60, 2, shares)
        piled.append(right(named().add_unlabelled(rows), test) - right(named(), test))
        together.append(right(named(), rows, together=True) - right(named(), rows))
    assert np.mean(piled) > -1 and np.mean(together) > -1


def lifts(model):
    """Each class's log odds, less what it gains for having few rows."""
    return log_odds(model._classifier.evidence.random_counts)


def test_shares_come_from_a_random_table_and_never_from_picked_rows(named, tmp_path):
    rows, test = rows_of(400, noise=3), rows_of(3000, 1, noise=3)
    model = tgg.fit(write_custom(tmp_path / "all", CLASSES, rows), params=QUICK)
    counts = rows["label"].value_counts()[NAMES].to_numpy()
    assert softmax(lifts(model)) == pytest.approx(softmax(SHARE_POWER * np.log(counts + 5)))
    with patch("tgg.heads.classifier.terms.offset.SHARE_POWER", 0):
        even = tgg.fit(tmp_path / "all", params=QUICK)
    assert right(model, test) > right(even, test) + 1
    assert lifts(named().add_classes(examples=rows)) == pytest.approx(lifts(model))
    before = lifts(model)
    model.add_class(NAMES[7], examples=rows_of(200, 2, np.eye(8)[7]))
    assert lifts(model.add_classes(examples=rows_of(200, 3, np.eye(8)[6]))) == pytest.approx(before)
    assert not lifts(named().add_classes(examples=rows.assign(suggested="x"))).any()
    piled = named().add_unlabelled(rows).add_classes(examples=rows[:200])
    assert not lifts(piled).any()
    assert lifts(piled.add_classes(examples=rows[200:])) == pytest.approx(before)


def test_the_estimate_is_right_or_not_given(named, tmp_path):
    rows, test = rows_of(300, noise=3), rows_of(3000, 1, noise=3)
    random = np.random.default_rng(0)
    copies = pd.concat([rows] * 3, ignore_index=True)
    copies.iloc[:, :WIDTH] += random.normal(0, 0.2, (900, WIDTH)).astype(np.float32)
    for name, given in (("plain", rows), ("copies", copies)):
        model = tgg.fit(write_custom(tmp_path / name, CLASSES, given), params=QUICK)
        assert model._classifier.recipe.row_accuracy == pytest.approx(right(model, test), abs=7)
        assert "rows right; the mean over classes is" in model.summary()
        assert len(set(model._classifier.evidence.kept.groups)) == 300
    picks = named().next(rows, 150)
    picks["label"] = rows["label"].to_numpy()[picks["id"] - 1]
    said = named().add_classes(examples=picks).summary()
    assert "not measured, as many of its labels were picked" in said and "tgg score" in said


@pytest.mark.parametrize("is_named", [True, False])
def test_a_rare_class_beyond_the_sample_is_offered(is_named, named):
    common = np.r_[np.ones(7), 0]
    rows = pd.concat(
        [rows_of(6000, 0, common, 0.6), rows_of(6, 1, 1 - common, 0.6)], ignore_index=True
    )
    model = named() if is_named else named().remove_classes(NAMES[7])
    rows.drop(columns="label").to_parquet(path := Path(model._folder).with_name("pile.parquet"))
    small = {"REFERENCE_ROWS": 200, "SHORTLIST_ROWS": 300, "MOST_IN_GROUPS": 20}
    with (
        patch("tgg.core.base.limits.PILE_ROWS", 200),
        patch.multiple("tgg.model.picking.rare", **small),
    ):
        assert (model.next(path, 30)["id"] > 6000).any()
        with patch("tgg.model.picking.rare.RareRows.found", lambda self: self._sample.take([])):
            assert not (model.next(path, 30)["id"] > 6000).any()


@pytest.mark.parametrize("is_named", [True, False])
def test_a_small_class_is_met_in_the_first_round_though_large_ones_cover_more(is_named, named):
    common = np.r_[np.ones(7), 0]
    rows = pd.concat([rows_of(3000, 0, common, 0.9), rows_of(5, 1, 1 - common, 0.5)])
    model = named() if is_named else named().remove_classes(NAMES[7])
    model.add_classes(examples=rows[:21])
    assert (model.next(rows.drop(columns="label"), 24)["id"] > 3000).any()

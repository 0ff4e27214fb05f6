"""`--unknown` on models that have no validation fold to set its threshold."""

import numpy as np
import pytest

import tgg
from tests.made_up import pile_world
from tgg.core.data.rows import numbered_features
from tgg.heads.one.build.unknown import threshold_of

CLASSES, SAMPLES = pile_world()
ROWS = SAMPLES[numbered_features(32)].to_numpy()
STRANGE = np.random.default_rng(9).normal(size=(300, 32)).astype(np.float32)


def caught_and_lost(model):
    sides = (STRANGE, ROWS[480:])
    return [(model.predict(rows, unknown=True) == "unknown").mean() for rows in sides]


@pytest.mark.usefixtures("answers")
def test_names_alone_warn_and_a_pile_sets_the_threshold_whatever_the_batch(caplog):
    model = tgg.load("model")
    assert caught_and_lost(model)[0] < 0.05
    assert "cannot tell unknown rows yet" in caplog.text
    caplog.clear()
    model.add_unlabelled("pile.csv").save("model")
    caught, lost = caught_and_lost(model := tgg.load("model"))
    assert caught > 0.1 and 0 < lost < 0.08
    alone = [model.predict(row, unknown=True)[0] for row in STRANGE[:40]]
    assert alone == model.predict(STRANGE, unknown=True)[:40].tolist()
    assert "cannot tell" not in caplog.text


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize(("each", "least"), [(1, 0.1), (2, 0.05)])
def test_one_or_two_rows_a_class_set_it_too(each, least, caplog):
    examples = SAMPLES[:480].groupby("label").head(each)
    caught, lost = caught_and_lost(tgg.load("model").add_classes(examples=examples))
    assert caught > least and lost < 0.12
    assert "cannot tell" not in caplog.text


@pytest.mark.parametrize("rows", [3, 19, 20, 200])
def test_it_gives_up_about_its_share_of_new_rows_however_few_set_it(rows):
    drawn = np.random.default_rng(0).normal(size=(600, rows + 20))
    lost = [(cosines[rows:] < threshold_of(cosines[:rows], (), 0.05)).mean() for cosines in drawn]
    assert np.mean(lost) == pytest.approx(0.05, abs=0.015)
    assert threshold_of(drawn[0, :2], (), 0.05) is None


def test_rows_of_no_class_move_it():
    known = np.linspace(0, 1, 1_001)
    assert threshold_of(known, np.full(20, -1.0), 0.05) == pytest.approx(0.01)
    assert threshold_of(known, np.full(20, 0.065), 0.05) == pytest.approx(0.07)

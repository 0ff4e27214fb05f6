"""Result tables say what the numbers say, and text stays text."""

import numpy as np
import pytest
from scipy.stats import bootstrap, ttest_1samp
from sklearn.metrics import recall_score

from studies.results import Findings, comparison
from tests.made_up import toy
from tgg.core.base.settings import Settings
from tgg.project.report.published import published_table
from tgg.project.report.tables import Table, comparison_table, export
from tgg.project.studies.gaps import paired_gaps
from tgg.project.studies.outcome import Outcome, TrueLabels
from tgg.project.studies.study_results import Comparison, tgg_label

LABELS = np.repeat(np.arange(60), np.arange(60) % 7 + 10)
TRUTH = TrueLabels([f"c{n}" for n in range(60)], np.arange(60) < 30, np.arange(len(LABELS)), LABELS)
# Classes differ far more than methods do, so only a paired interval is narrow.
EASE = np.random.default_rng(0).uniform(0.1, 0.9, 60)[LABELS]


def outcome(seed, gain=0.0, validation=None):
    luck = np.random.default_rng(seed).random(len(LABELS))
    zsl, gzsl = (np.where(luck < EASE + gain + more, LABELS, -1) for more in (0.05, 0))
    return Outcome(TRUTH, zsl, gzsl, validation or {})


def recalls(guesses, classes):
    return 100 * recall_score(LABELS, guesses, labels=classes, average=None)


def test_scores_are_means_over_classes():
    ours = outcome(1, validation={"zsl": 5.0, "hm": None})
    seen, unseen = (recalls(ours.gzsl, range(at, at + 30)).mean() for at in (0, 30))
    expected = {"zsl": recalls(ours.zsl, range(30, 60)).mean(), "unseen": unseen, "seen": seen}
    expected |= {"hm": 2 / (1 / seen + 1 / unseen), "val zsl": 5.0}
    assert ours.scores() == pytest.approx(expected, abs=1e-3)


def test_the_interval_is_students_over_classes():
    ours, other = outcome(1, 0.3), outcome(2)
    found = {name: gap.interval for name, gap in paired_gaps([ours], [other]).items()}
    gaps = recalls(ours.zsl, range(30, 60)) - recalls(other.zsl, range(30, 60))
    assert found["zsl"] == pytest.approx(ttest_1samp(gaps, 0).confidence_interval(), abs=1e-3)
    a, b = (recalls(one.gzsl, range(60)) for one in (ours, other))

    def hm_gap(seen, unseen):
        a_hm, b_hm = (2 / (1 / x[seen].mean() + 1 / x[unseen].mean()) for x in (a, b))
        return a_hm - b_hm

    expected = bootstrap([np.arange(30), np.arange(30, 60)], hm_gap, random_state=1)
    assert found["hm"] == pytest.approx(tuple(expected.confidence_interval), abs=0.7)
    assert paired_gaps([ours, other], [ours, other])["hm"].interval == (0, 0)


@pytest.mark.parametrize(("classes", "seeds"), [(2, 1), (5, 1), (10, 1), (10, 3), (40, 1)])
@pytest.mark.parametrize("spread", [0, 0.15])
def test_with_nothing_changed_a_difference_is_found_once_in_twenty(classes, seeds, spread):
    """With a `spread`, each method suits some classes better, but neither does on average."""
    random, labels = np.random.default_rng(0), np.arange(40 * classes) % (2 * classes)
    truth = TrueLabels([""] * 2 * classes, np.arange(2 * classes) < classes, labels, labels)
    found = []
    for _ in range(400):
        ease = random.uniform(0.4, 0.8, 2 * classes) + random.normal(0, spread, (2, 1, 2 * classes))
        guesses = np.where(random.random((2, seeds, len(labels))) < ease[..., labels], labels, -1)
        gaps = paired_gaps(*([Outcome(truth, run, run) for run in side] for side in guesses))
        found.append([not gap.interval[0] <= 0 <= gap.interval[1] for gap in gaps.values()])
    rates = np.mean(found, axis=0)
    assert rates.max() < 0.08 and (classes < 10 or seeds > 1 or rates.min() > 0.01)


def test_seeds_that_disagree_widen_the_interval_as_students_t_does():
    """Every class moves alike, and has many rows, so the noise is the seeds'."""
    truth = TrueLabels(list("abcd"), np.ones(4, bool), np.arange(40_000), np.arange(40_000) % 4)

    def right(rows):
        return Outcome(
            truth, truth.labels * 0 - 1, np.where(truth.ids < 400 * rows, truth.labels, -1)
        )

    gains = np.array([1, 2, 6, 3, 4])
    (gap,) = paired_gaps([right(50 + gain) for gain in gains], [right(50)] * 5).values()
    assert gap.points == pytest.approx(gains.mean())
    assert gap.interval == pytest.approx(ttest_1samp(gains, 0).confidence_interval(), abs=0.3)


def test_a_table_has_gaps_with_intervals_and_validation_beside_test():
    runs = {
        name: [outcome(seed, gain, {"zsl": 40.0 + seed, "hm": 30.0}) for seed in (0, 2)]
        for name, gain in {"first": 0, "same": 0, "lower": -0.2, "other task": 0.1}.items()
    }
    table = comparison_table(comparison(Findings("t", "", "", [runs], ["other task"])))
    first, same, lower, _ = (dict(zip(table.header, row, strict=True)) for row in table.rows)
    assert (first["seeds"], first["val zsl"], first["zsl gap"]) == ("2", "41.0 ± 1.4", "")
    assert same["hm gap"] == "+0.0 [+0.0, +0.0]"
    gap, low, high = map(float, lower["zsl gap"].translate({91: "", 93: "", 44: ""}).split())
    assert low < gap < high < -10
    assert gap == pytest.approx(float(lower["zsl"][:4]) - float(first["zsl"][:4]), abs=0.11)
    assert {row for row, column in table.best() if table.header[column] == "hm"} == {0, 1}


def test_results_of_the_first_release_still_make_a_table():
    old = {"name": "", "title": "", "note": "", "against_first": True}
    runs = {"a": [{"zsl": 50, "hm": None}, {"zsl": 52, "hm": None}], "b": [{"zsl": 60, "hm": None}]}
    table = comparison_table(Comparison(**old, runs=runs))
    assert table.rows == [["a", "2", "51.0 ± 1.4"], ["b", "1", "60.0"]]


def test_latex_has_booktabs_the_best_in_bold_and_no_prose():
    rows = [["a", "9.0 ± 0.1", "slow", ""], ["b", "10.0 ± 0.1", "quick", "+1.0 [-0.5, +2.0]"]]
    text = export(Table("t", "Title", "", ["", "zsl", "pace", "zsl gap"], rows), "toy")["t.tex"]
    assert text[text.index(r"\begin{tabular}") :].splitlines()[:7] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r" & zsl & zsl gap \\",
        r"\midrule",
        r"a & 9.0 $\pm$ 0.1 &  \\",
        r"b & \textbf{10.0 $\pm$ 0.1} & +1.0 {[}$-$0.5, +2.0] \\",
        r"\bottomrule",
    ]
    prose = Table("t", "", "", ["", "classes"], [["0", "otter, zebra"]])
    assert set(export(prose, "toy")) == {"t.csv", "t.md"}


def test_exports_escape_names():
    table = Table("t", "Title", "", ["class", "zsl"], [[r"=a|b_<i>\x%", "1.0 ± 0.1"]])
    files = export(table, "toy")
    assert r"'=a|b_<i>\x%,1.0 ± 0.1" in files["t.csv"]
    assert r"| =a\|b\_\<i\>\\x% | 1.0 ± 0.1 |" in files["t.md"]
    latex = files["t.tex"]
    assert r"=a\textbar{}b\_\textless{}i\textgreater{}\textbackslash{}x\% & 1.0 $\pm$ 0.1" in latex
    assert "Data: toy" in latex


@pytest.mark.parametrize(
    ("changes", "label"),
    [
        ({"dataset": "CUB", "source": "/data", "seed": 3, "device": "cpu"}, "TGG, our default"),
        ({"lambda1": 0.25, "train.gcn": False}, "TGG, lambda1 = 0.25, train.gcn = false"),
        ({"fetch.image_encoder": "/home/me/encoder"}, "TGG, with 1 param changed"),
        ({"lambda1": 7, "lambda2": 7, "train.steps": 7}, "TGG, with 3 params changed"),
    ],
)
def test_only_the_defaults_are_called_our_default(changes, label):
    assert tgg_label(Settings().changed(changes)) == label


def test_published_rows_are_marked_and_carry_their_own_setting():
    info, ours = toy().dataset.info, {"zsl": 1.0, "gzsl": {"unseen": 2.0, "seen": 3.0, "hm": 2.4}}
    assert published_table(info, ours, None) is None
    first, *others = published_table(info.model_copy(update={"name": "CUB"}), ours, None).rows
    assert first[:7] == ["TGG", "measured here", "1.0", "2.0", "3.0", "2.4", "made up"]
    assert all(row[1] == "published" and "ResNet-101" in row[6] for row in others)

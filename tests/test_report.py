"""Result tables say what the numbers say, and text stays text."""

import pandas as pd

from tests.made_up import toy
from tgg.evaluation.per_class import per_class
from tgg.report.published import published_table
from tgg.report.study_results import Comparison
from tgg.report.tables import Table, comparison_table, export


def test_differences_are_judged_against_the_spread():
    scores = {"first": [50, 52], "near": [52, 53], "far": [40, 41], "once": [60]}
    runs = {name: [{"zsl": score} for score in own] for name, own in scores.items()}
    assert comparison_table(Comparison(name="", title="", note="", runs=runs)).rows == [
        ["first", "2", "51.0 ± 1.4", ""],
        ["near", "2", "52.5 ± 0.7", "+1.5, within the spread"],
        ["far", "2", "40.5 ± 0.7", "-10.5, worse"],
        ["once", "1", "60.0", "+9.0, spread unknown"],
    ]


def test_exports_escape_names():
    table = Table("t", "Title", "", ["class", "zsl"], [[r"=a|b_<i>\x%", "1.0 ± 0.1"]])
    files = export(table, "toy")
    assert r"'=a|b_<i>\x%,1.0 ± 0.1" in files["t.csv"]
    assert r"| =a\|b\_\<i\>\\x% | 1.0 ± 0.1 |" in files["t.md"]
    latex = files["t.tex"]
    assert r"=a\textbar{}b\_\textless{}i\textgreater{}\textbackslash{}x\% & 1.0 $\pm$ 0.1" in latex
    assert "Data: toy" in latex


def test_published_rows_are_marked_and_carry_their_own_setting():
    info, ours = toy().dataset.info, {"zsl": 1.0, "gzsl": {"unseen": 2.0, "seen": 3.0, "hm": 2.4}}
    assert published_table(info, ours, None) is None
    first, *others = published_table(info.model_copy(update={"name": "CUB"}), ours, None).rows
    assert first[1:7] == ["measured here", "1.0", "2.0", "3.0", "2.4", "made up"]
    assert all(row[1] == "published" and "ResNet-101" in row[6] for row in others)


def test_the_hardest_class_and_what_it_is_taken_for():
    predictions = pd.DataFrame({"label": list("aabbbb"), "gzsl": list("aabcca")})
    assert per_class(predictions, {"a": True, "b": False}).to_numpy().tolist() == [
        ["b", "unseen", 4, 25.0, "c", 2],
        ["a", "seen", 2, 100.0, "", 0],
    ]

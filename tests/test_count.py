"""`tgg count`, the random sample that checks it, and the checks of a model in use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, fisher_exact

import tgg
from tests.commands import command
from tests.made_up import QUICK, several_frames, write_several
from tgg.model.counting.parts import parts_of, without_time
from tgg.score.measures.changes import changes
from tgg.score.measures.rechecks import paired_check, threshold_check
from tgg.score.measures.shares import checked_shares
from tgg.score.measures.trust import interval

SHARES = {"a": 0.5, "b": 0.3, "c": 0.15, "d": 0.05}
FEATURES = [f"f{at}" for at in range(12)]


def rows_of(names, seed, noise=0.3):
    random = np.random.default_rng(seed)
    features = np.eye(12)[["abcde".index(name) for name in names]]
    features = features + random.normal(0, noise, features.shape)
    table = pd.DataFrame(features.round(4), columns=FEATURES)
    return table.assign(label=names, id=[f"{seed}-{at}" for at in range(len(names))])


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """It has seen every class equally often, and a part of "a" as "b", so it miscounts."""
    table, path = rows_of(list("abcd" * 30), 0), tmp_path_factory.mktemp("count") / "train.csv"
    table.assign(
        label=table["label"].mask((table["label"] == "a") & (table["f5"] > 0.1), "b")
    ).to_csv(path, index=False)
    return tgg.fit(path, params=QUICK)


@pytest.fixture
def rows(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted.save("model")
    names = [name for name, share in SHARES.items() for _ in range(int(1_000 * share))]
    table = rows_of(names, 1).sample(frac=1, random_state=0).reset_index(drop=True)
    table.drop(columns="label").to_csv("rows.csv", index=False)
    return table


def counted(folder="counts"):
    return pd.read_csv(f"{folder}/counts.csv", index_col="class")


@pytest.mark.parametrize(("skill", "most_width"), [(0, 1.15), (3, 0.85), (9, 0.6)])
def test_intervals_hold_for_common_and_rare_classes_whatever_the_model(skill, most_width):
    random, shares = np.random.default_rng(0), [0.5, 0.3, 0.1, 0.06, 0.025, 0.01, 0.005]
    truth = np.eye(7)[random.choice(7, 5_000, p=shares)]
    said = np.exp(skill * truth + random.normal(size=truth.shape) + [0, 1, 0, 0, 1, 0, -3])
    said, holds, widths = said / said.sum(axis=1, keepdims=True), [], []
    for _ in range(500):
        drawn = random.choice(5_000, 150, replace=False)
        _, low, high = checked_shares(truth[drawn], said[drawn], said.mean(axis=0), 5_000)
        holds.append((low <= truth.mean(axis=0)) & (truth.mean(axis=0) <= high))
        widths.append(100 * (high - low)[0] / np.ptp(interval(truth[drawn, 0].mean(), 150)))
    assert np.mean(holds, axis=0).min() > 0.9 and np.mean(holds) > 0.94
    assert np.mean(widths) < most_width


def test_the_share_is_a_regression_estimate_and_exact_once_all_is_checked():
    random = np.random.default_rng(0)
    truth = (random.random((200, 1)) < (said := random.random((200, 1)))).astype(float)
    expected = np.polyval(np.polyfit(said[:, 0], truth[:, 0], 1), 0.4)
    assert checked_shares(truth, said, np.array([0.4]), 10_000).share == pytest.approx(expected)
    assert np.allclose(checked_shares(truth, said, said.mean(axis=0), 200), truth.mean())


def test_unchecked_counts_say_so_and_a_sample_removes_their_bias(rows, capsys):
    command("count model rows.csv -o counts")
    said, raw = capsys.readouterr().out, counted()
    assert list(raw) == ["rows", "share", "low", "high"] and raw["rows"].sum() == 1_000
    assert raw[["low", "high"]].isna().all(axis=None) and raw["share"]["a"] < 42
    assert "Unchecked" in said and "tgg next model rows.csv --random -n 150 -o sample.csv" in said
    command("next model rows.csv --random -n 150 -o sample.csv")
    sample = pd.read_csv("sample.csv")
    assert "suggested" not in sample and sample["label"].isna().all()
    assert tgg.load("model").next("rows.csv", 20, random=True)["id"].equals(sample["id"][:20])
    sample["label"] = rows.set_index("id")["label"][sample["id"]].to_numpy()
    sample.to_csv("sample.csv", index=False)
    command("count model rows.csv --checked sample.csv -o counts")
    found = counted()
    assert all(found["low"][n] < 100 * share < found["high"][n] for n, share in SHARES.items())
    assert found["share"].sum() == pytest.approx(100, abs=0.05) and found["high"]["a"] < 60
    for columns in (["id", "label"], [*FEATURES, "label"]):
        sample[columns].to_csv("other.csv", index=False)
        command("count model rows.csv --checked other.csv -o counts")
        pd.testing.assert_frame_equal(counted(), found, atol=0.011)


def test_picked_learned_and_foreign_rows_never_count_as_checked(rows):
    model = tgg.load("model")
    picked = model.next("rows.csv", 40).assign(label="a")
    for checked in (picked, picked[["id", "suggested", "label"]]):
        with pytest.raises(tgg.TggError, match="picked as worth labelling"):
            model.count("rows.csv", checked)
    with pytest.raises(tgg.TggError, match="40 rows of the sample are not among"):
        model.count("rows.csv", rows_of(["a"] * 40, 2).assign(id=rows["id"][:40]))
    with pytest.raises(tgg.TggError, match="is repeated"):
        model.count(pd.concat([rows, rows]), rows[["id", "label"]][:40])
    model.add_classes(examples=rows[:900])
    with pytest.raises(tgg.TggError, match="has learned 40 rows"):
        model.count("rows.csv", rows[:40])
    assert set(model.next("rows.csv", 100, random=True)["id"]) == set(rows["id"][900:])
    counts = model.count("rows.csv", rows[850:])
    exact = counts.table.set_index("class").loc[list(SHARES), ["low", "share", "high"]]
    assert counts.checked == 100 and np.allclose(exact.T, [100 * s for s in SHARES.values()])


def test_a_sample_that_is_too_small_or_plainly_unfair_is_called_so(rows):
    model = tgg.load("model")
    assert model.count(rows, rows[:14]).table["low"].isna().all()
    assert model.count(rows, rows[:15]).table["low"].notna().all()
    assert "If it was not drawn at random" not in model.count(rows, rows[:150]).summary()
    assert (
        "If it was not drawn at random" in model.count(rows, rows.query("label == 'c'")).summary()
    )


def test_a_new_kind_of_row_shows_in_the_month_that_it_starts(rows, capsys):
    days = pd.date_range("2025-01-01", "2025-06-30", len(rows))
    new = rows_of(["e"] * 40, 3, 0.15).assign(when="2025-05-20")
    table = pd.concat(
        [
            rows.assign(when=days.strftime("%Y-%m-%d %H:%M")),
            new,
            new.assign(when="2025-06-02", id=new["id"] + "x", f11=0.1),
        ]
    )
    table.drop(columns="label").to_csv("rows.csv", index=False)
    table.sample(100, random_state=0).to_csv("sample.csv", index=False)
    command("count model rows.csv --by When --checked sample.csv")
    said, by = capsys.readouterr().out, pd.read_csv("counts/counts_by.csv")
    assert "A group that is like no class rises" in said and "starting in 2025-05" in said
    assert by["When"].unique().tolist() == [f"2025-0{month}" for month in range(1, 7)]
    assert (by["low"].isna() == (by["checked"] < 15)).all() and by["low"].isna().nunique() == 2
    assert "too small to check" in said and counted()["low"]["e"] < 7.4 < counted()["high"]["e"]
    assert Path("counts/report.html").read_text().count("<polyline") == 6


def test_any_column_divides_the_rows_and_stays_text(rows):
    region = np.where(rows["label"] == "c", "=<b>", np.resize(["North", "north ", ""], len(rows)))
    counts = tgg.load("model").count(rows.assign(region=region), by="region", output="counts")
    assert counts.by.groupby("region")["rows"].sum().keys().tolist() == ["(blank)", "=<b>", "North"]
    assert counts.changes[0].startswith('"c" is') and "in =<b>, against" in counts.changes[0]
    assert "=<b>" not in Path("counts/report.html").read_text()
    assert "'=<b>" in Path("counts/counts_by.csv").read_text()
    with pytest.raises(tgg.TggError, match=r'no column "regoin".*Did you mean "region"'):
        tgg.load("model").count(rows.assign(region=region), by="regoin")


def test_several_labels_and_photos(photos):
    classes, samples = several_frames()
    model = tgg.fit(write_several(Path("source"), classes, samples[:100]), params=QUICK)
    found = model.count(rest := samples[100:], rest[:200]).table.set_index("class")
    truth = 100 * rest["labels"].replace("", "none").str.get_dummies(";").mean()
    assert truth.between(found["low"][truth.index], found["high"][truth.index]).mean() > 0.8
    assert found["share"].sum() > 150
    model = tgg.fit("pile", params=QUICK | {"fetch.image_encoder": "joint"})
    counts = model.count("pile", by="folder", output="counts")
    assert counts.table["rows"].tolist() == [6, 6, 6] and counts.by["share"].max() == 100
    assert "data:image/jpeg" in Path("counts/report.html").read_text()


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ("2025-01-06T08:00:00Z|2025-01-12|2025-01-13", "2025-01-06|2025-01-06|2025-01-13"),
        ("01/02/2025|13/05/2025 9:15 AM|", "2025-02|2025-05|(no date)"),
        ("01/02/2025|05/13/2025", "2025-01|2025-05"),
        ("01.02.2025|03.05.2025", "2025-02|2025-05"),
        ("03/Mar/25 9:15 AM|12/Jul/25 1:00 PM", "2025-03|2025-07"),
        ("March 3, 2025|July 12, 2025", "2025-03|2025-07"),
        ("2025-02|2025-01", "2025-02|2025-01"),
        ("10|9|1.0042", "10|9|1.0042"),
    ],
)
def test_dates_as_people_write_them(cells, names):
    parts = parts_of(list(map(without_time, cells.split("|"))), None, "column")
    assert [parts.names[at] for at in parts.of] == names.split("|")


def test_dates_that_can_be_read_both_ways_are_refused():
    with pytest.raises(tgg.TggError, match='in "01/02/2025", the day or the month'):
        parts_of(["01/02/2025", "03/04/2025"], None, "column")


@given(
    st.lists(
        st.dates(pd.Timestamp("1990").date(), pd.Timestamp("2040").date()), min_size=1, unique=True
    )
)
def test_each_date_lies_in_its_period(days):
    for period, length in (("week", "W"), ("month", "M")):
        parts = parts_of(list(map(str, days)), period, "column")
        assert parts.names == sorted(parts.names)
        for day, at in zip(days, parts.of, strict=True):
            assert pd.Period(day, length).start_time == pd.Timestamp(parts.names[at])


@pytest.mark.parametrize("in_order", [True, False])
def test_noise_is_seldom_called_a_change_and_a_step_is_found(in_order):
    random, sizes = np.random.default_rng(0), np.array([300, 40, 500, 200, 200, 100])
    draws = (random.multinomial(sizes, [0.6, 0.3, 0.09, 0.01]) for _ in range(200))
    assert np.mean([bool(changes(counts, sizes, in_order)) for counts in draws]) <= 0.05
    (found,) = changes(np.array([[10], [30]]), np.array([100, 100]), in_order)
    assert found.chance == pytest.approx(fisher_exact([[10, 90], [30, 70]]).pvalue)
    assert found[1:5] == (1, 2, 0.3, 0.1)


def test_the_rechecks_are_exact_tests():
    right = np.arange(200) >= 12
    verdicts = threshold_check(np.r_[np.ones(200), np.nan, 0.1], np.r_[right, False, False], 0.5)
    assert (
        binomtest(188, 200, 0.9, "greater").pvalue < 0.05 < binomtest(188, 200, 0.95, "less").pvalue
    )
    assert verdicts["verdicts"] == {"90": "holds", "95": "unsure", "99": "fails"}
    found = paired_check(right, ~np.isin(np.arange(200), [0, 1, *range(20, 45)]))
    assert (found["fixed"], found["broken"], found["verdict"]) == (25, 10, "better")
    assert found["p"] == pytest.approx(binomtest(10, 35).pvalue, abs=1e-6)


def test_a_threshold_that_has_stopped_holding_and_a_better_model(rows, capsys):
    rows[:300].to_csv("taught.csv", index=False)
    rows[200:].to_csv("checked.csv", index=False)
    command("add model --examples taught.csv -o new")
    command("score new checked.csv --against model --review-below 0.8")
    said, figures = capsys.readouterr().out, json.loads(Path("score/scores.json").read_text())
    assert "better than model by more than noise" in said and "It holds for a precision" in said
    assert (figures["against"]["rows"], figures["against"]["left_out"]) == (700, 100)
    before, after = (tgg.load(name).predict(rows[300:]) for name in ("model", "new"))
    changed = pd.read_csv("score/changed.csv")
    assert changed["id"].tolist() == rows["id"][300:][before != after].tolist()
    assert changed["after"].tolist() == after[before != after].tolist()
    assert "Against model" in Path("score/report.html").read_text()
    new = tgg.load("new")
    passing = ~new.predict_frame(rows[300:], review_below=0.8)["review"]
    assert figures["review_below"]["passed"] == passing.sum()
    drifted = rows[300:].replace({"label": {"c": "d"}})
    assert "does not hold for 90%" in new.score(drifted, review_below=0.8).summary()
    assert "within noise" in new.score(rows[300:], against=new).summary()
    with pytest.raises(tgg.TggError, match="one of the models has learned"):
        new.score(rows[:300], against=tgg.load("model"))


def test_names_alone_count_only_rows_far_past_the_familiar_as_of_no_class(answers):
    model, rows = tgg.load("model"), pd.read_csv("test.csv").filter(regex=r"^f\d").to_numpy()
    names = pd.read_csv("names/classes.csv").drop(columns="name").to_numpy()
    opposite = np.tile(np.linalg.lstsq(names, -np.ones(len(names)))[0], (30, 1))
    none = [
        model.count(x).table.set_index("class")["rows"].get("none", 0) for x in (rows, opposite)
    ]
    assert 2 * none[0] < model.predict_frame(rows, review_below=0)["review"].sum() and none[1] == 30

"""Picking the rows to label."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tgg
from tests import tiny_encoders
from tests.commands import command
from tests.made_up import QUICK, pile_world
from tgg.core.writing.spreadsheet import as_text, as_typed
from tgg.model.picking.cover import cover_of, herd


@given(st.integers(0, 999), st.integers(1, 40), st.integers(0, 5))
def test_lazy_picks_are_those_of_trying_every_row(seed, count, labelled):
    random = np.random.default_rng(seed)
    cover = cover_of(random.normal(size=(count, 6)), random.normal(size=(labelled, 6)), 3)
    doubts, reached, left = random.random(count), cover.reached, list(range(count))
    for pick in herd(cover, doubts, 10):
        totals = {row: np.maximum(reached, cover.kernel[row]) @ doubts for row in left}
        assert totals[pick] == pytest.approx(max(totals.values()))
        reached = np.maximum(reached, cover.kernel[pick])
        left.remove(pick)
    assert len(left) == max(0, count - 10)


def test_picks_teach_more_than_random_rows_and_meet_missing_classes(answers):
    pile, test = pile_world()[1][:480].set_index("id", drop=False), pile_world()[1][480:]

    def taught(ids):
        model = tgg.load("model").add_classes(examples=pile.loc[ids])
        return (model.predict(test) == test["label"]).mean()

    at_random = np.mean([taught(pile.sample(18, random_state=seed).index) for seed in range(5)])
    assert taught(tgg.load("model").next("pile.csv", 18)["id"]) > at_random + 0.04
    missing = ["kind 0", "kind 4", "kind 8"]
    picks = tgg.load("model").remove_classes(missing).next("pile.csv", 12)
    assert set(missing) <= set(answers[picks["id"]])


@pytest.mark.parametrize("name", ["todo.csv", "todo.parquet"])
def test_a_partly_filled_table_goes_straight_to_add(name, answers, caplog):
    command(f"next model pile.csv -n 10 -o {name}")
    command(f"next model pile.csv -n 10 -o {name}")  # It is ours, and nothing would be lost.
    table = (pd.read_csv if name.endswith("csv") else pd.read_parquet)(name)
    assert list(table)[:3] == ["id", "suggested", "label"]
    assert (tgg.load("model").predict(table) == table["suggested"]).all()
    table["label"] = [*answers[table["id"][:5]], "none", *[""] * 4]
    table.to_csv(name, index=False) if name.endswith("csv") else table.to_parquet(name)
    command(f"add model --examples {name} -o model")
    model = tgg.load("model")
    assert model._classifier.counts.sum() == 5 and len(model.classes_) == 12
    assert "4 rows have no label yet" in caplog.text
    assert set(answers.index) - set(model.next("pile.csv", 480)["id"]) == set(table["id"][:6])
    assert "only 474 different rows are left" in caplog.text
    with pytest.raises(SystemExit, match="changed since"):
        command(f"next model pile.csv -o {name}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pile.csv -o pile.csv", "pile.csv: it exists"),
        ("pile.csv -o todo.xls", "written as .csv or .parquet"),
        ("pile.csv -n 5001", "Ask for 1 to 5,000"),
        ("nowhere.csv", "nowhere.csv: No such file"),
        ("names", "not on images|no rows"),
    ],
)
def test_what_cannot_be_picked_from_is_refused(line, message, answers):
    with pytest.raises(SystemExit, match=message):
        command(f"next model {line}")


def test_photos_are_found_wherever_the_table_is_moved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tiny_encoders.write_joint(tmp_path / "joint")
    for colour in ("red", "blue"):
        tiny_encoders.write_pictures(Path("pile", colour), colour, 4)
    tiny_encoders.write_pictures(Path("other"), "green", 1)
    shutil.move("other/0.png", os.fsdecode(b"pile/caf\xe9.png"))
    tgg.fit(None, "model", classes=["red", "blue"], encoder="joint", params=QUICK)
    command("next model pile -n 9 -o out/todo.csv")
    table = pd.read_csv(shutil.move("out/todo.csv", "todo.csv"))
    assert all(Path("pile", key).samefile(path) for key, path in table[["id", "path"]].values)
    table.assign(label=table["id"].str.split("/").str[0]).to_csv("out/filled.csv", index=False)
    command("add model --examples out/filled.csv -o model")
    with pytest.raises(SystemExit, match="has a label for every row"):
        command("next model pile")


def test_a_text_that_looks_like_a_formula_stays_text_and_comes_back_as_itself(tmp_path, capsys):
    texts = ["=red otter", "-blue zebra", "@green"]
    model = tgg.fit(
        classes=["=red", "blue"], text=True, params=tiny_encoders.write_encoders(tmp_path)
    )
    model.add_unlabelled(texts).next(texts, 3, tmp_path / "todo.csv")
    table = pd.read_csv(tmp_path / "todo.csv")
    assert set(table["text"]) == {f"'{text}" for text in texts}
    table.assign(label="'=red").to_csv(tmp_path / "todo.csv", index=False)
    model.add_classes(examples=tmp_path / "todo.csv")
    assert model.pile_rows == 0 and list(model.classes_) == ["=red", "blue"]


@given(st.text("=+-@a1. e", min_size=1).map(str.strip))
def test_escaping_is_undone(text):
    assert as_typed(as_text(text)) == text

"""Answers beside the input's columns or as folders, and what the commands say."""

import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import tgg
from tests import tiny_encoders as tiny
from tests.commands import as_flags, command
from tests.made_up import QUICK, toy_frames
from tests.test_exports_in import EXPORT, export_model, here, params, written  # noqa: F401

JARGON = ["zsl", " hm", "network", "validation", "regression"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
@pytest.mark.usefixtures("export_model")
def test_the_inputs_columns_stand_beside_the_answers(name):
    read = {".csv": pd.read_csv, ".xlsx": pd.read_excel, ".parquet": pd.read_parquet}
    for _ in range(2):  # It replaces its own earlier output.
        command(f"predict model export.csv --keep --together --review-below 0.5 -o {name}")
    table = read[Path(name).suffix](name)
    assert list(table) == [*EXPORT, "prediction", "probability", "review"]
    assert table[list(EXPORT)].astype(str).equals(EXPORT.astype(str))
    assert list(table["prediction"]) == list(tgg.load("model").predict(EXPORT, together=True))


@pytest.mark.usefixtures("export_model")
def test_text_stays_text_in_a_workbook():
    written("t.csv", "text,zip,n,prediction\n=1+1\x07,007,12,old\n")
    command("predict model t.csv --keep -o out.xlsx")
    names, cells = openpyxl.load_workbook("out.xlsx").active.rows
    assert [own.value for own in names][3:5] == ["input_prediction", "prediction"]
    assert [(own.value, own.data_type) for own in cells[:3]] == [
        ("=1+1\\x07", "s"),
        ("007", "s"),
        (12, "n"),
    ]
    (typed := EXPORT.assign(Opened=pd.Timestamp(2024, 1, 2), Done=True)).to_excel(
        "t.xlsx", index=False
    )
    command("predict model t.xlsx --keep -o typed.xlsx")
    assert pd.read_excel("typed.xlsx", dtype=object)[list(typed)].equals(
        pd.read_excel("t.xlsx", dtype=object)
    )
    written("t.csv", "text\n" + "red " * 9_000)
    with pytest.raises(SystemExit, match="Excel holds at most 32,767 characters"):
        command("predict model t.csv --keep -o long.xlsx")
    assert not Path("long.xlsx").exists()


def test_photos_are_sorted_inside_the_folder_and_replace_nothing(request):
    names = {"red": "../../up", "blue": "review", "green": "/"}
    for colour in names:
        tiny.write_pictures(Path("photos", colour), colour, 4)
    rows = [(path, names[path.parent.name]) for path in Path("photos").glob("*/*")]
    pd.DataFrame(rows, columns=["path", "label"]).to_csv("t.csv", index=False)
    tgg.fit("t.csv", "model", params=request.getfixturevalue("params"))
    mine = written("out/review/0.png", "mine")
    for _ in range(2):
        command("predict model photos --sort-into out")
    counts = {own.name: len([*own.iterdir()]) for own in Path("out").glob("[!.]*")}
    assert counts == {"_": 4, "_._.._up": 4, "review": 5}
    assert mine.read_text() == "mine"
    command("predict model photos --sort-into all --review-below 1 --unknown-below 1")
    assert [(own.name, len([*own.iterdir()])) for own in Path("all").glob("[!.]*")] == [
        ("review (2)", 12)
    ]
    with pytest.raises(SystemExit, match="inside the input"):
        command("predict model photos --sort-into photos/sorted")


def test_sorting_again_leaves_each_photo_under_one_class(request, caplog):
    for colour in ("red", "blue", "green"):
        tiny.write_pictures(Path("photos", colour), colour, 4)
    tiny.write_pictures(Path("earlier"), "blue", 6)
    for name in range(4):
        Path(f"earlier/{name}.png").unlink()
    shutil.move("photos/green", "green")
    tgg.fit("photos", "model", params=request.getfixturevalue("params"))

    def places(folder):
        held = [(path.parent.name, path.read_bytes()) for path in Path("out").glob("*/*")]
        photos = sorted(Path(folder).iterdir())
        return [sorted(name for name, copy in held if copy == p.read_bytes()) for p in photos]

    command("predict model earlier --sort-into out")
    command("predict model green --sort-into out")
    (moved,) = Path("out").glob("*/0.png")
    corrected = "red" if moved.parent.name == "blue" else "blue"
    Path("out", corrected).mkdir(exist_ok=True)
    moved.rename(Path("out", corrected, "mine.png"))
    command("add model green --examples green -o model")
    command("predict model green --sort-into out")
    assert places("green") == [[corrected], ["green"], ["green"], ["green"]]
    assert "1 photo that tgg did not put there" in caplog.text
    command("predict model green --sort-into out --force")
    assert (places("green"), places("earlier")) == ([["green"]] * 4, [["blue"]] * 2)


@pytest.mark.usefixtures("export_model")
def test_control_characters_never_reach_the_terminal(capsys):
    written("t.csv", "text,label\nred,\x1b[2Jodd\n")
    command("score model t.csv")
    command("add model --examples t.csv -o model")
    command("explain model t.csv")
    with pytest.raises(SystemExit) as refusal:
        command("remove model -o model", "\x1b[2Jother")
    said = "".join(capsys.readouterr()) + str(refusal.value)
    assert "\x1b" not in said
    assert said.count("\\x1b[2J") > 3


def test_the_commands_speak_plainly_unless_asked(capsys):
    classes, samples = toy_frames()
    Path("toy").mkdir()
    classes.to_csv("toy/classes.csv", index=False)
    samples.to_csv("toy/samples.csv", index=False)
    command("fit toy -o model", *as_flags(QUICK))
    rows = int((samples["split"] == "train").sum())
    for line in ("predict model toy -o out.csv", "score model toy"):
        command(line)
    said = capsys.readouterr().out
    assert f"Read {rows:,} labelled rows" in said
    assert f"Read {len(samples):,} rows" in said
    assert "of new rows should get the right class" in said
    assert not [word for word in JARGON if word in said]
    command("fit toy -o model --verbose", *as_flags(QUICK))
    assert "(zsl)" in capsys.readouterr().out

"""`tgg export`: its script must print what `tgg predict` does, with neither tgg nor torch."""

import io
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import QUICK, quick, toy, toy_frames
from tgg.export import graphs, predict
from tgg.heads.one.build import pipeline

WITHOUT_OURS = (
    "import runpy, sys; sys.argv.pop(0)\n"
    "absent = 'tgg torch transformers pandas scipy pyarrow pydantic rapidfuzz openpyxl tqdm'\n"
    "absent += ' PIL' * ('pillow' not in open('out/requirements.txt').read())\n"
    "sys.modules.update(dict.fromkeys(absent.split()))\n"
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)


def script(*arguments):
    line = [sys.executable, "-c", WITHOUT_OURS, "out/predict.py", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def assert_the_same(capsys, source, *flags):
    capsys.readouterr()
    command("predict model", source, *flags)
    ours, done = pd.read_csv(io.StringIO(capsys.readouterr().out)), script(source, *flags)
    assert not done.stderr
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout)), ours, atol=2e-3)
    return ours


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def networked():
    classifier = pipeline.fit(toy().dataset, None, quick(train__switch_off=False)).classifier
    toy_frames()[1].query("split == 'test'")[::4].to_csv("rows.csv", index=False)
    return tgg.Model(classifier, "cpu")


def test_features_through_the_network_and_corrections(networked, capsys):
    wrong = pd.read_csv("rows.csv")[:3].assign(label="=kind").drop(columns="split")
    networked.add_classes(examples=wrong[:1]).add_classes(examples=wrong[1:].assign(label="kind 9"))
    assert {"network", "corrections"} <= set(networked._classifier.terms)
    networked.save("model")
    command("export model -o out")
    said = capsys.readouterr().out
    assert "holds the features of training rows" in said and "left out" not in said
    found = assert_the_same(capsys, "rows.csv", "--review-below=0.7", "--unknown-below=0.6")
    assert {"unknown", "'=kind"} < set(found["prediction"]) and found["review"].nunique() == 2
    assert str(Path(tgg.__file__).parent).encode() not in Path("out/classifier.onnx").read_bytes()
    Path("other.csv").write_text("a,b\n1,2\n")
    assert script("other.csv").stderr.startswith('error: other.csv: no header with a column "f0"')
    pd.read_csv("rows.csv").to_parquet("rows.parquet")
    assert "Run pip install pyarrow, or save it as CSV" in script("rows.parquet").stderr
    row, exported = (
        pd.read_csv("rows.csv").filter(regex=r"^f\d").to_numpy()[0],
        predict.Model("out"),
    )
    for rows, problem in (([row[:-1]], "the model was trained on"), ([row * np.nan], "NaN")):
        with pytest.raises(ValueError, match=problem):
            exported.predict(rows)


def test_a_network_that_cannot_be_exported_is_named_with_its_cost(networked, monkeypatch):
    def refuse(*_):
        raise torch.onnx.OnnxExporterError

    monkeypatch.setattr(graphs._TracedInference, "__call__", refuse)
    assert "left out. That changes the answer for" in networked.export("out")[0]


def test_texts_with_inner_layers_and_a_pile(tmp_path, capsys):
    texts = [f"{a} {b} {c}" for a in tiny.COLOURS[:3] for b in tiny.COLOURS for c in ("otter", "")]
    table = pd.DataFrame({"Text": texts, "label": [text.split()[0] for text in texts]})
    table[::2].to_csv("train.csv", index=False)
    table.to_csv("rows.csv", sep=";", index=False)
    Path("lines.txt").write_text("red otter\n\nblue " + "zebra " * 900)
    tgg.fit(
        "train.csv", "model", params=QUICK | tiny.write_encoders(tmp_path), unlabelled="rows.csv"
    )
    command("export model -o out")
    assert_the_same(capsys, "rows.csv", "--unknown")
    assert assert_the_same(capsys, "lines.txt")["id"].tolist() == [1, 3]
    assert Path("out/requirements.txt").read_text().count("\n") == 3


@pytest.mark.parametrize("family", ["siglip", "clip"])
def test_photos(family, tmp_path, capsys):
    params = QUICK | {"fetch.image_encoder": str(tiny.write_joint(tmp_path / "joint", family))}
    source = tiny.write_photos(tmp_path / "photos")
    tgg.fit(source, "model", params=params)
    (exif := Image.Exif())[274] = 6
    tiny.noise(1)[0].save(source / "images/turned.jpg", exif=exif)
    Image.new("RGBA", (30, 20), (200, 0, 0, 90)).save(source / "images/clear.png")
    command("export model -o out")
    assert len(assert_the_same(capsys, source / "images")) == 66
    (source / "images/broken.jpg").write_text("not a photo")
    tiny.noise(1)[0].save(source / "images/phone.avif")
    done = script(source / "images")
    assert "broken.jpg cannot be read" in done.stderr and done.stdout.count("\n") == 68


def test_an_encoder_that_cannot_be_exported_says_so(tmp_path):
    params = {"fetch.image_encoder": str(tiny.write_joint(tmp_path / "joint", "siglip2"))}
    for colour in ("red", "blue"):
        tiny.write_pictures(Path("source", colour), colour, 2)
    # This family's tokenizer knows none of the tiny model's words, so the names are all alike.
    Path("source/classes.csv").write_text("name,warm,cool\nred,1,0\nblue,0,1\n")
    model = tgg.fit("source", params=params)
    with pytest.raises(tgg.TggError, match="cannot be exported: it takes photos in their own"):
        model.export("out")
    assert not Path("out").exists()


@pytest.mark.usefixtures("answers")
def test_a_wrong_export_or_a_strange_folder_changes_nothing(monkeypatch):
    model = tgg.load("model")
    assert "no single row" in model.export("out")[-1]
    assert "Give --unknown-below" in script("test.csv", "--unknown").stderr
    Path("out/notes.md").write_text("mine")
    Path("out/.git").mkdir(0o500)
    places = [Path("out", name).stat().st_ino for name in (".", ".git", "notes.md")]
    model.add_unlabelled("pile.csv").export("out")
    assert places == [Path("out", name).stat().st_ino for name in (".", ".git", "notes.md")]
    Path("out/.git").rmdir()
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert before[Path("out/notes.md")] == b"mine"
    with pytest.raises(tgg.TggError, match="holds other things"):
        model.export("names")
    real = predict.Model.predict
    monkeypatch.setattr(predict.Model, "predict", lambda self, rows: real(self, rows[::-1]))
    with pytest.raises(tgg.TggError, match="differs from the model"):
        model.export("out")
    assert before == {path: path.read_bytes() for path in Path("out").iterdir()}
    with Path("out/predict.py").open("a") as script_file:
        script_file.write("# Edited.\n")
    with pytest.raises(tgg.TggError, match=r"predict\.py: .*changed since"):
        model.export("out")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A model of two columns of text, and its export with a threshold."""
    folder = tmp_path_factory.mktemp("desk")
    rows = [(a, f"{b} otter", a) for a in tiny.COLOURS[:3] for b in tiny.COLOURS]
    pd.DataFrame(rows, columns=["Subject", "Body", "label"]).to_csv(folder / "t.csv", index=False)
    params, columns = QUICK | tiny.write_encoders(folder), {"text": ["Subject", "Body"]}
    model = tgg.fit(folder / "t.csv", folder / "model", params=params, columns=columns)
    model.export(folder / "out", review_below=0.6)
    return folder


def printed(run):
    with redirect_stdout(io.StringIO()) as out:
        try:
            run()
        except tgg.TggError as error:
            return str(error)
    return pd.read_csv(io.StringIO(out.getvalue()), dtype={"id": str})


HEADERS = ["Subject,Body", "id;body;SUBJECT", "Title\n\nsubject\tbody", "text", "Subject", ""]
PIECES = [
    "red",
    "blue otter",
    ",",
    ";",
    "\t",
    '"',
    '""',
    "\n",
    "\r\n",
    " ",
    "=1",
    "<b>red</b>",
    "é",
]


@settings(max_examples=150)
@given(
    st.sampled_from([".csv", ".tsv", ".txt"]),
    st.sampled_from(HEADERS),
    st.lists(st.sampled_from(PIECES), max_size=14),
)
def test_the_script_prints_what_tgg_does_or_refuses_as_it_does(desk, ending, header, pieces):
    (path := desk / f"rows{ending}").write_bytes(f"{header}\n{''.join(pieces)}".encode())
    ours = printed(lambda: tgg.load(desk / "model").predict_file(path, review_below=0.6))
    theirs = printed(lambda: predict.main([str(path)], desk / "out"))
    if isinstance(ours, str):
        assert theirs == ours
    else:
        pd.testing.assert_frame_equal(theirs, ours, atol=2e-3)


def test_blanks_long_fields_and_other_encodings(desk, capsys):
    for name in ("model", "out"):
        Path(name).symlink_to(desk / name)
    Path("rows.csv").write_text(f'text\nred\n""\n{"blue " * 40_000}\ngrün', "cp1252")
    command("predict model rows.csv --encoding cp1252 --review-below 0.6")
    ours, done = capsys.readouterr().out, script("rows.csv", "--encoding", "cp1252")
    ours, theirs = (pd.read_csv(io.StringIO(text)) for text in (ours, done.stdout))
    pd.testing.assert_frame_equal(theirs, ours, atol=2e-3)
    assert ours["prediction"].isna().tolist() == [False, True, False, False]
    assert "line 3: the text is blank" in done.stderr


def test_small_weights_are_smaller_and_keep_the_answers(desk, monkeypatch):
    monkeypatch.setattr("tgg.export.quantising.FEWEST_ROWS_IN_A_VOCABULARY", 2)
    said = " ".join(tgg.load(desk / "model").export("out", small=True))
    assert "In 8 bits" in said and "of 400 answers" in said
    assert {
        b"MatMulNBits" in Path(f, "encoder.onnx").read_bytes() for f in ("out", desk / "out")
    } == {True, False}
    texts = [f"{a} {b} otter" for a in tiny.COLOURS[:3] for b in tiny.COLOURS]
    small, whole = (predict.Model(folder).predict(texts)[0] for folder in ("out", desk / "out"))
    assert (small.argmax(axis=1) == whole.argmax(axis=1)).all() and (small != whole).any()

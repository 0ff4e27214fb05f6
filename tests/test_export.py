"""`tgg export`: its script must print what `tgg predict` does, with neither tgg nor torch."""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from PIL import Image

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import QUICK, quick, toy, toy_frames
from tgg.export import graphs, predict
from tgg.heads.one.build import pipeline

WITHOUT_OURS = (
    "import runpy, sys; sys.argv.pop(0)\n"
    "sys.modules.update(dict.fromkeys(['tgg', 'torch', 'transformers', 'pandas', 'scipy']))\n"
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
    assert script("other.csv").stderr.startswith(
        'error: other.csv: its first line has no column "f0"'
    )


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

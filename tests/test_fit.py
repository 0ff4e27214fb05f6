"""A model in one command, from each kind of source."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import tgg
from tests import tiny_encoders
from tests.commands import as_flags, command
from tests.made_up import QUICK, toy, toy_frames, toy_model, write_custom, write_xlsa, xlsa_content

COLOURS = ["red", "green", "blue"]
TEXTS = ["red red", "green otter", "blue zebra"]


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    joint = tiny_encoders.write_joint(folder / "joint")
    return QUICK | tiny_encoders.write_encoders(folder) | {"fetch.image_encoder": str(joint)}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_folder_gives_the_pipelines_model_and_its_test_rows_are_not_fitted(capsys):
    classes, samples = toy_frames()
    classes[list("abcdef")] = toy().dataset.descriptions
    write_custom(Path("source"), classes, samples)
    command("fit source -o model", *as_flags(QUICK))
    printed = capsys.readouterr().out
    assert "576 labelled rows and 32 classes, 8 of them without" in printed
    assert "should get the right class" in printed
    rows = toy().test.features
    np.testing.assert_allclose(
        tgg.load("model").predict_proba(rows), toy_model().predict_proba(rows), atol=1e-3
    )
    assert sorted(path.name for path in Path().iterdir()) == ["model", "source"]


def test_an_xlsa_folder_is_chosen_by_its_param():
    write_xlsa(Path("xlsa/data/TOY"), *xlsa_content())
    model = tgg.fit("xlsa", params=QUICK | {"dataset": "TOY", "space.gamma": (np.float64(0.7),)})
    assert list(model.classes_) == toy().dataset.names


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "nothing to fit"),
        ("absent", "absent: it does not exist"),
        (". --classes a b", "either"),
        (". -S seed", "Write it as NAME=VALUE"),
        (". -S seed=one", "seed is 'one'"),
        (". -S shots=[1", "cannot be read"),
        (". -S trian.steps=1", 'Did you mean "train.steps"'),
    ],
)
def test_a_wrong_command_is_explained(line, message):
    with pytest.raises(SystemExit, match=message):
        command(f"fit {line} -o model")
    assert not list(Path().iterdir())


def test_names_alone_classify_texts_and_grow_by_name(encoders):
    prompt = "fetch.prompt=NAME: NAME"  # As YAML, this would be a mapping.
    command("fit --text -o model --classes red green", *as_flags(encoders), "-S", prompt)
    command("add model blue -o model")
    pd.DataFrame({"text": [f"{name}: {name}" for name in COLOURS]}).to_csv("texts.csv")
    command("predict model texts.csv -o out.csv")
    assert list(pd.read_csv("out.csv")["prediction"]) == COLOURS


def test_a_model_of_photos_follows_its_encoder_to_another_folder():
    tiny_encoders.write_joint(Path("here"))
    command("fit -o model --encoder here --classes", *COLOURS)
    for colour in COLOURS:
        tiny_encoders.write_pictures(Path("photos", colour), colour, 3)
    Path("here").rename("there")
    with pytest.raises(SystemExit, match="--encoder"):
        command("predict model photos")
    command("add model --examples photos --encoder there -o model")
    photo = Image.new("RGB", (30, 20), "green")
    photo.save(content := io.BytesIO(), "PNG")
    rows = ["photos/red/0.png", photo, content.getvalue()]
    assert list(tgg.load("model", encoder="there").predict(rows)) == ["red", "green", "green"]


def test_the_scheduler_does_the_encoding(encoders, monkeypatch):
    asked = []

    def encode(images, encoding, runtime):
        asked.append(runtime.scheduler)
        numbers = np.arange(len(images))
        return numbers, np.eye(len(images), len(encoding.features), dtype="f"), numbers

    tgg.fit(output="model", classes=COLOURS, params=encoders)
    tiny_encoders.write_pictures(Path("photos"), "red", 2)
    monkeypatch.setattr("tgg.encoders.encoders.encode_images", encode)
    command("predict model photos --scheduler tcp://127.0.0.1:1")
    assert asked == ["tcp://127.0.0.1:1"]


def test_the_estimator_takes_names_texts_and_photos(encoders):
    for colour in COLOURS:
        tiny_encoders.write_pictures(Path(colour), colour, 2)
    first, second = ([Path(colour, f"{n}.png") for colour in COLOURS] for n in (0, 1))
    named = tgg.TGGClassifier(COLOURS, params=encoders)
    assert named.fit().predict_proba(second).shape == (3, 3)
    assert list(named.fit(first, COLOURS).predict(second)) == COLOURS
    assert list(named.fit(pd.DataFrame({"text": []}), []).predict(COLOURS)) == COLOURS
    assert list(named.fit(TEXTS[:2], COLOURS[:2]).predict([*TEXTS[:2], "blue"])) == COLOURS
    assert named.notes_
    assert list(tgg.TGGClassifier(params=encoders).fit(TEXTS, COLOURS).predict(TEXTS)) == COLOURS

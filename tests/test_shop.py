"""The commands of docs/shop.md, as they stand there."""

import json
import re
from pathlib import Path

import pandas as pd
from PIL import Image

import tgg
from tests import tiny_encoders
from tests.commands import as_flags, command
from tests.made_up import QUICK
from tests.projects import ROOT

COLOURS = {"lemon": "yellow", "orange": "red", "banana": "black", "apple": "blue"}


def test_a_week_in_the_shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tiny_encoders, "WORDS", [*tiny_encoders.WORDS, *COLOURS, "lime"])
    tiny = QUICK | {"fetch.image_encoder": tiny_encoders.write_joint(tmp_path / "encoder")}
    for name, colour in COLOURS.items():
        tiny_encoders.write_pictures(Path("labelled", name), colour, 3)
        tiny_encoders.write_pictures(Path("checked", name, "wednesday"), colour, 4)
        tiny_encoders.write_pictures(Path("shelf", f"{name}s"), colour, 2)
    tiny_encoders.write_pictures(Path("limes"), "lime", 3)
    unripe = Path("shelf/17.png")
    Image.new("RGB", (20, 16), "#40ff00").save(unripe)
    page = (ROOT / "docs/shop.md").read_text()
    Path("corrections.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.S)[1])

    answers = []
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        command(line.removeprefix("tgg "), *(as_flags(tiny) if " fit " in line else []))
        answers.append(tgg.load("shop").predict(unripe)[0])

    assert len(pd.read_csv("monday.csv")) == 9
    shelf = pd.read_csv("wednesday.csv", index_col="id").drop(unripe.name)
    assert list(shelf["prediction"] + "s") == [Path(key).parent.name for key in shelf.index]
    assert list(shelf["review"]) == list(shelf["probability"] < 0.8)
    for day in ("wednesday", "friday"):  # To an untrained encoder, the names are noise.
        assert json.loads(Path(day, "scores.json").read_text())["accuracy"] > 80
    assert answers[-4:] == ["lime", "lemon", "lemon", "lemon"]
    assert list(tgg.load("shop").classes_) == ["lemon", "orange", "apple", "lime"]

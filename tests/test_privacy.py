"""What copies rows from a private file is private too, and nothing else is made so."""

import os
import shutil
import stat
from pathlib import Path

import pytest

import tgg
from tests import tiny_encoders as tiny
from tests.commands import command
from tests.made_up import QUICK
from tgg.core.writing.files import cache_folder

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def others_may(folder):
    """The permissions that the group and others have on anything in the folder."""
    return {stat.S_IMODE(path.stat().st_mode) & 0o066 for path in Path(folder).rglob("*")}


@pytest.mark.parametrize(
    ("file", "folder", "expected"),
    [(0o644, 0o755, 0o044), (0o600, 0o755, 0), (0o644, 0o700, 0), (0o640, 0o755, 0o040)],
)
@pytest.mark.usefixtures("with_model")
def test_outputs_are_as_private_as_the_rows(file, folder, expected):
    Path("in").mkdir(folder)
    Path(shutil.copy("rows.csv", "in")).chmod(file)
    for name in ("answers.csv", "answers.xlsx", "answers.parquet"):
        command(f"predict model in/rows.csv --keep -o out/{name}")
    command("next model in/rows.csv -o out/next.csv")
    command("score model in/rows.csv -o out/scores")
    command("add model --examples in/rows.csv -o out/taught")
    command("add model --unlabelled in/rows.csv -o out/piled")
    command('remove out/taught "kind 1" -o out/smaller')
    labelling = tgg.Labelling("out/labelled", "in/rows.csv", params=QUICK)
    first, second, *_ = (row.key for group in labelling.next_round() for row in group.rows)
    labelling.answer({first: "one", second: "two"})
    labelling.learn()
    assert Path("out/labelled/model.json").exists()
    assert others_may("out") == {expected}


@pytest.mark.usefixtures("with_model")
def test_an_open_output_closes_when_private_rows_go_into_it():
    command("predict model rows.csv -o out/answers.csv")
    Path("rows.csv").chmod(0o600)
    command("predict model rows.csv -o out/answers.csv")
    assert others_may("out") == {0}


def test_one_private_photo_closes_the_model_and_the_sorted_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TGG_CACHE", "cache")
    Path("cache/encoded").mkdir(parents=True)
    for colour in ("red", "blue"):
        tiny.write_pictures(Path("photos", colour), colour, 3)
    Path("photos/red/0.png").chmod(0o600)
    tiny.write_joint(Path("encoder"))
    tgg.fit("photos", "out/model", params=QUICK, encoder="encoder")
    command("predict out/model photos --sort-into out/sorted")
    assert others_may("out") == others_may("cache") == {0}
    assert list(cache_folder("encoded").iterdir())

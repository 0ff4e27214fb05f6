"""What reruns `fetch` although DVC cannot see it."""

import shutil
from pathlib import Path

import pytest

from tests.tiny_encoders import COLOURS, write_joint, write_pictures
from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.settings import Settings
from tgg.core.writing.files import read_json
from tgg.project.watching import record_inputs

SETTINGS = Settings(dataset="custom", source="source").changed({"fetch.image_encoder": "./encoder"})


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Photos on a disk beside the source, and an encoder."""
    write_joint(tmp_path / "project/encoder")
    monkeypatch.chdir(tmp_path / "project")
    Path("source").mkdir()
    for colour in COLOURS[:3]:
        write_pictures(Path("disk", colour), colour, 2)


def link_classes():
    for colour in COLOURS[:3]:
        Path("source", colour).symlink_to(f"../disk/{colour}")


def list_photos():
    lines = [f"../{path.as_posix()},{path.parent.name}" for path in Path("disk").glob("*/*")]
    Path("source/samples.csv").write_text("\n".join(["path,label", *lines]))


def watched(settings=SETTINGS):
    record_inputs(settings)
    return layout.WATCHED.read_bytes()


@pytest.mark.parametrize("arrange", [link_classes, list_photos])
def test_each_change_to_an_unseen_photo_or_the_encoder_shows(arrange):
    arrange()
    states = [watched()]
    shutil.copy("disk/blue/0.png", "disk/red/0.png")
    states.append(watched())
    Path("disk/red/1.png").rename("disk/red/2.png")
    states.append(watched())
    write_joint(Path("encoder"), seed=1)
    states.append(watched())
    assert len(set(states)) == 4


@pytest.mark.parametrize("arrange", [link_classes, list_photos])
def test_a_copy_of_the_project_gets_the_same_bytes_even_without_the_encoder(
    arrange, tmp_path, monkeypatch
):
    arrange()
    first = watched()
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "copy", True, copy_function=shutil.copy))
    layout.WATCHED.unlink()
    assert watched() == first
    written = layout.WATCHED.stat().st_mtime_ns
    shutil.rmtree("encoder")
    assert (watched(), layout.WATCHED.stat().st_mtime_ns) == (first, written)


def test_only_what_a_source_uses_is_watched():
    shutil.copytree("disk", "source/images")
    watched()
    assert list(read_json(layout.WATCHED)) == ["encoders"]
    assert watched(Settings()) == b"{}\n"
    shutil.rmtree("source/images")
    Path("source/classes.csv").write_text("name,legs,wings\ncat,4,0\nhen,2,2")
    Path("source/samples.csv").write_text("label,x,y\ncat,1,2\nhen,3,1")
    assert watched() == b"{}\n"


@pytest.mark.parametrize(("name", "target"), [("red", "gone"), (".#notes", "gone"), ("a", "a")])
def test_a_broken_link_is_named(name, target):
    Path("source", name).symlink_to(target)
    with pytest.raises(TggError, match=f'"{name}". Mend or remove'):
        watched()

"""`tgg init` and `tgg run` put no file of the user's at risk."""

import re
import shutil
import subprocess

import pytest

import tgg
from tests.made_up import toy_classifier, toy_frames, write_custom
from tests.projects import shell
from tgg.cli import main
from tgg.heads.storage.model_file import write_model
from tgg.heads.storage.model_folder import ModelOutput


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    main(["init", str(folder := tmp_path_factory.mktemp("project"))])
    return folder


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    """The working directory is a new project, in which `tgg run` stops short of DVC."""
    monkeypatch.chdir(folder := shutil.copytree(original, tmp_path / "project"))
    monkeypatch.setattr("tgg.project.running.run_dvc", lambda _: subprocess.CompletedProcess([], 0))
    monkeypatch.setattr("tgg.project.report.page.write_report", lambda: None)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ["data/dataset/raw.csv", "data/model/weights.h5", "reports/tables/thesis.tex"],
        ["reports/report.html"],
        ["data/model/model.json"],
        ["data/test.parquet"],
        ["data/watched.json"],
        ["data/seeds/wheat.csv"],
        ["metrics/studies/trials.json"],
        ["library.yaml"],
    ],
)
def test_init_refuses_and_names_the_files_that_a_run_would_replace(names, tmp_path):
    for name in names:
        write(tmp_path / name)
    before = listing(tmp_path)
    with pytest.raises(SystemExit) as refusal:
        main(["init", str(tmp_path)])
    assert [name for name in names if name not in str(refusal.value)] == []
    assert listing(tmp_path) == before


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("data", "a source is only ever read"),
        ("data/dataset", "a source is only ever read"),
        ("reports", "a source is only ever read"),
        (".", "cannot lie inside its source"),
    ],
)
def test_init_refuses_a_source_that_it_would_write_in(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_custom(tmp_path / source, *toy_frames())
    before = listing(tmp_path)
    with pytest.raises(SystemExit, match=message):
        main(["init", ".", "--source", source])
    assert listing(tmp_path) == before


def test_init_overwrites_nothing_and_says_when_git_has_no_identity(tmp_path, monkeypatch, caplog):
    anonymous = write(tmp_path / "anonymous", "[user]\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(anonymous))
    project = write(tmp_path / "project/params.yaml").parent
    write(project / "data/raw.csv")
    main(["init", str(project)])
    assert (project / "params.yaml").read_text() == "mine"
    assert (project / ".dvc/config").exists()
    assert "params.yaml exists, and is left as it is" in caplog.text
    assert "git does not know who you are" in caplog.text
    with pytest.raises(SystemExit, match="no such file"):
        main(["init", str(tmp_path / "other"), "--source", str(tmp_path / "no")])
    assert not (tmp_path / "other").exists()


def test_run_refuses_files_put_where_a_stage_writes(project):
    write(project / "data/graph/sketch.svg")
    with pytest.raises(SystemExit, match=re.escape('"data/graph/sketch.svg"')):
        main(["run"])


def test_run_resumes_over_what_an_interrupted_stage_left(project):
    shell(project, "python", "-m", "tgg.stage", "stages.fetch", DVC_STAGE="fetch")
    assert (project / "data/test.parquet").exists()
    assert not (project / "dvc.lock").exists()
    main(["run"])
    write(project / "data/dataset/raw.csv")
    with pytest.raises(SystemExit, match=re.escape('where "data/dataset/raw.csv" lie')):
        main(["run"])


def test_run_refuses_to_replace_a_model_that_was_taught_more(project):
    write(project / ".dvc/tmp/tgg/export", "")
    write_model(ModelOutput(project / "data/model"), toy_classifier())
    main(["run"])
    model = tgg.load(project / "data/model")
    model.add_class("new", description=dict.fromkeys("abcdef", 0.5))
    model.save(project / "data/model")
    with pytest.raises(SystemExit, match=r"data/model: .* tgg add.* Move it"):
        main(["run"])

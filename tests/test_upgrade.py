"""A project that a release made keeps working, and keeps what its owner changed."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

import tgg
from tests.made_up import QUICKEST, toy_frames, write_custom
from tests.projects import (
    ROOT,
    commit,
    documented_method,
    edit,
    released_project,
    set_params,
    shell,
    stages_run,
)
from tgg.cli import main
from tgg.core.base.params_file import read_settings, read_yaml
from tgg.core.base.settings import Settings, flat
from tgg.project.template import PIPELINES, entries_of, installed_pipeline, stamp_text

RELEASED = set(read_yaml(ROOT / "tests/stored/layout-1/dvc.yaml.stored")["stages"])
OWN_STAGE = """\
  # Mine.
  copy:
    cmd: cp metrics/tgg.json copied.json
    deps: [metrics/tgg.json]
    outs: [copied.json]
plots:
"""
STALE = "warning: library.yaml is stale"
BASELINES = "studies/dvc.yaml:baselines"


@pytest.fixture(scope="module")
def old_run(tmp_path_factory):
    """After plain `dvc repro`, with the first release's dvc.yaml and params."""
    source = write_custom(tmp_path_factory.mktemp("source"), *toy_frames())
    folder = released_project(tmp_path_factory.mktemp("old project"), 1, ROOT / "tgg")
    known = flat(read_yaml(folder / "params.yaml"))
    quick = {name: value for name, value in QUICKEST.items() if name in known}
    set_params(folder, quick | {"dataset": "custom", "source": str(source), "lambda1": 0.25})
    set_params(folder, {"studies.seeds": 1}, "studies/params.yaml")
    edit(folder / "dvc.yaml", "plots:\n", OWN_STAGE)
    edit(folder / "dvc.yaml", "stages.words\n", "stages.words && echo my edit\n")
    said = shell(folder, "dvc", "repro")
    said += shell(folder, "dvc", "repro", BASELINES)
    commit(folder)
    return folder, said


@pytest.fixture(scope="module")
def upgraded(old_run, tmp_path_factory):
    folder = shutil.copytree(old_run[0], tmp_path_factory.mktemp("upgraded") / "project")
    return folder, shell(folder, "python", "-m", "tgg", "run")


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The working directory is an old project, in which `tgg run` stops short of DVC."""
    folder = released_project(tmp_path, 1, "/gone/tgg")
    monkeypatch.chdir(folder)
    monkeypatch.setattr("tgg.project.running.run_dvc", lambda _: subprocess.CompletedProcess([], 0))
    monkeypatch.setattr("tgg.project.report.page.write_report", lambda: None)
    return folder


def test_plain_dvc_runs_the_old_files_and_warns_of_the_stamp(old_run):
    folder, said = old_run
    assert stages_run(said) == {*RELEASED, "copy", "studies/dvc.yaml:seeds", BASELINES}
    assert said.count(STALE) == len(RELEASED) + 2
    assert json.loads((folder / "copied.json").read_text())["zsl"] > 50
    assert "ESZSL" in (folder / "metrics/studies/baselines.json").read_text()


@pytest.mark.parametrize("layout", [2, 3])
def test_a_later_project_runs_as_it_is_and_upgrades(layout, tmp_path, monkeypatch):
    folder = released_project(tmp_path / "project", layout)
    source = write_custom(tmp_path / "source", *toy_frames(split=False))
    set_params(folder, QUICKEST | {"dataset": "custom", "source": str(source)})
    assert stages_run(shell(folder, "dvc", "repro")) == RELEASED
    assert json.loads((folder / "metrics/tgg.json").read_text())["zsl"] > 50
    assert len(tgg.load(folder / "data/model").classes_) == 32
    monkeypatch.chdir(folder)
    monkeypatch.setattr("tgg.project.running.run_dvc", lambda _: subprocess.CompletedProcess([], 0))
    main(["run"])
    assert (folder / "library.yaml").read_text() == stamp_text()
    assert read_settings().train.steps == QUICKEST["train.steps"]
    assert (folder / "reports/report.html").exists()


def test_an_output_that_another_version_left_gets_the_remedy(old_run, tmp_path):
    folder = shutil.copytree(old_run[0], tmp_path / "project")
    (folder / "data/dataset/info.json").write_text("{}")
    said = shell(folder, "python", "-m", "tgg.stage", "stages.space", fails=True)
    assert "error: stages.space failed" in said
    assert said.rstrip().endswith("up to date with: tgg run")


def test_run_upgrades_says_so_and_reruns_the_stages(old_run, upgraded):
    folder, said = upgraded
    assert "Updated dvc.yaml, studies/dvc.yaml, params.yaml" in said
    assert stages_run(said) >= RELEASED
    assert STALE not in said
    assert "\nmy edit\n" in said
    for name in ("metrics/tgg.json", "copied.json"):
        assert (folder / name).read_bytes() == (old_run[0] / name).read_bytes()
    for name in [*PIPELINES, "library.yaml"]:
        assert "library.path" not in (text := (folder / name).read_text())
        assert str(ROOT) not in text
    again = shell(folder, "python", "-m", "tgg", "run")
    assert stages_run(again) == set()
    assert "Updated" not in again


def test_the_documented_method_joins_the_baselines_and_an_edit_reruns_them(upgraded, tmp_path):
    folder = shutil.copytree(upgraded[0], tmp_path / "project")
    (folder / "ridge.py").write_text(documented_method())
    edit(folder / "studies/params.yaml", "methods: []", 'methods: ["ridge:Ridge"]')
    assert BASELINES in stages_run(shell(folder, "dvc", "repro", BASELINES))
    saved = pd.read_parquet(folder / "data/study_predictions/baselines.parquet")
    assert {"ridge:Ridge", "ESZSL"} < set(saved["method"])
    assert stages_run(shell(folder, "dvc", "repro", BASELINES)) == {"studies/dvc.yaml:method_files"}
    edit(folder / "ridge.py", "return self\n", "return sefl\n")
    said = shell(folder, "dvc", "repro", BASELINES, fails=True)
    assert "error: ridge.py, line " in said
    assert shell(folder, "git", "check-ignore", "--no-index", "data/study_predictions/new.parquet")


def test_an_upgrade_gives_every_stage_what_a_new_project_has(old):
    edit(old / "dvc.yaml", "plots:\n", OWN_STAGE)
    main(["run"])
    assert OWN_STAGE in (old / "dvc.yaml").read_text()
    edit(old / "dvc.yaml", OWN_STAGE, "plots:\n")
    for name in PIPELINES:
        found, new = read_yaml(old / name)["stages"], installed_pipeline(name)["stages"]
        assert {key: set(entries_of(stage)) for key, stage in found.items()} == {
            key: set(entries_of(stage)) for key, stage in new.items()
        }
    assert read_yaml(old / "dvc.yaml")["stages"]["export"]["outs"] == [
        {"data/model": {"persist": True}}
    ]
    assert set(flat(read_yaml(old / "params.yaml"))) == set(flat(Settings().model_dump()))


@pytest.mark.parametrize("removed", [False, True])
def test_params_and_encoders_stay_as_they_were(old, removed):
    edit(old / "params.yaml", "lambda1: 0.5  #", "lambda1: 1e-3  # tuned;")
    before = (old / "params.yaml").read_text().splitlines()
    if removed:  # A param that is left out had the default of its time.
        before = [line for line in before if not line.startswith(("  image_enc", "  prompt"))]
        (old / "params.yaml").write_text("\n".join(before))
    main(["run"])
    lost = set(before) - set((old / "params.yaml").read_text().splitlines())
    assert lost == {"  patience: 5  # checks without gain before stopping"}
    settings = read_settings()
    assert settings.lambda1 == 0.001
    assert settings.fetch.image_encoder == "facebook/dinov2-small"
    assert settings.fetch.prompt == "a photo of a NAME"


def test_edits_to_our_stages_outlive_two_upgrades(old):
    pipeline = (old / "dvc.yaml").read_text()
    export = pipeline[pipeline.index("  export:") : pipeline.index("plots:")]
    edit(old / "dvc.yaml", export, export.replace("export:", "ship:").replace("python", "true"))
    edit(old / "dvc.yaml", "    - ${words.source}\n", "    - notes.txt  # mine\n")
    (old / "data/model").mkdir()
    (old / "data/model/weights.h5").write_text("written by ship")
    main(["run"])
    once = (old / "dvc.yaml").read_text()
    edit(old / "library.yaml", "sha256: ", "sha256: older")
    main(["run"])
    assert (old / "dvc.yaml").read_text() == once
    assert "    - notes.txt  # mine\n" in once
    stages = read_yaml(old / "dvc.yaml")["stages"]
    assert "export" not in stages
    assert "${words.source}" not in stages["words"]["deps"]
    assert stages["ship"]["deps"][-1] == "library.yaml"


@pytest.mark.parametrize(
    ("file", "stage", "message"),
    [
        (
            "dvc.yaml",
            "mine: {cmd: 'ls ${library.path}'}",
            r'"mine" uses \$\{library.path\}.*Remove',
        ),
        ("dvc.yaml", "mine: {cmd: ls, outs: [data/instance_graph.json]}", "another name"),
        ("dvc.yaml", "mine:", '"mine" has no cmd'),
        ("studies/dvc.yaml", "learning_curve: {cmd: ls}", '"learning_curve" of its own. Rename'),
    ],
)
def test_what_cannot_be_kept_is_named_and_nothing_changes(old, file, stage, message):
    edit(old / file, "stages:\n", f"stages:\n  {stage}\n")
    commit(old)
    with pytest.raises(SystemExit, match=f"{file}: .*{message}"):
        main(["run"])
    assert shell(old, "git", "status", "--short") == ""

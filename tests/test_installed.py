"""From a wheel, outside the checkout, with no environment active and spaces in the paths."""

import os
import shutil
import site
import sys
import sysconfig

import pandas as pd
import pytest

import tgg
from tests.made_up import QUICKEST
from tests.projects import ROOT, commit, edit, set_params, shell, stages_run
from tests.tiny_encoders import write_encoders, write_photos, write_pictures

BARE_PATH = os.pathsep.join([os.path.dirname(shutil.which("git")), os.defpath])  # noqa: PTH120
WALK = [
    "tgg run",
    "tgg predict data/model ../new-photos --classes red green blue -o predictions.csv",
    "tgg add data/model zebra -o my-model",
    "tgg add my-model otter --examples ../otters -o my-model",
]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new environment with the wheel in it, which borrows this one's other packages."""
    folder = tmp_path_factory.mktemp("my tools")
    shell(ROOT, "python", "-m", "build", "--no-isolation", "--outdir", folder)
    shell(folder, sys.executable, "-m", "venv", "--without-pip", "env")
    install = ["install", "--no-deps", "--no-index", *folder.glob("*.whl")]
    shell(folder, "python", "-m", "pip", "--python", "env/bin/python", *install)
    packages = folder / sysconfig.get_path("purelib", vars={"base": "env"})
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "env/bin", packages


@pytest.fixture(scope="module")
def walked(environment, tmp_path_factory):
    """A project after the walk from photos to predictions, and all that the commands said."""
    home = tmp_path_factory.mktemp("my work")
    write_photos(home / "photos")
    write_pictures(home / "new-photos", "blue", 3)
    write_pictures(home / "otters", "brown", 3)
    photos = {path: path.read_bytes() for path in (home / "photos").rglob("*.*")}
    said = installed(environment, home, "tgg init my-project --source photos")
    set_params(folder := home / "my-project", QUICKEST | write_encoders(home))
    said += "".join(installed(environment, folder, line) for line in WALK)
    assert {path: path.read_bytes() for path in (home / "photos").rglob("*.*")} == photos
    return folder, said


def installed(environment, folder, line, fails=False):
    scripts = environment[0]
    return shell(
        folder, "sh", "-c", f'"{scripts}"/{line}', fails=fails, PATH=BARE_PATH, PYTHONPATH=""
    )


def test_the_walk_from_photos_to_predictions(walked):
    folder, said = walked
    assert f"Report: {folder / 'reports/report.html'}" in said
    assert f"Model:  {folder / 'data/model'}" in said
    assert "Chance would score 25.0%" in said
    assert list(pd.read_csv(folder / "predictions.csv")["prediction"]) == ["blue"] * 3
    model, otters = tgg.load(folder / "my-model"), folder.parent / "otters"
    assert list(model.classes_[-4:]) == ["gray", "black", "zebra", "otter"]
    assert list(model.predict(otters, "unseen")) == ["otter"] * 3
    # The classes that were held out for scoring are seen in the exported model.
    assert (model.predict_proba(otters, "unseen")[0] > 0).sum() <= 4
    assert not list(folder.rglob("*.py"))


def test_another_environment_at_another_path_pulls_and_runs_nothing(walked, environment, tmp_path):
    project = shutil.copytree(walked[0], tmp_path / "project")
    shell(project, "dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    commit(project)
    shell(project, "git", "grep", "--fixed-strings", environment[1], fails=True)
    shell(project, "dvc", "push")
    shell(tmp_path, "git", "clone", project, clone := tmp_path / "elsewhere/clone")
    shell(clone, "dvc", "pull")
    assert stages_run(shell(clone, "dvc", "repro")) == set()
    # The wheel wrote the stamp, and the checkout finds it to be its own.
    said = shell(clone, "python", "-m", "tgg", "run")
    assert stages_run(said) == set()
    assert shell(clone, "git", "status", "--short") == ""


def test_plain_dvc_reruns_what_an_upgrade_changed_and_nothing_else(walked, environment, tmp_path):
    project = shutil.copytree(walked[0], tmp_path / "project")

    def repro():
        path = f"{environment[0]}{os.pathsep}{BARE_PATH}"
        return shell(project, "python", "-m", "dvc", "repro", PATH=path, PYTHONPATH="")

    edit(environment[1] / "tgg/__init__.py", '__version__ = "', '__version__ = "1')
    edit(environment[1] / "tgg/paper/srg/solver.py", "\nimport ", "\n# Upgraded.\nimport ")
    said = repro()
    assert (stages_run(said), "stale" in said) == ({"reconstruct", "srg"}, False)
    assert stages_run(repro()) == set()

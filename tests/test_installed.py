"""From a wheel, outside the checkout, with no environment active and spaces in the paths."""

import os
import re
import shutil
import site
import sys
import sysconfig

import pandas as pd
import pytest

import tgg
from tests.made_up import QUICK
from tests.projects import ROOT, set_params, shell, stages_run
from tests.tiny_encoders import write_encoders, write_photos, write_pictures

BARE_PATH = os.pathsep.join([os.path.dirname(shutil.which("git")), os.defpath])  # noqa: PTH120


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


def test_the_readmes_walk_from_photos_to_predictions(environment, tmp_path):
    scripts, packages = environment
    home = tmp_path / "my work"
    write_photos(home / "photos")
    write_pictures(home / "new-photos", "blue", 3)
    write_pictures(home / "otters", "brown", 3)
    before = {path: path.read_bytes() for path in (home / "photos").rglob("*.*")}
    walk = (
        (ROOT / "README.md").read_text().split("## From photos to predictions")[1].split("\n## ")[0]
    )
    lines = "".join(re.findall(r"```sh\n(.*?)```", walk, re.S)).splitlines()
    folder, said = home, ""
    for line in (line for line in lines if line.startswith(("tgg ", "cd "))):
        if line.startswith("cd "):
            folder = folder / line.split()[1]
            set_params(folder, QUICK | write_encoders(tmp_path))
        else:
            said += shell(folder, "sh", "-c", f'"{scripts}"/{line}', PATH=BARE_PATH)
    assert f"Report: {folder / 'reports/report.html'}" in said
    assert f"Model:  {folder / 'data/model'}" in said
    assert "Chance would score 25.0%" in said
    assert list(pd.read_csv(folder / "predictions.csv")["prediction"]) == ["blue"] * 3
    model = tgg.load(folder / "my-model")
    assert list(model.classes_[-4:]) == ["gray", "black", "zebra", "otter"]
    assert list(model.predict(home / "otters", "unseen")) == ["otter"] * 3
    # The classes that were held out for scoring are seen in the exported model.
    assert (model.predict_proba(home / "otters", "unseen")[0] > 0).sum() <= 4
    assert {path: path.read_bytes() for path in (home / "photos").rglob("*.*")} == before
    assert not list(folder.rglob("*.py"))

    def status():
        return shell(folder, scripts / "python", "-m", "dvc", "status", PATH=BARE_PATH)

    assert stages_run(shell(folder, scripts / "tgg", "run", PATH=BARE_PATH)) == set()
    assert "fetch:" not in status()
    version = packages / "tgg/__init__.py"
    version.write_text(version.read_text().replace('__version__ = "', '__version__ = "1'))
    assert {"fetch:", "train:"} <= set(status().split())

"""The pipeline's files agree with the code, and the docs with both."""

import importlib.util
import re
import shlex
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from studies.ablations import PARTS
from tests.projects import ROOT
from tgg.cli.parser import _parser
from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import check_sources, read_settings, read_yaml
from tgg.core.base.settings import Settings, StudyParams
from tgg.project.presets import PAPER
from tgg.project.template import entries_of
from tgg.project.yaml_text import params_text

STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
del STAGES["watch"]  # It runs every time, and so needs no deps.
STUDIES = read_yaml(ROOT / "studies/dvc.yaml")["stages"]


@pytest.fixture(scope="module")
def imports():
    packages = ("tgg", "stages", "studies")
    return grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)


@pytest.mark.parametrize("name", [*STAGES, *STUDIES])
def test_a_stages_deps_cover_its_imports(name, imports):
    stage = (STAGES | STUDIES)[name]
    script = stage["cmd"].split()[-1]
    modules = imports.find_upstream_modules(script) | {script, "tgg"}
    # A package's __init__.py is only its docstring.
    modules -= {name for name in modules if imports.find_children(name)} - {"tgg", "stages"}
    paths = [Path(importlib.util.find_spec(m).origin).relative_to(ROOT) for m in modules]
    assert [p for p in paths if not any(map(p.is_relative_to, stage["deps"]))] == []
    packages = [dep for dep in stage["deps"] if dep.startswith("tgg/")]
    assert [dep for dep in packages if not any(p.is_relative_to(dep) for p in paths)] == []


@pytest.mark.parametrize(
    ("rows", "readers"), [("TEST", {"evaluate", "srg"}), ("HELD_OUT", {"export"})]
)
def test_no_stage_that_fits_touches_test_or_held_out_rows(rows, readers):
    path = getattr(layout, rows)
    assert {n for n, s in STAGES.items() if any(map(path.is_relative_to, s["deps"]))} == readers
    users = {
        file.relative_to(ROOT).as_posix()
        for folder in ("stages", "tgg")
        for file in (ROOT / folder).rglob("*.py")
        if re.search(rf"layout\.{rows}\b", file.read_text())
    }
    assert users == {f"stages/{name}.py" for name in {"fetch", *readers}}


def test_what_has_seen_test_rows_reaches_only_export():
    scored = {out for name in ("evaluate", "srg", "export") for out in outputs(STAGES[name])}
    assert {name for name, stage in STAGES.items() if scored & set(stage["deps"])} == {"export"}
    assert "metrics/tgg.json" in STAGES["export"]["deps"]  # So it runs after the scoring.


def outputs(stage):
    return entries_of({key: stage.get(key) for key in ("outs", "metrics")})


@pytest.mark.parametrize(
    ("name", "kind"), [("params.yaml", Settings), ("studies/params.yaml", StudyParams)]
)
def test_the_params_files_are_generated_from_the_settings(name, kind):
    """If this fails, write `params_text` of the defaults to the file."""
    # Top-level values may differ: `dvc exp run -S` leaves its overrides in the file.
    top = {key: value for key, value in read_yaml(ROOT / name).items() if type(value) is not dict}
    found, expected = (ROOT / name).read_text(), params_text(kind(**top))
    assert [" ".join(line.split()) for line in found.splitlines()] == [
        " ".join(line.split()) for line in expected.splitlines()
    ]
    assert kind(**read_yaml(ROOT / name)) == kind(**top)
    assert "# None" not in expected


def test_every_param_reruns_some_stage():
    used = {name.split(".")[0] for stage in STAGES.values() for name in stage.get("params", [])}
    assert used == set(Settings.model_fields)


def test_a_retired_param_is_passed_over(caplog):
    assert Settings().changed({"train.patience": 5}) == Settings()
    assert not caplog.records  # Every earlier params.yaml has the old default.
    assert Settings().changed({"train.patience": 3}) == Settings()
    assert "train.patience is no longer a param" in caplog.text


def test_links_between_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.+)", path.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_docs_commands_are_ones_that_tgg_takes():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        code = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).replace("\\\n", "")
        for command in re.findall(r"^tgg ([^#|>&\n]+)", code, re.M):
            assert _parser().parse_args(shlex.split(command))


def test_every_ablation_changes_a_real_param():
    assert all(Settings().changed(changes) != Settings() for changes in [*PARTS.values(), PAPER])


def test_light_stages_and_the_help_do_not_import_torch():
    light = ["fetch", "words", "space", "reconstruct", "srg", "graph", "dummies", "export"]
    code = (
        "import sys, tgg.cli.parser, stages.watch; assert 'numpy' not in sys.modules\n"
        f"import {', '.join('stages.' + name for name in light)}; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lamda1: 0.3", 'no param "lamda1". Did you mean "lambda1"'),
        ("train: {stesp: 3}", 'no param "train.stesp". Did you mean "train.steps"'),
        ("lambda1: -1", "lambda1 is -1. It should be greater than or equal to 0"),
        ("lambda1: high", "lambda1 is 'high'. It should be a valid number"),
        ("lambda1: .nan", "lambda1 is nan"),
        ("seed: true", "seed is True"),
        ("shots: 3", "shots is 3. It should be a list"),
        ("shots: [0]", "shots is 0"),
        ("device: tpu", "auto, cpu, cuda"),
        ("graph: {kind: wordnet}", "'attributes', 'conceptnet' or 'srg'"),
        ("train: {mu: 1}", "train.mu is 1"),
        ("seed: 0\nseed: [1", "params.yaml, line 2"),
        ("source: nowhere", 'source is "nowhere", which does not exist'),
    ],
)
def test_a_bad_param_is_named(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(TggError, match=re.escape(message)):
        check_sources(read_settings())


def test_params_are_read_as_dvc_reads_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "params.yaml").write_text("lambda1: 1e-3\nlambda2: 1")
    assert (read_settings().lambda1, read_settings().lambda2) == (0.001, 1.0)

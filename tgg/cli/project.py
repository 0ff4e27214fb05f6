"""The commands that make and run a project: a git and DVC folder using the installed library."""

import hashlib
import io
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tgg.base import layout
from tgg.base.errors import TggError, warn
from tgg.base.files import write_text
from tgg.base.params_file import check_sources, read_settings, read_yaml
from tgg.base.settings import NO_SOURCE
from tgg.base.template_root import LIBRARY, TEMPLATE

STAMP = "library.yaml"
COPIED = [".dvcignore", ".gitattributes", "data/no-source.txt", "studies/params.yaml"]
PIPELINES = ["dvc.yaml", "studies/dvc.yaml"]


def init(options: Namespace) -> None:
    folder: Path = options.folder.resolve()
    if not shutil.which("git"):
        raise TggError("git is not installed, and DVC needs it. Install git.")
    files = {name: (TEMPLATE / name).read_text(encoding="utf-8") for name in COPIED}
    files |= {name: _installed_pipeline(name) for name in PIPELINES}
    files["params.yaml"] = _params(folder, options.source, options.dataset)
    files[".gitignore"] = f"/{layout.REPORTS}/\n/{layout.SEEDS.as_posix()}/\n/dvc_plots/\n"
    files[STAMP] = _stamp()
    made = []
    for name, text in files.items():
        if os.path.lexists(folder / name):
            warn(f"{folder / name} exists, and is left as it is.")
        else:
            write_text(folder / name, text)
            made.append(name)
    if not (folder / ".git").exists():
        _must(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        _must(folder, sys.executable, "-m", "dvc", "init", "--quiet")
        _must(folder, sys.executable, "-m", "dvc", "config", "core.analytics", "false")
        made += [".dvc/config", ".dvc/.gitignore"]
    if made:
        _must(folder, "git", "add", "--force", "--", *made)
        _try(folder, "git", "commit", "--message", "Create the project", "--", *made)
    _check_git(folder)
    print(f"Created {folder}. Next:\n\n    cd {shlex.quote(str(options.folder))}\n    tgg run")


def run(options: Namespace) -> None:
    check_sources(read_settings())
    if Path(STAMP).exists():
        write_text(Path(STAMP), _stamp())
    _check_git(Path.cwd())
    with tempfile.TemporaryDirectory() as spare:
        # Stages call `python`, which must be this one even if its environment is not active.
        scripts = Path(sys.executable).parent
        if not shutil.which("python", path=scripts):
            (scripts := Path(spare)).joinpath("python").symlink_to(sys.executable)
        environment = os.environ | {"PATH": f"{scripts}{os.pathsep}{os.environ.get('PATH', '')}"}
        targets = PIPELINES if options.studies else PIPELINES[:1]
        command = [sys.executable, "-m", "dvc", "repro", *targets]
        if status := subprocess.run(command, env=environment, check=False).returncode:
            sys.exit(status)
    from tgg.report.page import report

    print()
    report(options)
    print(f"Model:  {layout.MODEL.resolve()}")


def _stamp() -> str:
    """Stages depend on this, and on the library's version, so that an upgrade reruns them."""
    code = hashlib.sha256()
    for folder in (LIBRARY, TEMPLATE / "stages", TEMPLATE / "studies"):
        for path in sorted(folder.rglob("*.py")):
            code.update(path.read_bytes())
    content = {"library": {"path": LIBRARY.as_posix(), "sha256": code.hexdigest()}}
    return "# Kept up to date by `tgg run`.\n" + _dump(content)


def _installed_pipeline(name: str) -> str:
    """A dvc.yaml whose stages run from the installed package, and depend on it."""
    pipeline = read_yaml(TEMPLATE / name)
    stamp = "../" * name.count("/") + STAMP
    for stage in pipeline["stages"].values():
        stage["cmd"] = stage["cmd"].replace("python -m ", "python -m tgg.stage ")
        inputs = [d for d in stage["deps"] if d.split("/")[0] not in ("tgg", "stages", "studies")]
        stage["deps"] = [*inputs, STAMP, "${library.path}/__init__.py"]
    return _dump({"vars": [*pipeline.pop("vars", []), stamp]} | pipeline)


def _params(folder: Path, source: Path | None, dataset: str | None) -> str:
    params = YAML().load(TEMPLATE / "params.yaml")
    params["source"] = NO_SOURCE  # A clone's own file may hold an experiment's override.
    if source is not None:
        source = source.resolve()
        if not source.exists():
            raise TggError(f"{source}: there is no such file or folder. Check --source.")
        if folder.is_relative_to(source):
            raise TggError(
                f"{folder}: a project cannot lie inside its source, which is only ever read. "
                "Choose a folder beside it."
            )
        params["source"] = source.as_posix()
        dataset = dataset or _recognise(source)
    params["dataset"] = dataset or "digits"
    return _dump(params)


def _recognise(source: Path) -> str:
    from tgg.readers.custom import CLASS_FILES, find_one
    from tgg.readers.xlsa_source import data_sets_in

    if source.is_dir() and find_one(source, CLASS_FILES):
        return "custom"
    found = data_sets_in(source)
    if len(found) > 1:
        raise TggError(f"{source}: it holds {', '.join(found)}. Choose one with --dataset.")
    if not found:
        raise TggError(
            f"{source}: there is no classes.csv here, and no .mat file. "
            "Add a classes.csv with a name column, which lists your classes."
        )
    return found[0]


def _check_git(folder: Path) -> None:
    if not shutil.which("git"):
        return
    if _try(folder, "git", "var", "GIT_AUTHOR_IDENT").returncode:
        warn(
            "git does not know who you are, so `dvc exp` will not work. Set user.name and "
            "user.email with `git config --global`, then commit."
        )
    elif _try(folder, "git", "rev-parse", "HEAD").returncode:
        warn("there is no git commit yet, so `dvc exp` will not work. Commit the project first.")


def _dump(content: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 4_096
    yaml.dump(content, text)
    return text.getvalue()


def _try(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, check=False
    )


def _must(folder: Path, *command: str) -> None:
    if (result := _try(folder, *command)).returncode:
        raise TggError(f"{folder}: `{shlex.join(command)}` failed: {result.stderr.strip()}")

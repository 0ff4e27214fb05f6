"""Finished runs, read from git and from DVC's cache. Nothing is run, fetched or checked out."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.scm import resolve_rev
from ruamel.yaml import YAML

from tgg.core.base import layout
from tgg.core.base.errors import TggError, did_you_mean, warn
from tgg.core.base.settings import RETIRED_PARAMS, flat
from tgg.core.data.scores import Metrics
from tgg.core.writing.spreadsheet import as_text
from tgg.project.commands import try_command
from tgg.project.studies.outcome import Outcome, TrueLabels

WORKSPACE = "workspace"
CODE_FOLDERS = (Path("tgg"), Path("stages"), layout.STAMP, layout.CODE)


@dataclass(frozen=True)
class Run:
    """One finished experiment or commit.

    `params` are those that the stages ran with, and `code` and `data` the digests of what they
    read. `outcome` is None where the predictions are not in the cache.
    """

    name: str
    seed: int
    params: dict[str, Any]
    code: frozenset[str]
    data: frozenset[str]
    loss_files: dict[str, str]
    label: str
    metrics: Metrics
    outcome: Outcome | None


def read_runs(names: Sequence[str]) -> list[Run]:
    """Read the named runs or, with no names, the experiments on this commit, oldest first."""
    try:
        repo = Repo()
    except DvcException:
        raise TggError(
            f"{Path.cwd()} is not in a DVC project. Change to one, or make one with: tgg init DIR"
        ) from None
    with repo:
        here = experiments_here()
        if not names and not here:
            raise TggError(
                "there are no experiments on this commit. Run some with dvc exp run, or name "
                "commits to compare."
            )
        commits = {name: _commit(repo, name, here) for name in names} or here
        found = [_read_run(repo, name, commit, bool(names)) for name, commit in commits.items()]
    if not (runs := list(filter(None, found))):
        raise TggError("no experiment on this commit has finished. Run one with dvc exp run.")
    return runs


def experiments_here() -> dict[str, str]:
    """The commit of each experiment on this one, by name, oldest first."""
    head = try_command(Path(), "git", "rev-parse", "HEAD").stdout.strip()
    form = ["--sort=committerdate", "--format=%(refname:lstrip=4) %(objectname)"]
    found = try_command(Path(), "git", "for-each-ref", *form, f"refs/exps/{head[:2]}/{head[2:]}")
    return {line.split()[0]: line.split()[1] for line in found.stdout.splitlines()}


def _commit(repo: Repo, name: str, here: dict[str, str]) -> str:
    try:
        return here.get(name) or (name if name == WORKSPACE else resolve_rev(repo.scm, name))
    except DvcException:
        hint = did_you_mean(name, here) or " dvc exp list --all-commits shows the experiments."
        raise TggError(f'there is no one experiment or commit called "{name}".{hint}') from None


def _text(commit: str, path: Path) -> str:
    if commit == WORKSPACE:
        return path.read_text(encoding="utf-8") if path.exists() else ""
    return try_command(Path(), "git", "show", f"{commit}:./{path.as_posix()}").stdout


def _read_run(repo: Repo, name: str, commit: str, was_named: bool) -> Run | None:
    stages = (YAML(typ="safe").load(_text(commit, Path("dvc.lock"))) or {}).get("stages", {})
    if "evaluate" not in stages or not (metrics := _text(commit, layout.TGG_METRICS)):
        problem = f'"{name}" has no finished run: dvc.lock or {layout.TGG_METRICS} is missing there'
        if was_named:
            raise TggError(f"{problem}. Leave it out, or run it with dvc exp run.")
        warn(f"{problem}, so it is left out.")
        return None
    if "several" in json.loads(metrics):
        raise TggError(
            f'"{name}" has several labels a row, to which tgg compare does not apply. Use dvc exp '
            "show, or dvc metrics diff."
        )
    params: dict[str, Any] = {}
    inputs: dict[str, str] = {}
    outputs: dict[str, str] = {}
    for stage in stages.values():
        params |= flat(stage.get("params", {}).get("params.yaml", {}))
        inputs |= {entry["path"]: entry.get("md5") for entry in stage.get("deps", [])}
        outputs |= {entry["path"]: entry.get("md5") for entry in stage.get("outs", [])}

    def cached(path: Path) -> Path | None:
        found = Path(repo.cache.local.oid_to_path(outputs.get(path.as_posix()) or "none"))
        return found if found.is_file() else None

    code = {path for path in inputs if any(map(Path(path).is_relative_to, CODE_FOLDERS))}
    predictions, classes = cached(layout.PREDICTIONS), cached(layout.PER_CLASS)
    return Run(
        name,
        params.pop("seed", 0),
        {key: value for key, value in params.items() if key not in RETIRED_PARAMS},
        frozenset(inputs[path] for path in code),
        frozenset(inputs[path] for path in inputs.keys() - code - outputs.keys()),
        json.loads(_text(commit, layout.LOSS_FILES) or "{}"),
        str(params.get("dataset")),
        json.loads(metrics),
        _outcome(predictions, classes) if predictions and classes else None,
    )


def _outcome(predictions: Path, classes: Path) -> Outcome:
    rows = pd.read_parquet(predictions)
    rows = rows.iloc[np.argsort(rows["id"].astype(str).to_numpy(), kind="stable")]
    names = pd.Index(sorted(set(rows["label"])))
    kinds = pd.read_csv(classes, dtype=str, keep_default_na=False).set_index("class")["kind"]
    seen = np.array([kinds[as_text(name)] == "seen" for name in names], bool)
    labels, zsl, gzsl = (names.get_indexer(rows[column]) for column in ("label", "zsl", "gzsl"))
    return Outcome(
        TrueLabels(list(names), seen, rows["id"].astype(str).to_numpy(), labels), zsl, gzsl
    )

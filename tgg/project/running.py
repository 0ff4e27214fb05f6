"""`tgg run`: check the project, bring it up to date, run the pipeline and write the report."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tgg.base import layout
from tgg.base.errors import TggError
from tgg.base.params_file import check_sources, read_settings, read_yaml
from tgg.base.settings import NO_SOURCE
from tgg.project.commands import check_git, dvc_repro
from tgg.project.outputs import check_outputs
from tgg.project.template import PIPELINES, installed_pipeline, read_stamp, stages_in
from tgg.project.upgrade import apply_upgrade, upgraded_files
from tgg.project.watching import record_inputs


def run_project(studies: bool = False) -> None:
    """Run the project in the working directory."""
    settings = read_settings()
    check_sources(settings)
    stamp = read_stamp(Path())
    upgrade = upgraded_files(stamp) if stamp else {}
    targets = PIPELINES if studies else PIPELINES[:1]
    sources = [Path(path) for path in (settings.source, settings.words.source) if path != NO_SOURCE]
    check_outputs(Path(), {name: _our_stages(name, upgrade) for name in targets}, sources)
    apply_upgrade(upgrade)
    record_inputs(read_settings())
    check_git(Path.cwd())
    if dvc_repro(targets):
        raise TggError("the pipeline stopped at the message above. Finished stages are kept.")
    from tgg.report.page import write_report  # Here, because it takes a second to import.

    print()
    write_report()
    print(f"Model:  {layout.MODEL.resolve()}")


def _our_stages(name: str, upgrade: dict[Path, str]) -> dict[str, Any]:
    """Those of tgg's stages that the project's owner has not removed."""
    path = Path(name)
    if not path.is_file():
        raise TggError(f"{name}: it is missing. Restore it from git, or with: tgg init .")
    theirs = YAML(typ="safe", pure=True).load(upgrade[path]) if path in upgrade else read_yaml(path)
    kept = stages_in(name, theirs)
    return {"stages": {k: s for k, s in installed_pipeline(name)["stages"].items() if k in kept}}

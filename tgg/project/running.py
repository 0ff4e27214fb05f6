"""`tgg run`: check the project, bring it up to date, run the pipeline and write the report."""

from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import check_sources, read_settings
from tgg.project.commands import check_git, dvc_repro
from tgg.project.outputs import check_project
from tgg.project.template import PIPELINES, read_stamp
from tgg.project.upgrade import apply_upgrade, upgraded_files


def run_project(studies: bool = False) -> None:
    """Run the project in the working directory."""
    settings = read_settings()
    check_sources(settings)
    stamp = read_stamp(Path())
    upgrade = upgraded_files(stamp) if stamp else {}
    targets = PIPELINES if studies else PIPELINES[:1]
    if lacking := [name for name in targets if not Path(name).is_file()]:
        raise TggError(f"{lacking[0]}: it is missing. Restore it from git, or with: tgg init .")
    check_project(settings, upgrade)
    apply_upgrade(upgrade)
    check_git(Path.cwd())
    if dvc_repro(targets):
        raise TggError("the pipeline stopped at the message above. Finished stages are kept.")
    from tgg.project.report.page import write_report  # Here, because it takes a second to import.

    print()
    write_report()
    print(f"Model:  {layout.MODEL.resolve()}")

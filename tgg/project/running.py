"""`tgg run`: check the project, bring it up to date, run the pipeline and write the report."""

from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import TggError
from tgg.core.base.params_file import check_sources, read_settings
from tgg.core.base.settings import Settings
from tgg.project.commands import check_git, run_dvc
from tgg.project.outputs import check_project
from tgg.project.released import warn_of_rescaled_lambda
from tgg.project.template import PIPELINES, read_stamp
from tgg.project.upgrade import apply_upgrade, upgraded_files


def run_project(studies: bool = False) -> None:
    """Run the project in the working directory."""
    settings = read_settings()
    check_sources(settings)
    targets = PIPELINES if studies else PIPELINES[:1]
    if lacking := [name for name in targets if not Path(name).is_file()]:
        raise TggError(f"{lacking[0]}: it is missing. Restore it from git, or with: tgg init .")
    bring_up_to_date(settings)
    check_git(Path.cwd())
    if run_dvc(["repro", *targets]).returncode:
        raise TggError("the pipeline stopped at the message above. Finished stages are kept.")
    from tgg.project.report.page import write_report  # Here, because it takes a second to import.

    print()
    write_report()
    print(f"Model:  {layout.MODEL.resolve()}")


def bring_up_to_date(settings: Settings) -> None:
    stamp = read_stamp(Path())
    upgrade = upgraded_files(stamp) if stamp else {}
    check_project(settings, upgrade)
    apply_upgrade(upgrade)
    if stamp and upgrade:
        warn_of_rescaled_lambda(stamp, settings)

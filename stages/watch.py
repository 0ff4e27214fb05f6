"""Runs first, every time: guard the user's files, and note the inputs that DVC cannot see."""

from stages import run
from tgg.core.base import layout
from tgg.core.base.params_file import check_sources
from tgg.core.base.settings import Settings
from tgg.project.outputs import check_project
from tgg.project.watching import record_code, record_inputs, record_losses


def main(settings: Settings) -> None:
    check_sources(settings)
    check_project(settings)
    record_inputs(settings)
    record_losses(settings)
    if layout.STAMP.exists():  # In a clone, the stages depend on the code itself.
        record_code()


if __name__ == "__main__":
    run(main)

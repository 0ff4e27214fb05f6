"""Record the code of the users' methods, which DVC cannot find from a param's value."""

from stages import run
from tgg.core.base import layout
from tgg.core.base.params_file import read_study_settings
from tgg.core.base.settings import Settings
from tgg.core.writing.files import write_json
from tgg.project.studies.method_loading import method_digests


def main(_: Settings) -> None:
    write_json(layout.METHOD_FILES, method_digests(read_study_settings().methods))


if __name__ == "__main__":
    run(main)

"""What the stages read that DVC cannot see, written to files that they depend on."""

from contextlib import suppress
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.params_file import check_links
from tgg.core.base.settings import NO_SOURCE, Settings
from tgg.core.writing.files import read_json, write_json, write_text
from tgg.project.template import code_digests


def record_inputs(settings: Settings) -> None:
    """The file holds no path and no time, so every copy of a project gets the same bytes."""
    before, watched = None, {}
    with suppress(OSError, ValueError):
        before = read_json(layout.WATCHED)
    check_links(Path(settings.source))
    if settings.dataset.strip().lower() == "custom" and settings.source != NO_SOURCE:
        from tgg.project.unseen import unseen_inputs  # The readers take a second to import.

        watched = unseen_inputs(settings, before)
    if watched != before:
        write_json(layout.WATCHED, watched)


def record_code() -> None:
    for script, digest in code_digests().items():
        write_text(layout.CODE / script, digest + "\n")

"""What the stages read that DVC cannot see, written to files that they depend on."""

from contextlib import suppress
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.params_file import check_links
from tgg.core.base.settings import NO_SOURCE, Settings
from tgg.core.base.user_code import files_of
from tgg.core.writing.files import file_digest, read_json, write_json
from tgg.project.template import code_digests


def record_inputs(settings: Settings) -> None:
    """Write data/watched.json. It holds no path or time, so every copy gets the same bytes."""
    before, watched = None, {}
    with suppress(OSError, ValueError):
        before = read_json(layout.WATCHED)
    check_links(Path(settings.source))
    if settings.dataset.strip().lower() == "custom" and settings.source != NO_SOURCE:
        from tgg.project.external import external_inputs  # The readers take a second to import.

        watched = external_inputs(settings, before)
    if watched != before:
        write_json(layout.WATCHED, watched)


def record_losses(settings: Settings) -> None:
    """Write the digests of the user's losses' files, on which `train` depends."""
    files = files_of(loss.code(name) for name, loss in settings.train.losses.items())
    write_json(layout.LOSS_FILES, {name: file_digest(file) for name, file in files.items()})


def record_code() -> None:
    """Write the digest of each stage's code. Every run does, so the writes need not be atomic."""
    layout.CODE.mkdir(parents=True, exist_ok=True)
    for script, digest in code_digests().items():
        (layout.CODE / script).write_bytes(f"{digest}\n".encode())

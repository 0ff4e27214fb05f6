"""What `fetch` reads that DVC cannot see, written to a file that it depends on."""

from tgg.base import layout
from tgg.base.files import write_json
from tgg.base.settings import Settings


def record_inputs(settings: Settings) -> None:
    if not layout.WATCHED.exists():
        write_json(layout.WATCHED, {})

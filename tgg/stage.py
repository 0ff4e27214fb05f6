"""`python -m tgg.stage stages.NAME`: how a project made by `tgg init` runs an installed stage."""

import runpy
import sys
from pathlib import Path

from tgg.core.base import layout
from tgg.core.base.errors import plain_errors, warn
from tgg.project.template import given_entries, read_stamp

REMEDY = "Bring the project up to date with: tgg run"

if __name__ == "__main__":
    with plain_errors():
        stamp = read_stamp(Path())
        # A change to the code alone leaves nothing stale, since `watch` shows it to DVC.
        is_stale = stamp and stamp.get("given") != given_entries()
    if is_stale:
        warn(
            f"{layout.STAMP} is stale: another version of tgg wrote it, so stages that DVC "
            f"skips may be out of date. {REMEDY}"
        )
    sys.path.insert(0, str(layout.TEMPLATE))
    module = sys.argv.pop(1)
    try:
        runpy.run_module(module, run_name="__main__")
    except Exception as error:
        if not is_stale:
            raise
        sys.exit(
            f"error: {module} failed ({type(error).__name__}: {error}), most likely on outputs "
            f"that another version of tgg left in {layout.DATA}/. {REMEDY}"
        )

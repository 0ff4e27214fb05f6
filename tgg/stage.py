"""`python -m tgg.stage stages.NAME`: how a project made by `tgg init` runs an installed stage."""

import runpy
import sys
from pathlib import Path

from tgg.base import layout
from tgg.base.errors import plain_errors, warn
from tgg.base.template_root import TEMPLATE
from tgg.project.template import library_digest, read_stamp

if __name__ == "__main__":
    with plain_errors():
        stamp = read_stamp(Path())
        if stamp and stamp["library"]["sha256"] != library_digest():
            warn(
                f"{layout.STAMP} is stale: another version of tgg wrote it, so stages that DVC "
                "skips may be out of date. Bring the project up to date with: tgg run"
            )
    sys.path.insert(0, str(TEMPLATE))
    runpy.run_module(sys.argv.pop(1), run_name="__main__")

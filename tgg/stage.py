"""`python -m tgg.stage stages.NAME`: how a project made by `tgg init` runs an installed stage."""

import runpy
import sys

from tgg.base.template_root import TEMPLATE

if __name__ == "__main__":
    sys.path.insert(0, str(TEMPLATE))
    runpy.run_module(sys.argv.pop(1), run_name="__main__")

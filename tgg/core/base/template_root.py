"""Where the pipeline's own files are: inside an installed package, or beside it in a clone."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[2]
TEMPLATE = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent

"""The papers' experiments, as a DVC pipeline of their own."""

from pathlib import Path

# A project runs the installed studies, and may keep a method in its own folder of this name.
__path__.append(str(Path("studies").resolve()))

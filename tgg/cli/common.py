"""What several commands do alike."""

import shlex
from argparse import Namespace
from typing import Any

OPENING = ("device", "encoder", "scheduler", "columns", "encoding")


def opening(options: Namespace) -> dict[str, Any]:
    """The options of `tgg.load` that the command has."""
    return {name: getattr(options, name) for name in OPENING if name in options}


def command(*words: object) -> str:
    return "    " + shlex.join(["tgg", *map(str, words)])

"""Progress bars for long steps."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> tqdm:
    """A bar that appears after a second on a terminal, and seldom in a log."""
    pause = {"delay": 1, "leave": False} if sys.stderr.isatty() else {"delay": 5, "mininterval": 5}
    return tqdm(items, desc=label, **pause, **options)

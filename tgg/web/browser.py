"""Opens a secret address in the user's browser, without showing it to the machine's other users."""

import html
import os
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkstemp
from threading import Thread

REDIRECT_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={address}">
<title>tgg label</title>
<a href="{address}">Open the labelling page</a>
"""


@contextmanager
def opened_privately(address: str) -> Iterator[Callable[[], None]]:
    """Start the browser on a file that leads to `address`, and that only this user can read.

    Anyone can read a browser's command line, so the address must not be in it. Jupyter does the
    same. Yields a function that deletes the file, to be called once the browser has arrived.
    """
    try:  # A browser from a snap can read neither /tmp nor hidden folders.
        descriptor, name = mkstemp(".html", "tgg-label-", os.path.expanduser("~"))  # noqa: PTH111
    except OSError:
        descriptor, name = mkstemp(".html", "tgg-label-")
    delete = partial(Path(name).unlink, missing_ok=True)

    def start_browser() -> None:
        if not webbrowser.open(Path(name).as_uri()):
            delete()

    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(REDIRECT_PAGE.format(address=html.escape(address)))
        Thread(target=start_browser, daemon=True).start()  # One in the terminal would not return.
        yield delete
    finally:
        delete()
